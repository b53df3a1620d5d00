"""Triton's autotuner and benchmarks, with no timing."""

import os
import sys
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from types import ModuleType
from typing import Any
from unittest import mock

import triton.testing
from triton.compiler.errors import CompileTimeAssertionFailure
from triton.runtime.autotuner import Autotuner
from triton.runtime.errors import OutOfResources, PTXASError

from . import card, timing

_UNFIT = (OutOfResources, CompileTimeAssertionFailure, PTXASError)  # The autotuner skips these.
_TUNE = Autotuner.run


def do_bench(fn: Callable[[], object], *args: Any, **options: Any) -> Any:
    """Replaces do_bench and do_bench_cudagraph, which take `quantiles` at different positions."""
    quantiles = options.get("quantiles") or next((a for a in args[2:] if _are_numbers(a)), ())
    time = timing.run_once(fn, quantiles)
    return [time] if options.get("return_mode") == "all" and not quantiles else time


def _are_numbers(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(x, int | float) for x in value)


def _report(mark: Any, bench: Any, *_args: Any, **options: Any) -> None:
    """perf_report runs each line at its first size, and draws nothing."""
    card.note(timing.ONE_RUN)
    for name in ("diff_col", "save_precision"):
        options.pop(name, None)
    for x in list(bench.x_vals)[:1]:
        sizes = x if isinstance(x, list | tuple) else [x] * len(bench.x_names)
        for line in bench.line_vals:
            point = dict(zip(bench.x_names, sizes, strict=True)) | {bench.line_arg: line}
            mark.fn(**point, **bench.args, **options)


def _run_untimed(tuner: Any, *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    choice = os.environ.get("TCSIM_CONFIG") if card.session is None else card.session.config
    if len(tuner.configs) <= 1:
        return _TUNE(tuner, *args, **kwargs)
    tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
    configs = list(tuner.prune_configs(kwargs))
    if choice == "all":
        return _tune_among(configs, tuner, args, kwargs)
    card.note(timing.ONE_CONFIGURATION)
    copies = min(2, len(configs))
    *earlier, last = _candidates(tuner.base_fn.__name__, configs, choice)
    for config in earlier:
        with suppress(*_UNFIT):
            return _tune_among([config] * copies, tuner, args, kwargs)
    return _tune_among([last] * copies, tuner, args, kwargs)


def _tune_among(configs: list[Any], tuner: Any, args: Any, kwargs: Any) -> Any:
    """Each configuration gets its trial run for a new key, as on a card, and the first one wins.

    Newer versions of Triton try no lone configuration, so one may be listed twice. It runs once.
    """
    __tracebackhide__ = True
    caches = vars(tuner).setdefault("tcsim_caches", {})
    bench, times = tuner._bench, {}

    def bench_once(*given: Any, config: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        if config not in times:
            times[config] = bench(*given, config=config, **options)
        return times[config]

    with mock.patch.multiple(
        tuner,
        create=True,
        _bench=bench_once,
        prune_configs=lambda _kwargs: configs,
        cache=caches.setdefault(tuple(map(str, configs)), {}),
        cache_results=False,  # A later run on a card must not find this choice on the disk.
    ):
        return _TUNE(tuner, *args, **kwargs)


def _candidates(kernel: str, configs: list[Any], choice: Any) -> list[Any]:
    """The configurations to try, in order. A kernel that lacks the session's choice keeps them all."""
    if isinstance(choice, int):
        if -len(configs) <= choice < len(configs):
            return configs if choice == 0 else [configs[choice]]
        if len(configs) > 1:
            card.note(f"{kernel} has no configuration {choice}, and took its first")
    elif isinstance(choice, Mapping) and len(configs) > 1:
        values = [config.all_kwargs() for config in configs]
        shared = {key: value for key, value in choice.items() if key in values[0]}
        matching = [c for c, v in zip(configs, values, strict=True) if shared.items() <= v.items()]
        if matching:
            return matching
        if len(shared) == len(choice):
            listed = "".join(f"\n  {i}: {config}" for i, config in enumerate(configs))
            card.session.refuse(f"{kernel} has no configuration {choice}:{listed}")  # type: ignore[union-attr]
    return configs


def install() -> ExitStack:
    """Patches Triton's timing, also where it was imported by name. Closing the result undoes that."""
    undo = ExitStack()
    undo.enter_context(mock.patch.object(Autotuner, "run", _run_untimed))
    undo.enter_context(mock.patch.object(triton.testing.Mark, "_run", _report))
    for name in ("do_bench", "do_bench_cudagraph"):
        timed = getattr(triton.testing, name)
        for module in list(sys.modules.values()):
            if type(module) is ModuleType and vars(module).get(name) is timed:
                undo.enter_context(mock.patch.object(module, name, do_bench))
    return undo
