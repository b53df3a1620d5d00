"""`cuda` tensors in a build of PyTorch that has no CUDA.

Such a build knows the device and its dispatch key, but has no allocator, no views and no device
guard for them. Those are supplied here, so that the tensors are real `cuda` tensors.
"""

import ctypes
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.utils.dlpack import from_dlpack, to_dlpack

from . import card

_CUDA = torch.device("cuda", 0)
_ON_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)
_VIEWS = "as_strided view _reshape_alias unfold view_as_real view_as_complex is_set_to set_.source_Tensor set_.source_Storage set_.source_Storage_storage_offset"
_LIBRARY = torch.library.Library("aten", "IMPL")


def register() -> None:
    card.library().cudaSetDevice(0)
    _register_guard()
    _LIBRARY.impl("empty.memory_format", _empty, "CUDA")
    _LIBRARY.impl("empty_strided", _empty_strided, "CUDA")
    _LIBRARY.impl("resize_", _resize, "CUDA")
    _LIBRARY.impl("record_stream", _record_stream, "CUDA")
    for name in _VIEWS.split():
        packet, _, overload = name.partition(".")
        op = getattr(getattr(torch.ops.aten, packet), overload or "default")
        _LIBRARY.impl(op, _by_cpu_kernel(op), "CUDA")


def _register_guard() -> None:
    """Installs a no-op device guard for CUDA.

    PyTorch does so itself if the registered guard counts no devices, so such a guard is registered
    first. Autograd is told that CUDA is no accelerator, so that it runs on the caller's thread.
    """
    library, no = ctypes.CDLL(torch._C.__file__), card.library().tcsim_no
    guards = (ctypes.c_void_p * 2).in_dll(library, "_ZN3c104impl26device_guard_impl_registryE")
    methods = (ctypes.c_void_p * 64)(*[ctypes.cast(no, ctypes.c_void_p)] * 64)
    counts_none = ctypes.pointer(methods)
    guards[1] = ctypes.addressof(counts_none)  # Index 1 is DeviceType::CUDA.
    torch._C._ensureCUDADeviceGuardSet()
    card.library().tcsim_redirect(library._ZN2at11accelerator13isAcceleratorEN3c1010DeviceTypeE, no)
    torch.autograd.set_multithreading_enabled(False)


def _by_cpu_kernel(op: Any) -> Callable[..., Any]:
    """Runs a view's CPU kernel, which touches no data and keeps the device of its argument."""
    return lambda *args, **kwargs: op.redispatch(_ON_CPU, *args, **kwargs)


def _empty(size: Any, *, dtype: Any = None, memory_format: Any = None, **_options: Any) -> Any:
    with torch._C.DisableTorchFunction():
        strides = torch.empty(size, device="meta", memory_format=memory_format).stride()
    return _empty_strided(size, strides, dtype=dtype)


def _empty_strided(size: Any, stride: Any, *, dtype: Any = None, **_options: Any) -> Any:
    with torch._C.DisableTorchFunction(), torch._C._AutoDispatchBelowADInplaceOrView():
        shape = torch.empty_strided(size, stride, dtype=dtype, device="meta")
        storage = _allocate(shape.untyped_storage().nbytes())
        return _blank().view(shape.dtype).set_(storage, 0, size, stride)


def _resize(tensor: Any, size: Any, *, memory_format: Any = None) -> Any:
    shape = torch.empty(size, dtype=tensor.dtype, device="meta", memory_format=memory_format)
    storage, offset = tensor.untyped_storage(), tensor.storage_offset()
    needed = (offset + shape.numel()) * tensor.itemsize
    if needed > storage.nbytes():
        old, storage = storage, _allocate(needed)
        to, source = (ctypes.c_void_p(s.data_ptr()) for s in (storage, old))
        stream = ctypes.c_void_p(torch._C._cuda_getCurrentRawStream(0))
        card.call("cuMemcpyDtoDAsync_v2", to, source, ctypes.c_size_t(old.nbytes()), stream)
    return tensor.set_(storage, offset, size, shape.stride())


def _allocate(size: int) -> Any:
    """Allocates a storage. Its Python object, and so its memory, lives while any tensor uses it."""
    address = card.cached_malloc(size, torch._C._cuda_getCurrentRawStream(0))
    storage = torch._C._construct_storage_from_data_pointer(address, _CUDA, size)
    weakref.finalize(storage, card.library().tcsim_cached_free, address).atexit = False
    return storage


def _record_stream(tensor: Any, stream: Any) -> None:
    card.library().tcsim_record_stream(tensor.untyped_storage().data_ptr(), stream.stream_id)


def _blank() -> Any:
    """A `cuda` tensor with no elements. DLPack is the one way to make it with no allocator."""
    capsule = to_dlpack(torch.empty(0, dtype=torch.uint8))
    fields = ctypes.cast(card.capsule_pointer(capsule), ctypes.POINTER(ctypes.c_int32))
    fields[2] = 2  # Sets DLTensor.device.device_type, after the data pointer, to kDLCUDA.
    return from_dlpack(capsule)
