"""Triton kernels as their authors write them."""

import triton
import triton.language as tl


@triton.jit
def gemm(a, b, d, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """A is [M, K] and B is [K, N], of any sizes."""
    rows = tl.program_id(1) * BM + tl.arange(0, BM)[:, None]
    cols = tl.program_id(0) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), d.dtype.element_ty)
    for first in range(0, k, BK):
        ks = first + tl.arange(0, BK)
        x = tl.load(a + rows * k + ks[None, :], (rows < m) & (ks[None, :] < k), 0.0)
        y = tl.load(b + ks[:, None] * n + cols, (ks[:, None] < k) & (cols < n), 0.0)
        total = tl.dot(x, y, total, out_dtype=d.dtype.element_ty)
    tl.store(d + rows * n + cols, total, (rows < m) & (cols < n))


@triton.jit
def gemm_by_descriptors(a, b, d, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """A is [M, K] and B is [N, K]."""
    row = tl.program_id(1) * BM
    col = tl.program_id(0) * BN
    total = tl.zeros((BM, BN), d.dtype)
    for first in range(0, k, BK):
        total = tl.dot(a.load([row, first]), b.load([col, first]).T, total, out_dtype=d.dtype)
    d.store([row, col], total)


@triton.jit
def gemm_by_device_descriptors(
    a, b, d, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    a_map = tl.make_tensor_descriptor(a, [m, k], [k, 1], [BM, BK])
    b_map = tl.make_tensor_descriptor(b, [n, k], [k, 1], [BN, BK])
    d_map = tl.make_tensor_descriptor(d, [m, n], [n, 1], [BM, BN])
    gemm_by_descriptors(a_map, b_map, d_map, k, BM, BN, BK)


@triton.jit
def chained(a, b, d, m, n, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """relu(A B) B', as attention chains two products. K is BK, and D is [M, K]."""
    rows = tl.program_id(1) * BM + tl.arange(0, BM)[:, None]
    ks = tl.arange(0, BK)
    x = tl.load(a + rows * k + ks[None, :], rows < m, 0.0)
    total = tl.zeros((BM, BK), tl.float32)
    for first in range(0, n, BN):
        cols = first + tl.arange(0, BN)[None, :]
        y = tl.load(b + ks[:, None] * n + cols, cols < n, 0.0)
        total = tl.dot(tl.maximum(tl.dot(x, y), 0).to(x.dtype), y.T, total)
    tl.store(d + rows * k + ks[None, :], total, rows < m)


@triton.jit
def specialised_gemm(a, b, d, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """Like gemm_by_descriptors, but warp-specialised."""
    row = tl.program_id(1) * BM
    col = tl.program_id(0) * BN
    total = tl.zeros((BM, BN), d.dtype)
    for first in tl.range(0, k, BK, warp_specialize=True):
        total = tl.dot(a.load([row, first]), b.load([col, first]).T, total)
    d.store([row, col], total)


@triton.jit
def scaled_gemm(
    a, b, sfa, sfb, d, k, A: tl.constexpr, B: tl.constexpr, BLOCK: tl.constexpr, SIZE: tl.constexpr
):
    """One tile. A and B are [SIZE, K], with fp4 packed two to a byte; scales are [SIZE, K / BLOCK]."""
    lines = tl.arange(0, SIZE)[:, None]
    per_a: tl.constexpr = 2 if A == "e2m1" else 1
    per_b: tl.constexpr = 2 if B == "e2m1" else 1
    total = tl.zeros((SIZE, SIZE), tl.float32)
    for first in range(0, k, 128):
        x = tl.load(a + (lines * k + first) // per_a + tl.arange(0, 128 // per_a)[None, :])
        y = tl.load(b + (lines * k + first) // per_b + tl.arange(0, 128 // per_b)[None, :])
        at = (lines * k + first) // BLOCK + tl.arange(0, 128 // BLOCK)[None, :]
        total = tl.dot_scaled(x, tl.load(sfa + at), A, y.T, tl.load(sfb + at), B, total)
    tl.store(d + lines * SIZE + lines.T, total)


@triton.jit
def attention(
    q, k, v, out, logsum, n, scale, CAUSAL: tl.constexpr, D: tl.constexpr, BLOCK: tl.constexpr
):
    """Flash attention's forward pass. Q, K, V and the output are [heads, N, D]."""
    head = tl.program_id(1) * n
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    dims = tl.arange(0, D)[None, :]
    queries = tl.load(q + (head + rows[:, None]) * D + dims, rows[:, None] < n, 0.0)
    greatest = tl.full([BLOCK], -float("inf"), tl.float32)
    weight = tl.zeros([BLOCK], tl.float32)
    total = tl.zeros([BLOCK, D], tl.float32)
    for first in range(0, (tl.program_id(0) + 1) * BLOCK if CAUSAL else n, BLOCK):
        cols = first + tl.arange(0, BLOCK)
        at = (head + cols[:, None]) * D + dims
        scores = tl.dot(queries, tl.load(k + at, cols[:, None] < n, 0.0).T) * (scale * 1.44269504)
        seen = cols[None, :] <= rows[:, None] if CAUSAL else cols[None, :] < n
        scores = tl.where(seen, scores, -1.0e6)
        latest = tl.maximum(greatest, tl.max(scores, 1))
        shares = tl.exp2(scores - latest[:, None])
        decay = tl.exp2(greatest - latest)
        weight = weight * decay + tl.sum(shares, 1)
        total = tl.dot(
            shares.to(queries.dtype),
            tl.load(v + at, cols[:, None] < n, 0.0),
            total * decay[:, None],
        )
        greatest = latest
    tl.store(out + (head + rows[:, None]) * D + dims, total / weight[:, None], rows[:, None] < n)
    tl.store(logsum + head + rows, greatest + tl.log2(weight), rows < n)
