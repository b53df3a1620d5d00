"""CuPy, which compiles even its own operators at run time, so that all of them have PTX."""

from typing import Any

from . import card
from .hooks import replace

TESTED = "CuPy 14.2"


def adapt(cupy: Any) -> None:
    # CuPy's builds of CUB and cuTENSOR are machine code.
    cupy._core.set_elementwise_accelerators([])
    cupy._core.set_reduction_accelerators([])
    cupy._core.set_routine_accelerators([])
    # Each array is an allocation of its own, but is held to the rules of CuPy's memory pool.
    free = card.library().tcsim_cached_free
    allocator = cupy.cuda.PythonFunctionAllocator(
        lambda size, _device: card.cached_malloc(size, cupy.cuda.get_current_stream().ptr),
        lambda address, _device: free(address),
    )
    cupy.cuda.set_allocator(allocator.malloc)

    @replace(cupy.cuda.compiler, "_compile_module_with_cache")
    def _(compile_module: Any, source: str, options: Any = (), **others: Any) -> Any:
        """Line info keeps the PTX in the cubin."""
        return compile_module(source, (*options, "--generate-line-info"), **others)
