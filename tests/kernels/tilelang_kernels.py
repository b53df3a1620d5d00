"""Kernels in TileLang. Each function gives a compiled kernel that returns its last tensor."""

import tilelang
import tilelang.language as T

HALF, FLOAT = "float16", "float32"


@tilelang.jit(out_idx=[-1])
def gemm(m, n, k, tile=64, step=32):
    @T.prim_func
    def main(a: T.Tensor((m, k), HALF), b: T.Tensor((k, n), HALF), d: T.Tensor((m, n), FLOAT)):
        with T.Kernel(T.ceildiv(n, tile), T.ceildiv(m, tile), threads=128) as (x, y):
            a_tile = T.alloc_shared((tile, step), HALF)
            b_tile = T.alloc_shared((step, tile), HALF)
            total = T.alloc_fragment((tile, tile), FLOAT)
            T.clear(total)
            for i in T.Pipelined(T.ceildiv(k, step), num_stages=2):
                T.copy(a[y * tile, i * step], a_tile)
                T.copy(b[i * step, x * tile], b_tile)
                T.gemm(a_tile, b_tile, total)
            T.copy(total, d[y * tile, x * tile])

    return main


@tilelang.jit(out_idx=[-1])
def attention(length, width, tile=64):
    shape, rows = (length, width), T.GemmWarpPolicy.FullRow

    @T.prim_func
    def main(
        q: T.Tensor(shape, HALF),
        k: T.Tensor(shape, HALF),
        v: T.Tensor(shape, HALF),
        out: T.Tensor(shape, HALF),
    ):
        with T.Kernel(length // tile, threads=128) as block:
            q_tile = T.alloc_shared((tile, width), HALF)
            k_tile = T.alloc_shared((tile, width), HALF)
            v_tile = T.alloc_shared((tile, width), HALF)
            scores = T.alloc_fragment((tile, tile), FLOAT)
            weights = T.alloc_fragment((tile, tile), HALF)
            total = T.alloc_fragment((tile, width), FLOAT)
            peak = T.alloc_fragment((tile,), FLOAT)
            decay = T.alloc_fragment((tile,), FLOAT)
            added = T.alloc_fragment((tile,), FLOAT)
            mass = T.alloc_fragment((tile,), FLOAT)
            T.copy(q[block * tile, 0], q_tile)
            T.clear(total)
            T.clear(mass)
            T.fill(peak, -T.infinity(FLOAT))
            for step in T.Pipelined(length // tile, num_stages=2):
                T.copy(k[step * tile, 0], k_tile)
                T.clear(scores)
                T.gemm(q_tile, k_tile, scores, transpose_B=True, policy=rows)
                T.copy(peak, decay)
                T.reduce_max(scores, peak, dim=1, clear=False)
                for i in T.Parallel(tile):
                    decay[i] = T.exp((decay[i] - peak[i]) * width**-0.5)
                for i, j in T.Parallel(tile, tile):
                    scores[i, j] = T.exp((scores[i, j] - peak[i]) * width**-0.5)
                T.reduce_sum(scores, added, dim=1)
                for i in T.Parallel(tile):
                    mass[i] = mass[i] * decay[i] + added[i]
                for i, j in T.Parallel(tile, width):
                    total[i, j] *= decay[i]
                T.copy(scores, weights)
                T.copy(v[step * tile, 0], v_tile)
                T.gemm(weights, v_tile, total, policy=rows)
            for i, j in T.Parallel(tile, width):
                total[i, j] /= mass[i]
            T.copy(total, out[block * tile, 0])

    return main


@tilelang.jit(out_idx=[-1])
def racing_blocks():
    @T.prim_func
    def main(out: T.Tensor((32,), "int32")):
        with T.Kernel(2, threads=32) as block:
            for i in T.Parallel(32):
                out[i] = block

    return main
