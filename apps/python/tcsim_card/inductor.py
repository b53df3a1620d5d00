"""torch.compile: Inductor launches its kernels through Triton, and does not time them."""

from typing import Any

from . import card, timing
from .hooks import replace

TESTED = "PyTorch 2.11"


def adapt_config(config: Any) -> None:
    config.use_static_cuda_launcher = False  # That launcher loads bare cubins, which have no PTX.
    config.compile_threads = 1  # Worker processes would not have the card.
    config.triton.cudagraph_trees = False  # The trees need the pools of PyTorch's own allocator.
    config.autotune_local_cache = False  # A later run on a card must not find these choices.
    card.on_new_chip.append(_forget_compiled_code)


def adapt_benchmarks(benchmarking: Any) -> None:
    for benchmarker in (benchmarking.TritonBenchmarker, benchmarking.InductorBenchmarker):

        @replace(benchmarker, "benchmark_gpu")
        def _(_original: Any, _self: Any, _callable: Any, *_args: Any, **_kwargs: Any) -> Any:
            return timing.run_once(_callable)


def adapt_autotuner(heuristics: Any) -> None:
    @replace(heuristics.CachingAutotuner, "autotune_to_one_config")
    def _(_original: Any, tuner: Any, *_args: Any, **_kwargs: Any) -> None:
        del tuner.launchers[1:]  # Keeps the first, and caches no tuning result.


def _forget_compiled_code() -> None:
    import torch
    from torch._inductor.runtime.hints import DeviceProperties
    from torch._inductor.utils import clear_caches

    torch.compiler.reset()
    clear_caches()
    DeviceProperties.create.cache_clear()
