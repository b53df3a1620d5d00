"""The replacement for every framework's benchmarks: one run, and a nominal time."""

from collections.abc import Callable, Sequence

from . import card

MILLISECONDS = 0.01  # As the stand-in's events give for each piece of work.
ONE_RUN = "no timing is modelled: a benchmark runs its kernel once, and all times mean nothing"
ONE_CONFIGURATION = "no timing is modelled: an autotuned kernel runs in one configuration"


def run_once(
    work: Callable[[], object], quantiles: Sequence[float] | None = None
) -> float | list[float]:
    card.note(ONE_RUN)
    work()
    card.check()
    return [MILLISECONDS] * len(quantiles) if quantiles and len(quantiles) > 1 else MILLISECONDS
