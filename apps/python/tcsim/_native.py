"""Converts arrays to and from the C++ library's, and makes calls into it interruptible."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias, TypeVar

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from . import _core

Array: TypeAlias = NDArray[Any]
Tensor: TypeAlias = Any  # A NumPy array, a CPU tensor of PyTorch, or anything else with DLPack.
T = TypeVar("T")

DTYPES: dict[str, np.dtype[Any]] = {
    name: np.dtype(dtype)
    for name, dtype in {
        "f64": np.float64,
        "f32": np.float32,
        "tf32": np.float32,
        "f16": np.float16,
        "bf16": ml_dtypes.bfloat16,
        "e5m2": ml_dtypes.float8_e5m2,
        "e4m3": ml_dtypes.float8_e4m3fn,
        "e3m2": ml_dtypes.float6_e3m2fn,
        "e2m3": ml_dtypes.float6_e2m3fn,
        "e2m1": ml_dtypes.float4_e2m1fn,
        "ue8m0": ml_dtypes.float8_e8m0fnu,
        "ue4m3": ml_dtypes.float8_e4m3fn,
        "s32": np.int32,
        "s8": np.int8,
        "u8": np.uint8,
        "s4": ml_dtypes.int4,
        "u4": ml_dtypes.uint4,
        "b1": np.bool_,
    }.items()
}


def is_torch(value: Tensor) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def as_numpy(value: Tensor) -> Array:
    """A NumPy view of a tensor's memory. PyTorch's narrow floats cross DLPack as integers."""
    if not is_torch(value):
        is_foreign = hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)
        return np.from_dlpack(value) if is_foreign else np.asarray(value)
    if value.device.type != "cpu":
        raise _core.InputError(f"a tensor is on {value.device}, but must be on the CPU")
    name = str(value.dtype).removeprefix("torch.")
    if not name.startswith(("bfloat", "float8", "float4")):
        return np.from_dlpack(value.detach())
    torch = sys.modules["torch"]
    bits = np.from_dlpack(value.detach().view(torch.int16 if value.itemsize == 2 else torch.uint8))
    return bits.view(getattr(ml_dtypes, name, np.uint8))


def bits_of(array: Array) -> Array:
    return array.view(f"u{array.itemsize}")


def to_native(array: Array) -> _core.Array:
    """Copies an array into the library. An ml_dtypes array becomes unsigned raw bits."""
    array = np.asarray(
        array, array.dtype.newbyteorder("=") if array.dtype.byteorder == ">" else array.dtype, "C"
    )
    kind = array.dtype.kind if array.dtype.isbuiltin != 2 else "u"
    return _core.Array(array.reshape(-1).view(np.uint8), kind, array.itemsize, list(array.shape))


def from_native(array: _core.Array) -> Array:
    return array.bytes().view(array.dtype).reshape(array.shape)


def interruptibly(work: Callable[[_core.Stop], T]) -> T:
    """Runs `work` on another thread, so that Ctrl-C reaches this thread and can stop the work."""
    stop = _core.Stop()
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(work, stop).result()
        finally:
            stop.request()
