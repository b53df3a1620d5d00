"""PyTorch's `cuda` device.

The CUDA build runs on the stand-in as it is, so its tensors, streams, events, generators and
autograd threads are the real ones. Only ATen's kernels, which are machine code, are replaced. The
CPU build needs more, which cpu_build.py and cpu_build_module.py supply.
"""

import ctypes
import os
from pathlib import Path
from typing import Any

from . import card
from .hooks import replace

TESTED = "PyTorch 2.11 and 2.16 for CUDA, and 2.13 for the CPU"


def adapt(torch: Any) -> None:
    from . import aten

    if torch.version.hip is not None:
        return
    card.library().tcsim_allow_frees_after_fault()
    if torch.version.cuda is None:
        from . import cpu_build, cpu_build_module

        cpu_build.register()
        cpu_build_module.register()
    else:
        # Without the cache, each tensor is its own allocation, with exact bounds and no old contents.
        os.environ["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"
        torch.backends.cudnn.enabled = False
        if torch._C._cuda_getDeviceCount() == 0:
            _forget_that_there_was_no_card(torch)
        card.on_new_chip.append(lambda: _refresh_properties(torch))
    aten.register()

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
