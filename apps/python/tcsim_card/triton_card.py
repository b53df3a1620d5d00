"""Triton and Gluon. Their own launcher runs, so arguments are converted and checked as on a card."""

import gc
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from . import card
from .hooks import replace

TESTED = "Triton 3.6 and 3.9"


def adapt(triton: Any) -> None:
    from triton.backends.nvidia import driver
    from triton.compiler import compiler
    from triton.runtime import build

    from . import triton_timing

    replace(driver, "libcuda_dirs")(lambda _original: [str(card.folder())])
    driver.CudaLauncher = _launcher_class(driver.CudaLauncher)
    triton_timing.install()
    card.on_new_chip.append(lambda: _forget_kernels(triton))

    @replace(build, "platform_key")
    def _(platform_key: Any) -> str:
        """Launchers that are linked to the stand-in stay apart from a real card's in the cache."""
        return f"{platform_key()},tcsim"

    @replace(compiler, "get_cache_key")
    def _(cache_key: Any, source: Any, *args: Any, **kwargs: Any) -> str:
        """Cached PTX names the file that it was compiled from, so each copy of a file needs its own."""
        function = getattr(getattr(source, "fn", None), "fn", None)
        file = "" if function is None else function.__code__.co_filename
        return f"{cache_key(source, *args, **kwargs)}-{file}"

    @replace(compiler.CompiledKernel, "_init_handles")
    def _(load: Any, kernel: Any) -> None:
        __tracebackhide__ = True
        if kernel.module is not None:
            return
        cubin = kernel.kernel
        kernel.kernel = card.fat_binary(kernel.asm["ptx"], cubin)
        try:
            load(kernel)
        finally:
            kernel.kernel = cubin
            card.check()


def _launcher_class(real_class: Any) -> type:
    class Launcher:
        def __init__(self, source: Any, metadata: Any) -> None:
            self.source = source
            self.metadata = metadata

        @cached_property
        def real(self) -> Any:
            """Triton's own launcher. It is made on first use, because that may run the C compiler."""
            return real_class(self.source, self.metadata)

        def __getattr__(self, name: str) -> Any:
            return getattr(self.real, name)

        def __call__(self, x: int, y: int, z: int, *rest: Any) -> None:
            __tracebackhide__ = True
            tensors = _tensors(zip(self.source.signature, rest[6:], strict=False))
            on_card = {name: t for name, t in tensors if getattr(t, "is_cuda", False)}
            for name, tensor in reversed(on_card.items()):
                card.library().tcsim_name_allocation(tensor.data_ptr(), f"tensor '{name}'".encode())
            try:
                self.real(x, y, z, *rest)
            finally:
                card.check()

    return Launcher


def _tensors(arguments: Any) -> Iterator[tuple[str, Any]]:
    """The tensors among the arguments, including those in tuples, descriptors and reinterpret()."""
    for name, value in arguments:
        if isinstance(value, tuple):
            yield from _tensors((f"{name}.{i}", part) for i, part in enumerate(value))
        elif hasattr(getattr(value, "base", None), "data_ptr"):
            yield from _tensors([(name, value.base)])
        elif hasattr(value, "data_ptr"):
            yield name, value


def _forget_kernels(triton: Any) -> None:
    """Clears Triton's caches, which are keyed by the device's number and not by its chip."""
    for found in gc.get_objects():
        if issubclass(type(found), triton.JITFunction):
            found.device_caches.clear()
    triton.compiler.compiler.max_shared_mem.cache_clear()
