"""Small kernels in the languages from PyPI that `make test` does not install. `make corpus-python`
runs this under `exec`. The inputs are small integers, so every result is exact."""

import cuda.tile as ct
import helion
import helion.language as hl
import numpy as np
import pytest
import torch
import warp as wp
from numba import cuda

A, B = np.random.default_rng(0).integers(-3, 4, (2, 128, 128)).astype(np.float32)


def on_device(x):
    return torch.tensor(x, device="cuda", dtype=torch.half)


@helion.kernel(config=helion.Config(block_sizes=[64, 64, 32], indexing="tensor_descriptor"))
def helion_matmul(a, b):
    out = torch.empty([a.size(0), b.size(1)], dtype=torch.float32, device=a.device)
    for rows, columns in hl.tile(out.size()):
        total = hl.zeros([rows, columns], dtype=torch.float32)
        for k in hl.tile(a.size(1)):
            total = torch.addmm(total, a[rows, k], b[k, columns])
        out[rows, columns] = total
    return out


def test_helion_matmul():
    assert np.array_equal(helion_matmul(on_device(A), on_device(B)).cpu(), A @ B)


@ct.kernel
def cutile_matmul(a, b, out, tile: ct.Constant[int]):
    total = ct.zeros((tile, tile), dtype=ct.float32)
    for k in range(ct.cdiv(a.shape[1], tile)):
        left = ct.load(a, index=(ct.bid(0), k), shape=(tile, tile))
        right = ct.load(b, index=(k, ct.bid(1)), shape=(tile, tile))
        total = ct.mma(left, right, total)
    ct.store(out, index=(ct.bid(0), ct.bid(1)), tile=total)


@pytest.mark.usefixtures("tileiras")
def test_cutile_matmul():
    out = torch.empty(128, 128, device="cuda")
    arguments = (on_device(A), on_device(B), out, 64)
    ct.launch(torch.cuda.current_stream(), (2, 2, 1), cutile_matmul, arguments)
    assert np.array_equal(out.cpu(), A @ B)


@cuda.jit
def numba_matmul(a, b, out):
    left, right = cuda.shared.array((16, 16), np.float32), cuda.shared.array((16, 16), np.float32)
    x, y = cuda.threadIdx.x, cuda.threadIdx.y
    column, row = cuda.grid(2)
    total = np.float32(0)
    for k in range(0, a.shape[1], 16):
        left[y, x], right[y, x] = a[row, k + x], b[k + y, column]
        cuda.syncthreads()
        for i in range(16):
            total += left[y, i] * right[i, x]
        cuda.syncthreads()
    out[row, column] = total


def test_numba_matmul():
    out = cuda.device_array_like(A)
    numba_matmul[(8, 8), (16, 16)](cuda.to_device(A), cuda.to_device(B), out)
    assert np.array_equal(out.copy_to_host(), A @ B)


def test_numba_reduction():
    assert cuda.reduce(lambda x, y: x + y)(A.ravel()) == A.sum()


@wp.kernel(enable_backward=False)
def warp_matmul(a: wp.array2d(dtype=float), b: wp.array2d(dtype=float), d: wp.array2d(dtype=float)):
    i, j = wp.tid()
    total = wp.tile_zeros(shape=(32, 32), dtype=float)
    for k in range(0, a.shape[1], 32):
        left = wp.tile_load(a, shape=(32, 32), offset=(32 * i, k))
        right = wp.tile_load(b, shape=(32, 32), offset=(k, 32 * j))
        wp.tile_matmul(left, right, total)
    wp.tile_store(d, total, offset=(32 * i, 32 * j))


def test_warp_matmul():
    a, b, out = (wp.array(x, device="cuda") for x in (A, B, np.zeros_like(A)))
    wp.launch_tiled(warp_matmul, dim=[4, 4], inputs=[a, b, out], block_dim=64)
    assert np.array_equal(out.numpy(), A @ B)


@wp.kernel(module="unique")
def sum_squares(x: wp.array(dtype=float), total: wp.array(dtype=float)):
    wp.atomic_add(total, 0, x[wp.tid()] * x[wp.tid()])


def test_warp_gradient():
    x, total = wp.array(A[0], requires_grad=True), wp.zeros(1, requires_grad=True)
    with wp.Tape() as tape:
        wp.launch(sum_squares, 128, [x, total])
    tape.backward(total)
    assert np.array_equal(x.grad.numpy(), 2 * A[0])


def test_warp_graph():
    x, total = wp.array(A[0]), wp.zeros(1)
    with wp.ScopedCapture(force_module_load=False) as capture:
        wp.launch(sum_squares, 128, [x, total])
        wp.launch(sum_squares, 128, [wp.full(128, 2.0), total])
    for _ in range(3):
        wp.capture_launch(capture.graph)
    assert total.numpy()[0] == 3 * (A[0] @ A[0] + 4 * 128)


@pytest.mark.parametrize("part", [np.s_[::2, 1:5], np.s_[:3, ::3]])
def test_warp_slices(part):
    x, expected = wp.array(A), A.copy()
    assert np.array_equal(x[part].numpy(), A[part])
    x[part].fill_(7.0)
    expected[part] = 7
    assert np.array_equal(x.numpy(), expected)
