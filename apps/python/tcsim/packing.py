"""Values as kernels keep them: bits, packed narrow floats, scale tiles, 2:4 matrices, fragments.

Nothing is rounded: a value that its format cannot hold is an InputError that names it.
"""

import numpy as np

from ._core import InputError, formats
from ._layouts import layout
from ._native import DTYPES, Array, Tensor, as_numpy, bits_of


def encode(values: Tensor, format: str) -> Array:
    """The bits of each value in a format such as "e2m1", one to an element."""
    wide = as_numpy(values).astype(np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        bits = bits_of(wide.astype(_dtype(format)))
    if format == "tf32":
        bits = bits >> 13 << 13
    back = decode(bits, format)
    wrong = (back != wide) & ~(np.isnan(back) & np.isnan(wide)) | (format == "ue4m3") & (wide < 0)
    if wrong.any():
        place = tuple(int(i) for i in np.argwhere(wrong)[0])
        raise InputError(
            f"{format} cannot hold {wrong.sum()} of the values; the first is {wide[place]} at {list(place)}"
        )
    bits &= np.array(2 ** _width(format) - 1, bits.dtype)
    return bits


def decode(bits: Tensor, format: str) -> Array:
    """The exact values, as float64."""
    dtype = _dtype(format)
    return as_numpy(bits).astype(f"u{dtype.itemsize}").view(dtype).astype(np.float64)


def pack(values: Tensor, format: str) -> Array:
    """Packs values into bytes with no gaps along the last axis, the first value in the lowest bits.

    So fp4 goes two to a byte, and fp6 four to three bytes.
    """
    bits, width = encode(values, format), _width(format)
    if bits.shape[-1] * width % 8 != 0:
        raise InputError(f"{bits.shape[-1]} values of {width} bits are not whole bytes")
    each = bits[..., None] >> np.arange(width, dtype=bits.dtype) & 1
    return np.packbits(each.astype(np.uint8).reshape(*bits.shape[:-1], -1), -1, "little")


def unpack(data: Tensor, format: str) -> Array:
    each, width = np.unpackbits(as_numpy(data), -1, bitorder="little"), _width(format)
    if each.shape[-1] % width != 0:
        raise InputError(f"{each.shape[-1] // 8} bytes are not whole values of {width} bits")
    weights = np.uint64(1) << np.arange(width, dtype=np.uint64)
    return decode(each.reshape(*each.shape[:-1], -1, width) @ weights, format)


def pack_scales(scales: Tensor, format: str) -> Array:
    """Rearranges [rows, blocks] as Blackwell's tiles of 128 by 4: [row tiles, block tiles, 512] bytes."""
    bits = encode(scales, format)
    if bits.ndim != 2:
        raise InputError(f"scales have shape {bits.shape}, but must be [rows, blocks]")
    bits = np.pad(bits, [(0, -bits.shape[0] % 128), (0, -bits.shape[1] % 4)])
    rows, blocks = bits.shape[0] // 128, bits.shape[1] // 4
    return bits.reshape(rows, 4, 32, blocks, 4).transpose(0, 3, 2, 1, 4).reshape(rows, blocks, 512)


def unpack_scales(tiles: Tensor, format: str, shape: tuple[int, int]) -> Array:
    rows, blocks = -(-shape[0] // 128), -(-shape[1] // 4)
    bits = as_numpy(tiles).reshape(rows, blocks, 32, 4, 4).transpose(0, 3, 2, 1, 4)
    return decode(bits.reshape(128 * rows, 4 * blocks)[: shape[0], : shape[1]], format)


def compress(matrix: Tensor) -> tuple[Array, Array]:
    """A 2:4 matrix's stored half, and four bits for each four elements: its two ordered indices."""
    dense = as_numpy(matrix)
    if dense.ndim != 2 or dense.shape[1] % 4 != 0:
        raise InputError(f"the matrix has shape {dense.shape}, but needs rows of a multiple of 4")
    fours = dense.reshape(len(dense), -1, 4)
    if len(crowded := np.argwhere((fours != 0).sum(-1) > 2)):
        row, first = crowded[0] * [1, 4]
        raise InputError(
            f"[{row}, {first}..{first + 3}] has more than two values that are not zero"
        )
    kept = np.sort(np.argsort(fours == 0, kind="stable")[..., :2])
    stored = np.take_along_axis(fours, kept, -1).reshape(len(dense), -1)
    return stored, (kept[..., 0] | kept[..., 1] << 2).astype(np.uint8)


def expand(stored: Tensor, metadata: Tensor) -> Array:
    pairs, indices = as_numpy(stored), as_numpy(metadata)
    fours = np.zeros((*indices.shape, 4), pairs.dtype)
    np.put_along_axis(
        fours, np.stack([indices & 3, indices >> 2], -1), pairs.reshape(*indices.shape, 2), -1
    )
    return fours.reshape(len(indices), -1)


def pack_fragment(
    matrix: Tensor, instruction: str, operand: str, *, arch: str, selector: int = 0
) -> Array:
    """Packs a matrix as [registers, threads]. The operand is a, b, c or d, or the metadata that `compress` gives."""
    format, shape, cells, places, shifts = _fragment(instruction, operand, arch, selector)
    bits = encode(matrix, format)
    if bits.shape != shape:
        raise InputError(f"{operand} has shape {bits.shape}, but must have {shape}")
    words = np.zeros(
        [index.max() + 1 for index in places], np.uint64 if format == "f64" else np.uint32
    )
    words = np.pad(words, [(0, 0), (0, -words.shape[1] % 32)])
    np.bitwise_or.at(words, places, bits[cells].astype(words.dtype) << shifts.astype(words.dtype))
    return words


def unpack_fragment(
    registers: Tensor, instruction: str, operand: str, *, arch: str, selector: int = 0
) -> Array:
    format, shape, cells, places, shifts = _fragment(instruction, operand, arch, selector)
    bits = np.zeros(shape, np.uint64)
    bits[cells] = as_numpy(registers).astype(np.uint64)[places] >> shifts.astype(np.uint64)
    return decode(bits & np.uint64(2 ** _width(format) - 1), format)


def _fragment(
    instruction: str, operand: str, arch: str, selector: int
) -> tuple[str, tuple[int, ...], tuple[Array, ...], tuple[Array, Array], Array]:
    """Returns the operand's format and shape, and each owner's element, register, thread and bit."""
    found = layout(instruction, operand, arch=arch, selector=selector)
    owners = found.owners
    fields = owners.dtype.names or ()
    if "register" not in fields:
        raise InputError(f"{operand} of {instruction} is not in registers")
    shape: tuple[int, ...] = found.shape
    cells: tuple[Array, ...] = (owners["row"], owners["col"])
    if "quadpair" in fields:
        shape, cells = (4, *shape), (owners["quadpair"], *cells)
    threads = owners["lane"] + (32 * owners["warp"] if "warp" in fields else 0)
    format = "u4" if operand == "metadata" else formats(instruction, arch)[operand.lower()]
    return format, shape, cells, (owners["register"], threads), owners["bit"]


def _dtype(format: str) -> np.dtype[np.generic]:
    if format not in DTYPES:
        raise InputError(f"unknown format {format!r}: it must be one of {', '.join(DTYPES)}")
    return DTYPES[format]


def _width(format: str) -> int:
    narrow = {"e3m2": 6, "e2m3": 6, "e2m1": 4, "s4": 4, "u4": 4, "b1": 1}
    return narrow.get(format, 8 * _dtype(format).itemsize)
