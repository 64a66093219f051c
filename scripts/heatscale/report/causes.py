"""Why one series is slower than another at the same place."""

from heatscale.report import words
from heatscale.report.measures import PHASES, Measure

COMMUNICATION = ("pack", "halo_wait", "reduction", "thread_sync")


def _phase(fast: Measure, slow: Measure) -> str:
    """The phase in which the slower series loses most.

    Ranks and threads wait for the same neighbours in phases of different names, so the phases of
    communication are weighed as one before the worst of them is named.
    """
    excess = {phase: spent - fast.phases[phase] for phase, spent in slow.phases.items()}
    causes = {PHASES[phase]: spent for phase, spent in excess.items() if phase not in COMMUNICATION}
    worst = max(COMMUNICATION, key=excess.__getitem__)
    causes[f"communication, mainly {PHASES[worst]}"] = sum(excess[phase] for phase in COMMUNICATION)
    cause = max(causes, key=causes.__getitem__)
    share = causes[cause] / (slow.time.value - fast.time.value)
    if share < 1 / 3:
        return "no one phase explains the gap"
    return f"{'all' if share > 0.995 else words.percent(share)} of the gap is in {cause}"


def cause(fast: Measure, slow: Measure) -> str:
    """A clause; empty if the records cannot tell."""
    if not (fast.phases and slow.phases) or slow.time.value <= fast.time.value:
        return ""
    text = _phase(fast, slow)
    few, many = fast.value("iterations"), slow.value("iterations")
    if few and many and abs(many / few - 1) > 0.05:
        text += f" ({few:,.0f} iterations against {many:,.0f})"
    if slow.flagged("remote_memory") and not fast.flagged("remote_memory"):
        text += ", and the slower one has memory on other NUMA domains"
    return text


def unlike(fast: Measure, slow: Measure) -> str:
    """The automatic choices in which the two differ; empty if they run the same algorithm."""
    return ", ".join(f"{name} {a} against {b}" for name, (a, b) in fast.choices_unlike(slow).items())
