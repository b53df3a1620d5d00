"""Matrix products with one chip's bits, and a comparison of results."""

import warnings

import numpy as np

from . import _core
from ._native import DTYPES, Array, Tensor, as_numpy, bits_of, from_native, interruptibly, to_native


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
        if array.dtype == DTYPES[format] and format not in ("s4", "u4")
        else array.astype(np.float32)
    )
