"""Applies each framework's adapter as soon as the framework is imported."""

import importlib
import sys
from collections.abc import Callable, Sequence
from functools import update_wrapper
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# For each module of a framework, the function in this package that adapts it.
_ADAPTERS = {
    "torch": "pytorch.adapt",
    "torch._inductor.runtime.benchmarking": "inductor.adapt_benchmarks",
    "torch._inductor.runtime.triton_heuristics": "inductor.adapt_autotuner",
    "torch._inductor.config": "inductor.adapt_config",
    "torch.utils.cpp_extension": "cpp_extension.adapt",
    "triton": "triton_card.adapt",
    "triton.profiler": "proton.adapt",
    "cuda.bindings.cyruntime": "cuda_bindings.adapt",
    "cuda.tile._ir2bytecode": "cutile.adapt",
    "cutlass.cute": "cute_dsl.adapt",
    "cutlass.testing": "cute_dsl.adapt_benchmarks",
    "cupy": "cupy_card.adapt",
    "jax._src.hardware_utils": "jax_card.adapt_detection",
    "jax_plugins.xla_cuda12": "jax_card.adapt_plugin",
    "jax_plugins.xla_cuda13": "jax_card.adapt_plugin",
    "numba.cuda.dispatcher": "numba_card.adapt",
    "warp": "warp_card.adapt",
    "tilelang": "tile_lang.adapt",
    "tilelang.profiler.bench": "tile_lang.adapt_benchmarks",
    "tilelang.autotuner.tuner": "tile_lang.adapt_autotuner",
}


def install() -> None:
    if _FINDER in sys.meta_path:
        return
    imported = [name for name in _ADAPTERS if sys.modules.get(name) is not None]
    sys.meta_path.insert(0, _FINDER)
    for name in imported:
        _adapt(name)


def replace(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Decorates a function that takes the place of `owner.name`, and is given the original first."""
    original = getattr(owner, name)

    def decorate(function: Callable[..., Any]) -> None:
        def replacement(*args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            return function(original, *args, **kwargs)

        setattr(owner, name, update_wrapper(replacement, original))

    return decorate


def _adapt(name: str) -> None:
    file, function = _ADAPTERS[name].split(".")
    adapter = importlib.import_module(f"{__package__}.{file}")
    try:
        getattr(adapter, function)(sys.modules[name])
    except (AttributeError, ImportError, KeyError, TypeError) as error:
        package = name.partition(".")[0]
        version = getattr(sys.modules[package], "__version__", "of this version")
        raise RuntimeError(
            f"tcsim cannot adapt {package} {version}, in which {name} has changed: {error}. "
            f"It is tested with {adapter.TESTED}."
        ) from error


class _Loader:
    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        _adapt(module.__spec__.name)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _ADAPTERS:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec: Any = finder.find_spec(name, path, target)
            if spec is not None:
                spec.loader = spec.loader and _Loader(spec.loader)
                return spec  # type: ignore[no-any-return]
        return None


_FINDER = _Finder()
