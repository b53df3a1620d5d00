"""Matrix products with one chip's bits, and a comparison of results."""

import sys
import warnings
from typing import Any

import numpy as np

from . import _core
from ._native import (
    DTYPES,
    Array,
    Tensor,
    as_numpy,
    bits_of,
    from_native,
    interruptibly,
    is_torch,
    to_native,
)


def dot(
    instruction: str,
    a: Tensor,
    b: Tensor,
    c: Tensor = None,
    *,
    arch: str,
    sfa: Tensor = None,
    sfb: Tensor = None,
    threads: int = 0,
) -> Array:
    """d[i] = c[i] + a[i] . b[i], where a and b are [n, K]. The other arguments are as for gemm."""
    return _product(False, instruction, arch, threads, a=a, b=b, c=c, sfa=sfa, sfb=sfb)


def gemm(
    instruction: str,
    a: Tensor,
    b: Tensor,
    c: Tensor = None,
    *,
    arch: str,
    sfa: Tensor = None,
    sfb: Tensor = None,
    threads: int = 0,
) -> Array:
    """D = A B + C, chaining the instruction along K. Scales are [M, blocks] and [blocks, N].

    An unsigned array holds raw bits, and then so does D if A does. Other values are rounded to the
    instruction's formats, with a warning.
    """
    return _product(True, instruction, arch, threads, a=a, b=b, c=c, sfa=sfa, sfb=sfb)


def matmul(
    a: Tensor,
    b: Tensor,
    arch: str = "H100",
    out_dtype: Any = None,
    *,
    scale_a: Tensor = None,
    scale_b: Tensor = None,
    bias: Tensor = None,
    tf32: bool = False,
    fast_accumulation: bool = False,
    splits: int = 1,
    threads: int = 0,
    return_instruction: bool = False,
) -> Any:
    """What a card's cuBLAS gives for `a @ b`, when it does not split K.

    The operands' types pick the instruction, which `return_instruction` adds to the result. Leading
    dimensions are batches. The result is a CPU tensor if `a` is a tensor of PyTorch, and otherwise
    a NumPy array. `out_dtype` is by default the type of `a`, or 32 bits for narrower operands.

    A float32 scale is a number, [M, 1], [M, K/128] or [M/128, K/128], and the transpose for `b`.
    Blackwell's block scales are [M, K/32] of float8_e8m0fnu, or [M, K/16] of float8_e4m3fn.
    `bias` is [N]. `tf32` rounds float32 operands for the tensor cores, `fast_accumulation` sums
    fp8 in one chain, and `splits` sums that many parts of K apart and adds them in order.
    """
    given = {"a": a, "b": b, "scale_a": scale_a, "scale_b": scale_b, "bias": bias}
    arrays = {
        name: as_numpy(x.cpu() if is_torch(x) else x) for name, x in given.items() if x is not None
    }
    formats = {name: _format_of(arrays[name].dtype, name) for name in "ab"}
    if out_dtype is None:
        narrow = "s32" if formats["a"] in ("s8", "u8", "s4", "u4") else "f32"
        formats["d"] = formats["a"] if arrays["a"].itemsize > 1 else narrow
    else:
        formats["d"] = _format_of(out_dtype, "out_dtype")
    formats |= {name: "tf32" for name in "ab" if tf32 and formats[name] == "f32"}
    scales = arrays.get("scale_a", np.float32()).dtype
    formats["scales"] = next((f for f in ("ue8m0", "ue4m3") if DTYPES[f] == scales), "f32")
    native = {
        name: to_native(
            _readable(x, formats.get(name, "f32" if name == "bias" else formats["scales"]))
        )
        for name, x in arrays.items()
    }
    bits, instruction = interruptibly(
        lambda stop: _core.matmul(arch, native, formats, fast_accumulation, splits, threads, stop)
    )
    d = from_native(bits).view(DTYPES[formats["d"]])
    if is_torch(a):
        torch = sys.modules["torch"]
        d = torch.from_numpy(d.view(f"i{d.itemsize}")).view(getattr(torch, d.dtype.name))
    return (d, instruction) if return_instruction else d


def _format_of(dtype: Any, label: str) -> str:
    """The format of a type of NumPy, ml_dtypes or PyTorch."""
    name = str(dtype)[6:] if str(dtype).startswith("torch.") else np.dtype(dtype).name
    for format, listed in DTYPES.items():
        if listed.name == name:
            return format
    raise _core.InputError(f"{label} is {name}, which no tensor core takes")


def compare(expected: Tensor, actual: Tensor, a: Tensor = None, b: Tensor = None) -> str | None:
    """Describes how two arrays differ, or returns None if they are equal.

    Arrays of one type are compared bit for bit, and two float types by value. Given the factors of
    a product, it also finds a slice of K that is missing.
    """
    left, right = as_numpy(expected), as_numpy(actual)
    factors = [to_native(as_numpy(x).astype(np.float64)) for x in (a, b) if x is not None]
    return _core.compare(_typed(left, right), _typed(right, left), factors)


def _typed(array: Array, other: Array) -> tuple[_core.Array, str]:
    """An array for `_core.compare`, with the name of its type if it is from ml_dtypes."""
    if array.dtype.name in ("bfloat16", "float8_e4m3fn", "float8_e5m2", "float8_e8m0fnu"):
        return to_native(array), array.dtype.name
    by_value = array.dtype.isbuiltin == 2 and other.dtype != array.dtype and other.dtype.kind != "u"
    return to_native(array.astype(np.float32) if by_value else array), ""


def _product(whole: bool, instruction: str, arch: str, threads: int, **given: Tensor) -> Array:
    formats = _core.formats(instruction, arch)
    operands = {name: as_numpy(value) for name, value in given.items() if value is not None}
    arrays = {name: to_native(_readable(x, formats[name])) for name, x in operands.items()}
    d, notes = interruptibly(
        lambda stop: _core.product(whole, instruction, arch, arrays, threads, stop)
    )
    for note in notes:
        warnings.warn(note, stacklevel=3)
    is_raw = operands["a"].dtype.kind == "u" and formats["a"] != "u8"
    return from_native(d) if is_raw else from_native(d).view(DTYPES[formats["d"]])


def _readable(array: Array, format: str) -> Array:
    """Converts an ml_dtypes array to raw bits if it has the operand's format, or else to float32."""
    if array.dtype.isbuiltin != 2:
        return array
    return (
        bits_of(array)
        if format in DTYPES and array.dtype == DTYPES[format] and format not in ("s4", "u4")
        else array.astype(np.float32)
    )
