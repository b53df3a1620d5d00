"""PyTorch's `cuda` device.

The CUDA build runs on the stand-in as it is, so its tensors, streams, events, generators and
autograd threads are the real ones. Only ATen's kernels, which are machine code, are replaced. The
CPU build needs more, which cpu_build.py and cpu_build_module.py supply.
"""

import ctypes
from pathlib import Path
from typing import Any

from . import card
from .hooks import replace

TESTED = "PyTorch 2.11 and 2.16 for CUDA, and 2.13 for the CPU"


def adapt(torch: Any) -> None:
    from . import aten, profiler

    if torch.version.hip is not None:
        return
    if torch.version.cuda is None:
        from . import cpu_build, cpu_build_module

        cpu_build.register()
        cpu_build_module.register()
    else:
        _replace_allocator(torch)
        torch.backends.cudnn.enabled = False
        if torch._C._cuda_getDeviceCount() == 0:
            _forget_that_there_was_no_card(torch)
        card.on_new_chip.append(lambda: _refresh_properties(torch))
    _report_memory_use(torch)
    aten.register()
    profiler.adapt(torch)
    torch._C._cuda_sleep = lambda _cycles: None  # A kernel that only spins, and so orders nothing.

    @replace(torch._C, "_cuda_getDeviceCount")
    def _(_original: Any) -> int:
        return int(card.is_present())

    @replace(torch.cuda, "_device_count_nvml")
    def _(_original: Any) -> int:
        return int(card.is_present())

    @replace(torch._C, "_cuda_synchronize")
    def _(synchronize: Any) -> None:
        __tracebackhide__ = True
        card.check()
        synchronize()
        card.check()


def _replace_allocator(torch: Any) -> None:
    """Makes each tensor an allocation of its own, with exact bounds and no old contents.

    The stand-in still holds the program to the rules of the caching allocator.
    """
    malloc, free, record_stream, empty_cache = (
        ctypes.cast(getattr(card.library(), f"tcsim_{name}"), ctypes.c_void_p).value
        for name in ("pytorch_malloc", "cached_free", "record_stream", "empty_cache")
    )
    allocator = torch._C._cuda_customAllocator(malloc, free)
    allocator.set_record_stream_fn(record_stream)
    allocator.set_reset_fn(empty_cache)
    torch._C._cuda_changeCurrentAllocator(allocator)


def _report_memory_use(torch: Any) -> None:
    """Counts the bytes of the tensors. Nothing is cached, so as many are reserved as are allocated."""
    counted = card.library().tcsim_cached_statistics().contents
    fields = ("current", "peak", "allocated", "freed")
    zeros = dict.fromkeys(fields, 0)

    def statistics(_device: Any) -> dict[str, Any]:
        sizes = dict(zip(fields, counted, strict=True))
        in_use = ("allocated_bytes", "reserved_bytes", "active_bytes", "requested_bytes")
        others = ("allocation", "segment", "active", "inactive_split", "inactive_split_bytes")
        return {
            **{
                name: {
                    "all": sizes if name in in_use else zeros,
                    "small_pool": zeros,
                    "large_pool": zeros,
                }
                for name in (*in_use, *others)
            },
            **dict.fromkeys(("oversize_allocations", "oversize_segments"), zeros),
            **dict.fromkeys(("num_alloc_retries", "num_ooms", "max_split_size"), 0),
        }

    def reset_peak(_device: Any) -> None:
        counted[1] = counted[0]

    def reset_totals(_device: Any) -> None:
        counted[2] = counted[3] = 0

    vars(torch._C).update(
        _cuda_memoryStats=statistics,
        _cuda_memorySnapshot=lambda _pool: {"segments": [], "device_traces": []},
        _cuda_resetPeakMemoryStats=reset_peak,
        _cuda_resetAccumulatedMemoryStats=reset_totals,
        _accelerator_isAllocatorInitialized=lambda: False,
        _accelerator_resetPeakStats=reset_peak,
        _accelerator_resetAccumulatedStats=reset_totals,
    )


def _library(torch: Any, name: str) -> ctypes.CDLL:
    return ctypes.CDLL(str(Path(torch.__file__).parent / "lib" / name))


def _forget_that_there_was_no_card(torch: Any) -> None:
    """PyTorch counts the devices once, and may have started autograd with no thread for one."""
    count = _library(torch, "libc10_cuda.so")._ZN3c104cuda12device_countEv
    card.library().tcsim_redirect(count, card.library().tcsim_one_device)
    torch.autograd.set_multithreading_enabled(False)


def _refresh_properties(torch: Any) -> None:
    """PyTorch keeps one cudaDeviceProp, which Python and extensions both read."""
    if not torch.cuda.is_initialized():
        return
    cached = _library(torch, "libtorch_cuda.so")._ZN2at4cuda26getCurrentDevicePropertiesEv
    cached.restype = ctypes.c_void_p
    describe = card.runtime_function("cudaGetDeviceProperties", torch.version.cuda)
    describe(ctypes.c_void_p(cached()), 0)
