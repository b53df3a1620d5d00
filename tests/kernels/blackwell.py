"""Launches for Blackwell. No Blackwell GPU has recorded them, so their inputs are small integers,
for which any order of summation is exact and NumPy gives the expected bits."""

from functools import partial

import ml_dtypes
import numpy as np
import pytest

from tests.kernels import launches
from tests.support import compilers
from tests.support.launch import Launch, integers, pointers

RANDOM = np.random.default_rng


def small(seed, *shape):
    return RANDOM(seed).integers(-3, 4, shape).astype(np.float64)


def powers_of_two(seed, *shape):
    return 2.0 ** RANDOM(seed).integers(-1, 2, shape)


def packed(values, name):
    if name == "e4m3":
        return values.astype(ml_dtypes.float8_e4m3fn).view(np.uint8)
    nibbles = values.astype(ml_dtypes.float4_e2m1fn).view(np.uint8)
    return nibbles[:, ::2] | nibbles[:, 1::2] << 4


def scale_bytes(scales, block):
    return scales.astype(ml_dtypes.float8_e4m3fn if block == 16 else ml_dtypes.float8_e8m0fnu).view(
        np.uint8
    )


def in_blocks(scales):
    """Rearranges scales into the blocks of 128 rows by 4 scales that tcgen05.cp expects."""
    rows, count = scales.shape
    return scales.reshape(rows // 128, 4, 32, count // 4, 4).transpose(0, 3, 2, 1, 4).copy()


def scaled_product(a, sfa, b, sfb):
    block = a.shape[1] // sfa.shape[1]
    return np.float32((a * sfa.repeat(block, 1)) @ (b * sfb.repeat(block, 1)).T)


def tensor_core_gemm(kernel, sizes=(256, 256, 1280)):
    m, n, k = sizes
    a, b = small(1, m, k), small(2, n, k)
    buffers = {"a": np.float16(a), "b": np.float16(b), "d": np.zeros((m, n), np.float32)}
    expected = np.float32(a @ b.T)
    maps = [launches.tensor_map(name, buffers[name], "fp16", (128, 64), 128) for name in "ab"]
    if kernel == "pair_nvfp4":
        scales = {"sfa": powers_of_two(3, m, k // 16), "sfb": powers_of_two(4, n, k // 16)}
        expected = scaled_product(a, scales["sfa"], b, scales["sfb"])
        buffers |= {"a": packed(a, "e2m1"), "b": packed(b, "e2m1")}
        for entry in maps:
            entry["tensormap"] |= {"dtype": "16u4_align8b", "strides": [k // 2], "box": [256, 128]}
        for name, values in scales.items():
            buffers[name] = in_blocks(scale_bytes(values, 16)).reshape(-1, 512).view(np.int32)
            maps.append(launches.tensor_map(name, buffers[name], "i32", (4, 128), 0))
    struct = {
        "hex": "00" * 512,
        "fields": [{"at": 128 * i, **entry} for i, entry in enumerate(maps)],
    }
    return Launch(
        compilers.nvcc("gpu/kernels/tensor_core_gemm.cu", "sm_100a"),
        buffers,
        [{"struct": struct}, *pointers("d"), *integers(n, k)],
        (m // 128, n // (128 if kernel == "single" else 256), 1),
        (128, 1, 1),
        {"d": expected},
        {"kernel": kernel, "shared_bytes": 156672},
    )


def triton_gemm(kernel, kind, sizes=(200, 144, 272), tile=(128, 64, 64), capability=100):
    launch = launches.triton_gemm(kernel, capability, kind, sizes, tile)
    a, b = (small(seed, *launch.buffers[name].shape) for seed, name in enumerate("ab"))
    for name, values in (("a", a), ("b", b)):
        launch.buffers[name] = values.astype(launch.buffers[name].dtype)
    product = a @ (b.T if launches.takes_descriptors(kernel) else b)
    if kernel == "chained":
        product = np.maximum(product, 0) @ b.T
    launch.expect = {"d": product.astype(launch.buffers["d"].dtype)}
    return launch


def triton_scaled(a_format, b_format, block, capability=100):
    pytest.importorskip("triton")
    from tests.kernels import triton_kernels

    size, k = 128, 384
    a, b = small(1, size, k), small(2, size, k)
    sfa, sfb = (powers_of_two(seed, size, k // block) for seed in (3, 4))
    types = ["*u8" if name == "e2m1" else "*fp8e4nv" for name in (a_format, b_format)]
    types += ["*fp8e4nv" if block == 16 else "*u8"] * 2
    constants = {"A": a_format, "B": b_format, "BLOCK": block, "SIZE": size}
    compiled = compilers.triton(
        triton_kernels.scaled_gemm, capability, [*types, "*fp32", "i32"], constants
    )
    assert "block_scale" in compiled.asm["ptx"]
    buffers = {
        "a": packed(a, a_format),
        "b": packed(b, b_format),
        "sfa": scale_bytes(sfa, block),
        "sfb": scale_bytes(sfb, block),
        "d": np.zeros((size, size), np.float32),
    }
    return Launch(
        compiled.asm["ptx"],
        buffers,
        [*pointers(*buffers), *integers(k), {"u64": 0}, {"u64": 0}],
        block=(32 * compiled.metadata.num_warps, 1, 1),
        expect={"d": scaled_product(a, sfa, b, sfb)},
        more={"shared_bytes": compiled.metadata.shared},
    )


def cute_pair(*flags):
    a, b = small(1, 256, 128), small(2, 256, 128)
    sfa, sfb = powers_of_two(3, 256, 4), powers_of_two(4, 256, 4)
    buffers = {
        "a": packed(a, "e4m3"),
        "b": packed(b, "e4m3"),
        "sfa": scale_bytes(sfa, 32),
        "sfb": scale_bytes(sfb, 32),
        "d": np.zeros((256, 256), np.float32),
    }
    flags = (f"-I{compilers.CUTLASS}", "--expt-relaxed-constexpr", *flags)
    return Launch(
        compilers.nvcc("tests/kernels/cute_pair.cu", "sm_100a", *flags),
        buffers,
        grid=(2, 1, 1),
        block=(128, 1, 1),
        expect={"d": scaled_product(a, sfa, b, sfb)},
        more={"shared_bytes": 36 << 10},
    )


LAUNCHES = {
    **{kernel: partial(tensor_core_gemm, kernel) for kernel in ("single", "pair", "pair_nvfp4")},
    **{
        f"triton_{kernel}_{kind}": partial(triton_gemm, kernel, kind)
        for kernel in ("gemm", "gemm_by_descriptors", "gemm_by_device_descriptors")
        for kind in ("fp16", "fp32", "fp8e4nv")
    },
    "triton_64_rows": partial(triton_gemm, "gemm", "bf16", tile=(64, 128, 32)),
    "triton_specialised": partial(triton_gemm, "specialised_gemm", "fp16"),
    "triton_chained": partial(triton_gemm, "chained", "fp16", (200, 144, 64)),
    "triton_mxfp8": partial(triton_scaled, "e4m3", "e4m3", 32),
    "triton_mxfp4": partial(triton_scaled, "e2m1", "e2m1", 32),
    "triton_nvfp4": partial(triton_scaled, "e2m1", "e2m1", 16),
    "triton_mixed": partial(triton_scaled, "e4m3", "e2m1", 32),
    "triton_sm120_mxfp8": partial(triton_scaled, "e4m3", "e4m3", 32, 120),
    "cute_pair": cute_pair,
}
