"""TileLang. Its cubins keep their PTX with their line info, so source lines and timing remain."""

import os
from typing import Any
from unittest import mock

from . import card, timing
from .hooks import replace

TESTED = "TileLang 0.1.16"


def adapt(_tilelang: Any) -> None:
    # Maps every generated line to its line of Python. This is part of the key of TileLang's cache.
    os.environ.setdefault("TILELANG_EMIT_LINE_DIRECTIVES", "2")


def adapt_benchmarks(bench: Any) -> None:
    @replace(bench, "do_bench")
    def _(_original: Any, fn: Any, *_args: Any, quantiles: Any = None, **_options: Any) -> Any:
        return timing.run_once(fn, quantiles)


def adapt_autotuner(autotuner: Any) -> None:
    @replace(autotuner.AutoTuner, "run")
    def _(run: Any, tuner: Any, *args: Any, **kwargs: Any) -> Any:
        from tilelang.profiler import Profiler

        card.note(timing.ONE_CONFIGURATION)
        configs = tuner.configs
        tuner.configs = (lambda *a, **k: configs(*a, **k)[:1]) if callable(configs) else configs[:1]
        with mock.patch.object(Profiler, "do_bench", return_value=0.0):  # NaN would never be best.
            return run(tuner, *args, **kwargs)
