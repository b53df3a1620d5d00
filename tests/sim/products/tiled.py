"""Launches of tiled.cu, on small integers."""

import enum

import numpy as np

from tests.kernels import blackwell
from tests.support import compilers
from tests.support.launch import Launch, integers, pointers

Fault = enum.IntEnum(
    "Fault",
    "none half_of_the_rows half_of_each_tile last_tile_left_out stale_end_of_k edge_tile_unswizzled "
    "register_of_a_twice register_of_b_twice register_of_c_twice unpacked_tile_unswizzled "
    "low_nibbles_twice one_nibble_twice cleared_in_each_tile accumulator_twice "
    "not_cleared_between_tiles outer_ctas_idle",
    start=0,
)
ROWS = 80


def packed(weights, packing):
    fields = (weights + 8).astype("u4").reshape(16, -1, 8)
    if packing == 2:
        fields = fields[..., [0, 2, 4, 6, 1, 3, 5, 7]]
    words = (fields << np.arange(0, 32, 4, dtype="u4")).sum(axis=2, dtype="u4")
    return words.T.copy() if packing == 1 else words


def tiled(fault=Fault.none, kernel="plain", depth=128, packing=0, rows=ROWS):
    a, b = blackwell.small(1, rows, depth), blackwell.small(2, 16, depth)
    buffers = {"a": np.float16(a), "b": np.float16(b), "d": np.zeros((rows, 16), "f4")}
    args = pointers("a", "b", "d") + integers(rows, depth, int(fault))
    if kernel == "shuffled":
        buffers["b"] = buffers["b"].reshape(2, 8, -1, 16).swapaxes(1, 2).reshape(16, depth)
    if kernel == "quantised":
        scales = np.float32(1 + np.arange(depth) % 3).reshape(16, -1)
        buffers |= {"b": packed(b, packing), "scales": scales}
        args += pointers("scales") + integers(packing)
        b = b * scales.repeat(16, axis=1)
    return Launch(
        compilers.nvcc("tests/sim/products/tiled.cu", "sm_80", "-lineinfo"),
        buffers,
        args,
        grid=(-(-rows // 32) + (2 if fault == Fault.outer_ctas_idle else 0), 1, 1),
        expect={"d": np.float32(a @ b.T) + 0},
        more={"kernel": kernel},
    )
