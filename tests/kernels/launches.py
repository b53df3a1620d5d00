"""The launches behind traces/, compiled afresh from their sources.

    python -m tests.kernels.launches FOLDER [kernels/NAME...]

writes them to FOLDER, ready for `tcsim record`.
"""

import sys
from functools import partial
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from tests.kernels import special_functions
from tests.kernels.quirks import QUIRKS
from tests.support import compilers
from tests.support.launch import ROOT, Launch, integers, pointers

# Maps Triton's name of each type to NumPy's type and a tensor map's dtype.
TYPES = {
    "fp16": (np.float16, "float16"),
    "bf16": (ml_dtypes.bfloat16, "bfloat16"),
    "fp32": (np.float32, "float32"),
    "fp8e4nv": (ml_dtypes.float8_e4m3fn, "uint8"),
    "i8": (np.int8, "uint8"),
    "i32": (np.int32, "int32"),
}


def matrices(kind, a_shape, b_shape, d_shape):
    random = np.random.RandomState(1)  # NumPy never changes this generator's stream.
    scale, result = (30, np.int32) if kind == "i8" else (1, np.float32)
    a, b = ((scale * random.randn(*shape)).astype(TYPES[kind][0]) for shape in (a_shape, b_shape))
    return {"a": a, "b": b, "d": np.zeros(d_shape, result)}


