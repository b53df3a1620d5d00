"""Runs under `tcsim exec`: the forms of cuBLASLt that no Hopper card has, against NumPy."""

import ctypes
from ctypes import byref, c_float, c_int, c_int64, c_void_p

import ml_dtypes
import numpy as np

cuda = ctypes.CDLL("libcudart.so.13")
lt = ctypes.CDLL("libcublasLt.so.13")
rng = np.random.default_rng(0)
F32, BF16, E4M3, E2M1 = 0, 14, 28, 33
TRANSA, POINTER_MODE, A_SCALES, B_SCALES, A_MODE, B_MODE, D_SCALES, D_MODE = (
    3,
    2,
    17,
    18,
    31,
    32,
    36,
    37,
)
M, N, K = 160, 48, 192


def made(function, *arguments):
    handle = c_void_p()
    assert function(byref(handle), *arguments) == 0
    return handle


def managed(array):
    """A copy that the device can reach, and its address."""
    address = made(cuda.cudaMallocManaged, c_int64(array.nbytes), 1)
    copy = np.frombuffer((ctypes.c_char * array.nbytes).from_address(address.value), array.dtype)
    copy[:] = array.ravel()
    return copy.reshape(array.shape), address


def packed(values):
    codes = values.view("u1")
    return codes[:, ::2] | codes[:, 1::2] << 4 if values.dtype == ml_dtypes.float4_e2m1fn else codes


def tiled(scales):
    """Tiles of 128 lines by 4 blocks, each stored as 32 x 4 x 4."""
    padded = np.pad(scales.view("u1"), [(0, -scales.shape[0] % 128), (0, -scales.shape[1] % 4)])
    return padded.reshape(-1, 4, 32, padded.shape[1] // 4, 4).transpose(0, 3, 2, 1, 4).ravel()


def matmul(kind, a, b, d_kind, d, attributes, alpha=None):
    operation = made(lt.cublasLtMatmulDescCreate, 68, F32)
    for number, value in {TRANSA: c_int(1), **attributes}.items():
        size = c_int64(ctypes.sizeof(value))
        assert lt.cublasLtMatmulDescSetAttribute(operation, number, byref(value), size) == 0
    c_kind = F32 if d_kind == F32 else BF16
    of_a, of_b, of_c, of_d = (
        made(lt.cublasLtMatrixLayoutCreate, kind, *map(c_int64, (rows, columns, rows)))
        for kind, rows, columns in [(kind, K, M), (kind, K, N), (c_kind, M, N), (d_kind, M, N)]
    )
    result, address = managed(d)
    inputs = [managed(packed(a))[1], of_a, managed(packed(b))[1], of_b]
    rest = [byref(c_float(0)), None, of_c, address, of_d, None, None, c_int64(0), None]
    handle = made(lt.cublasLtCreate)
    assert lt.cublasLtMatmul(handle, operation, alpha or byref(c_float(1)), *inputs, *rest) == 0
    assert cuda.cudaDeviceSynchronize() == 0
    return result


for kind, element, mode, block, factor in [
    (E2M1, ml_dtypes.float4_e2m1fn, 1, 16, ml_dtypes.float8_e4m3fn),
    (E4M3, ml_dtypes.float8_e4m3fn, 2, 32, ml_dtypes.float8_e8m0fnu),
]:
    a, b = (rng.integers(-4, 5, (lines, K)).astype(element) for lines in (M, N))
    of_a, of_b = (rng.choice([0.5, 1, 4], (lines, K // block)).astype(factor) for lines in (M, N))
    left, right = (
        x.astype("f8") * s.astype("f8").repeat(block, 1) for x, s in [(a, of_a), (b, of_b)]
    )
    exact = right @ left.T
    scaled = {A_SCALES: managed(tiled(of_a))[1], B_SCALES: managed(tiled(of_b))[1]}
    scaled |= {A_MODE: c_int(mode), B_MODE: c_int(mode)}
    np.testing.assert_array_equal(matmul(kind, a, b, F32, np.zeros((N, M), "f4"), scaled), exact)

    by_row, alpha = managed(rng.integers(1, 4, M).astype("f4"))
    got = matmul(kind, a, b, F32, np.zeros((N, M), "f4"), scaled | {POINTER_MODE: c_int(4)}, alpha)
    np.testing.assert_array_equal(got, exact * by_row)

    ratio = abs(exact).reshape(N, -1, block).max(2) / float(ml_dtypes.finfo(element).max)
    chosen = (2 ** np.ceil(np.log2(ratio)) if mode == 2 else ratio.clip(0, 448)).astype(factor)
    written, address = managed(np.zeros_like(tiled(chosen)))
    quantized = packed((exact / chosen.astype("f8").repeat(block, 1)).astype(element))
    outputs = {D_SCALES: address, D_MODE: c_int(mode)}
    got = matmul(kind, a, b, kind, np.zeros_like(quantized), scaled | outputs)
    np.testing.assert_array_equal(written, tiled(chosen))
    np.testing.assert_array_equal(got, quantized)
    print("right")
