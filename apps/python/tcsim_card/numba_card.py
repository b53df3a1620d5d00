"""numba-cuda. The stand-in makes nvJitLink keep the PTX, so only source lines are missing."""

from typing import Any

from .hooks import replace

TESTED = "numba-cuda 0.30"


def adapt(dispatcher: Any) -> None:
    @replace(dispatcher, "compile_cuda")
    def _(compile_cuda: Any, *args: Any, **options: Any) -> Any:
        return compile_cuda(*args, **options | {"lineinfo": not options.get("debug")})

    # The cache's key leaves out line info, so it would mix these cubins with those of real runs.
    dispatcher.CUDADispatcher.enable_caching = lambda _dispatcher: None