def cuda_gemm(source, kernel, arch, sizes, tile, threads, *flags, shared_bytes=0):
    m, n, k = sizes
    return Launch(
        compilers.nvcc(source, arch, *flags),
        matrices("fp16", (m, k), (n, k), (m, n)),
        pointers("a", "b", "d") + integers(n, k),
        (n // tile[1], m // tile[0], 1),
        (threads, 1, 1),
        more={"kernel": kernel, "shared_bytes": shared_bytes},
    )


def quadpairs(down, across):
    kernel = f"quadpairs_{down}x{across}"
    tile = (8 * down, 8 * across)
    return cuda_gemm("gpu/kernels/quadpair_gemm.cu", kernel, "sm_75", (32, 64, 48), tile, 32)


def pipelined(sizes=(128, 256, 320)):
    source = "gpu/kernels/pipelined_gemm.cu"
    return cuda_gemm(source, "pipelined", "sm_80", sizes, (128, 128), 256, shared_bytes=98304)


def specialised(kind, sizes=(256, 256, 640)):
    m, n, k = sizes
    buffers = matrices(kind, (m, k), (n, k), (m, n))
    depth = 128 // buffers["a"].itemsize
    return Launch(
        compilers.nvcc("gpu/kernels/specialised_gemm.cu", "sm_90a"),
        buffers,
        [
            tensor_map("a", buffers["a"], kind, (128, depth), 128),
            tensor_map("b", buffers["b"], kind, (64, depth), 128),
            *pointers("d"),
            *integers(n, k),
        ],
        (m // 128, n // 128, 1),
        (384, 1, 1),
        more={"kernel": f"specialised_{kind[:4].rstrip('e')}", "shared_bytes": 131072 + 64},
    )


def wmma_gemm(*flags):
    source = "tests/kernels/library.cu"
    return cuda_gemm(source, "wmma_gemm", "sm_80", (32, 48, 64), (16, 16), 32, *flags)


def on_random_words(ptx, kernel, block):
    words = np.random.RandomState(2).randint(0, 2**32, 3 * np.prod(block), np.uint32)
    buffers = {"in": words, "out": np.zeros((len(words), 8), np.uint32)}
    return Launch(ptx, buffers, grid=(3, 1, 1), block=block, more={"kernel": kernel})


def language(*flags, compiler=compilers.nvcc):
    ptx = compiler("tests/kernels/language.cu", "sm_80", *flags)
    return on_random_words(ptx, "language", (20, 4, 1))


def library(kernel, *flags, source="library.cu", arch="sm_80"):
    ptx = compilers.nvcc(f"tests/kernels/{source}", arch, *flags)
    return on_random_words(ptx, kernel, (64, 1, 1))


def tensor_map(name, array, kind, box, swizzle):
    rows, cols = array.shape
    shape = {"dims": [cols, rows], "strides": [cols * array.itemsize], "box": list(box[::-1])}
    return {"tensormap": {"buffer": name, "dtype": TYPES[kind][1], **shape, "swizzle": swizzle}}


def descriptor_arguments(buffers, kinds, compiled):
    """Triton passes a descriptor as its tensor map, its shape and its strides."""
    args = []
    for (name, array), kind, meta in zip(
        buffers.items(), kinds, compiled.metadata.tensordesc_meta, strict=True
    ):
        swizzle = [0, 32, 64, 128][meta["swizzle"]]
        args.append(tensor_map(name, array, kind, meta["block_size"], swizzle))
        args += [*integers(*array.shape), {"s64": array.shape[1]}, {"s64": 1}]
    return args


def takes_descriptors(kernel):
    return kernel not in ("gemm", "chained")


def triton_gemm(kernel, capability, kind, sizes, tile=(64, 64, 32), warps=4, ctas=1):
    pytest.importorskip("triton")
    from tests.kernels import triton_kernels

    m, n, k = sizes
    bm, bn, bk = tile
    kinds = (kind, kind, "i32" if kind == "i8" else "fp32")
    b_shape = (n, k) if takes_descriptors(kernel) else (k, n)
    buffers = matrices(kind, (m, k), b_shape, (m, k if kernel == "chained" else n))
    on_host = kernel in ("gemm_by_descriptors", "specialised_gemm")
    scalars = (k,) if on_host else sizes
    boxes = ([bm, bk], [bn, bk], [bm, bn])
    compiled = compilers.triton(
        getattr(triton_kernels, kernel),
        capability,
        [
            f"tensordesc<{t}{box}>" if on_host else f"*{t}"
            for t, box in zip(kinds, boxes, strict=True)
        ]
        + ["i32" if size % 16 == 0 else "i32?" for size in scalars],
        {"BM": bm, "BN": bn, "BK": bk},
        num_warps=warps,
        num_ctas=ctas,
    )
    meta = compiled.metadata
    args = descriptor_arguments(buffers, kinds, compiled) if on_host else pointers(*buffers)
    grid = (ctas * (1 if kernel == "chained" else -(-n // bn)), -(-m // bm), 1)
    scratch = {"u64": 0}
    if meta.global_scratch_size:
        buffers["scratch"] = np.zeros(meta.global_scratch_size * np.prod(grid), np.uint8)
        scratch = {"buffer": "scratch"}
    return Launch(
        without_paths(compiled.asm["ptx"]),
        buffers,
        [*args, *integers(*scalars), scratch, {"u64": 0}],
        grid,
        (32 * meta.num_warps, 1, 1),
        more={"shared_bytes": meta.shared, "cluster": (ctas, 1, 1)},
    )


def without_paths(ptx):
    """Removes the debug sections and absolute paths, which would tie a trace to one checkout."""
    code = ptx.partition("\t.section\t.debug_abbrev")[0]
    return code.replace(f"{compilers.PACKAGES}/", "").replace(f"{ROOT}/", "")


def attention(capability, kind, causal, heads=1, n=150, depth=32):
    pytest.importorskip("triton")
    from tests.kernels import triton_kernels

    types = [f"*{kind}"] * 4 + ["*fp32", "i32?", "fp32?"]
    constants = {"CAUSAL": causal, "D": depth, "BLOCK": 64}
    compiled = compilers.triton(triton_kernels.attention, capability, types, constants)
    dtype = {"fp16": np.float16, "bf16": ml_dtypes.bfloat16}[kind]
    q, k, v = np.random.default_rng(0).normal(size=(3, heads, n, depth)).astype(dtype)
    buffers = {
        "q": q,
        "k": k,
        "v": v,
        "out": np.zeros_like(q),
        "logsum": np.zeros((heads, n), "f4"),
    }
    return Launch(
        without_paths(compiled.asm["ptx"]),
        buffers,
        [*pointers(*buffers), *integers(n), {"f32": depth**-0.5}, {"u64": 0}, {"u64": 0}],
        (-(-n // 64), heads, 1),
        (128, 1, 1),
        more={"shared_bytes": compiled.metadata.shared},
    )


KERNELS = {
    **{
        f"attention_sm{sm}_{kind}{'_causal' * causal}": partial(attention, sm, kind, causal)
        for sm in (80, 90)
        for kind in ("fp16", "bf16")
        for causal in (False, True)
    },
    "quadpairs_2x2": partial(quadpairs, 2, 2),
    "quadpairs_4x1": partial(quadpairs, 4, 1),
    "quadpairs_1x4": partial(quadpairs, 1, 4),
    "pipelined": pipelined,
    "wmma_gemm": wmma_gemm,
    "language": language,
    "intrinsics": partial(library, "intrinsics"),
    "locks": partial(library, "locks"),
    "approximate_halves": partial(special_functions.hashes, [0], special_functions.HALVES),
    **{
        f"triton_sm80_{kind}": partial(triton_gemm, "gemm", 80, kind, (100, 80, 112))
        for kind in ("fp16", "bf16", "fp32", "i8")
    },
    "exchange": partial(library, "exchange", source="hopper_library.cu", arch="sm_90a"),
    "specialised_fp16": partial(specialised, "fp16"),
    "specialised_fp8": partial(specialised, "fp8e4nv"),
    **{
        f"triton_sm90_{kernel}_{kind}": partial(triton_gemm, kernel, 90, kind, (100, 80, 208))
        for kernel in ("gemm", "gemm_by_descriptors", "gemm_by_device_descriptors")
        for kind in ("fp16", "bf16", "fp32", "fp8e4nv", "i8")
    },
    "triton_sm90_ragged": partial(triton_gemm, "gemm", 90, "fp16", (70, 45, 51)),
    "triton_sm90_chained": partial(triton_gemm, "chained", 90, "bf16", (100, 144, 32)),
    "triton_sm90_cluster": partial(
        triton_gemm, "gemm", 90, "fp16", (256, 128, 256), (256, 128, 64), 8, 2
    ),
    "triton_sm80_ragged": partial(triton_gemm, "gemm", 80, "fp16", (70, 45, 51)),
    "triton_sm80_chained": partial(triton_gemm, "chained", 80, "bf16", (100, 144, 32)),
}

LAUNCHES = {
    f"{folder}/{name}": make
    for folder, launches in (("kernels", KERNELS), ("quirks", QUIRKS))
    for name, make in launches.items()
}

if __name__ == "__main__":
    for chosen in sys.argv[2:] or LAUNCHES:
        LAUNCHES[chosen]().save(Path(sys.argv[1]) / chosen)
