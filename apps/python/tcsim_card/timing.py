"""The replacement for every framework's benchmarks: one run, and NaN for the time."""

from collections.abc import Callable, Sequence
from math import nan

from . import card

ONE_RUN = "no timing is modelled: a benchmark runs its kernel once, and its time is NaN"
ONE_CONFIGURATION = "no timing is modelled: an autotuned kernel runs in one configuration"


def run_once(
    work: Callable[[], object], quantiles: Sequence[float] | None = None
) -> float | list[float]:
    card.note(ONE_RUN)
    work()
    card.check()
    return [nan] * len(quantiles) if quantiles and len(quantiles) > 1 else nan
