"""The benchmark's tables."""

from heatscale.columns import columns


def print_rows(title: str, heads: list[str], rows: list[list[str]]) -> None:
    print(f"\n{title}", *columns(heads, rows), sep="\n")


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.{int(share < 0.1)}%}"
