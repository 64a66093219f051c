"""One statement of a report, in words and as data."""

from dataclasses import dataclass
from typing import Any

from heatscale.statistics import Estimate


@dataclass(frozen=True)
class Finding:
    kind: str
    claim: str
    evidence: str  # goes on from the claim
    data: dict[str, Any]

    def __str__(self) -> str:
        return self.claim + self.evidence


def numbers(estimate: Estimate, name: str) -> dict[str, float | None]:
    low, high = estimate.interval or (None, None)
    return {name: estimate.value, "low": low, "high": high}
