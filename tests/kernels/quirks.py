"""The launches behind traces/quirks. Each shows one thing that the PTX ISA does not say."""

from functools import partial

import numpy as np

from tests.support import ptx
from tests.support.launch import Launch, pointers

TILE_BYTES = 1024


def tensor_copy(description, coordinates, size, tensor=None, offset=0):
    """Loads `size` bytes into a tile of 0xff bytes, or stores such a tile if `size` is None.
    Each word of the tensor holds its own index, unless `tensor` is given."""
    opcode = f"cp.async.bulk.tensor.{len(coordinates)}d"
    box = f"[%map, {{{', '.join(map(str, coordinates))}}}]"
    store = f"""@%first {opcode}.global.shared::cta.bulk_group {box}, [%s];
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"""
    load = f"""@%first mbarrier.arrive.expect_tx.shared.b64 _, [%s+{TILE_BYTES}], {size};
        @%first {opcode}.shared::cta.global.mbarrier::complete_tx::bytes [%s+{offset}], {box}, [%s+{TILE_BYTES}];
        {ptx.wait(f"%s+{TILE_BYTES}", 0)}
        {ptx.copy_words("%tile", TILE_BYTES, to_shared=False)}"""
    body = f"""{ptx.copy_words("%tile", TILE_BYTES, to_shared=True)}
        @%first mbarrier.init.shared.b64 [%s+{TILE_BYTES}], 1; fence.proxy.async; bar.sync 0;
        {store if size is None else load}"""
    buffers = {
        "tensor": np.arange(256, dtype=np.uint32) if tensor is None else np.uint32(tensor),
        "tile": np.full(TILE_BYTES // 4, 0xFFFFFFFF, np.uint32),
    }
    tensor_map = {"tensormap": {"buffer": "tensor", "dtype": "uint32", **description}}
    return Launch(
        ptx.kernel(body, "map", "tile"),
        buffers,
        [tensor_map, *pointers("tile")],
        more={"shared_bytes": TILE_BYTES + 8},
    )


def chunks_read(descriptor, sparse=False):
    """A wgmma that reveals which chunks of B a descriptor reads. Every element of a 16-byte chunk
    holds the chunk's number, and A selects the first and last k. So thread t's d[0] and d[2] are
    the first and last chunks of column 2 (t mod 4) of B."""
    shape = "sp.sync.aligned.m64n8k32" if sparse else "sync.aligned.m64n8k16"
    body = f"""{ptx.copy_words("%image", 4096, to_shared=True)}
        mad.wide.u32 %rd0, %t, 16, %a; ld.global.v4.b32 {ptx.registers(4, 4)}, [%rd0];
        shr.u32 %r8, %s, 4; mad.wide.u32 %rd1, %r8, 1, {descriptor:#x}; mov.b32 %r9, 0x44444444;
        fence.proxy.async; bar.sync 0; wgmma.fence.sync.aligned;
        wgmma.mma_async.{shape}.f32.f16.f16 {ptx.registers(0, 4)}, {ptx.registers(4, 4)}, %rd1, {"%r9, 0," if sparse else ""} 0, 1, 1, 0;
        wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
        mad.wide.u32 %rd0, %t, 16, %d; st.global.v4.b32 [%rd0], {ptx.registers(0, 4)};"""
    identity = np.zeros((128, 8), np.float16)
    identity[0, 0] = identity[3, 7] = 1  # A[0, 0] and A[8, 15]
    buffers = {
        "image": np.arange(256, dtype=np.float16).repeat(8),
        "a": identity,
        "d": np.zeros((128, 4), np.float32),
    }
    code = ptx.kernel(body, *buffers)
    return Launch(code, buffers, block=(128, 1, 1), more={"shared_bytes": 4096})


ROWS = {"dims": [8, 8], "strides": [32]}
TIES = [
    0x3F801000,
    0x3F803000,
    0x3F801001,
    0x7F7FF000,
    0x7F800001,
    0xFFC12345,
    0x00001800,
    0x80000800,
]

QUIRKS = {
    "store_passes_the_edge": partial(tensor_copy, {"dims": [5], "box": [16]}, [0], None),
    "inner_stride_is_ignored": partial(
        tensor_copy, {**ROWS, "box": [8, 3], "element_strides": [2, 2]}, [0, 0], 64
    ),
    "narrow_box_is_padded": partial(
        tensor_copy, {**ROWS, "box": [4, 4], "swizzle": 128}, [0, 0], 64, offset=128
    ),
    "nan_fill": partial(
        tensor_copy, {"dtype": "float32", "dims": [2], "box": [4], "oob_fill": "nan"}, [0], 16
    ),
    "tf32_is_rounded": partial(
        tensor_copy, {"dtype": "tfloat32", "dims": [8], "box": [8]}, [0], 32, TIES
    ),
    "interleave_takes_one_slice": partial(
        tensor_copy,
        {"dims": [4, 3, 2], "strides": [64, 192], "box": [4, 3, 2], "interleave": 16},
        [1, 1, 0],
        128,
    ),
    "lbo_is_unused": partial(chunks_read, 1 << 62 | 128 << 16 | 7),
    "lbo_is_used": partial(chunks_read, 3 << 62 | 128 << 16, sparse=True),
    "base_offset": partial(chunks_read, 1 << 62 | 3 << 49),
}
