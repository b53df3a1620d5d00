"""Right kernels whose products are not of plain matrices. Each takes x, w, an integer table and d."""

import triton
import triton.language as tl


@triton.jit
def product(x, w, d):
    lines = tl.arange(0, 64)
    tl.store(d + lines[:, None] * 64 + lines[None, :], tl.dot(x, w))


@triton.jit
def gather(x, w, table, d):
    lines = tl.arange(0, 64)
    rows = tl.load(table + lines)
    tile = lines[:, None] * 64 + lines[None, :]
    product(tl.load(x + rows[:, None] * 64 + lines[None, :]), tl.load(w + tile), d)


@triton.jit
def split_k(x, w, table, d):
    lines = tl.arange(0, 64)
    ks = tl.program_id(0) * 64 + lines
    a = tl.load(x + lines[:, None] * 128 + ks[None, :])
    b = tl.load(w + ks[:, None] * 64 + lines[None, :])
    tl.atomic_add(d + lines[:, None] * 64 + lines[None, :], tl.dot(a, b))


@triton.jit
def batches(x, w, table, d):
    lines = tl.arange(0, 64)
    tile = lines[:, None] * 64 + lines[None, :]
    for batch in range(2):
        first = batch * 4096
        product(tl.load(x + first + tile), tl.load(w + first + tile), d + first)


@triton.jit
def permuted_k(x, w, table, d):
    lines = tl.arange(0, 64)
    ks = lines * 5 % 64
    a = tl.load(x + lines[:, None] * 64 + ks[None, :])
    product(a, tl.load(w + ks[:, None] * 64 + lines[None, :]), d)


@triton.jit
def convolve(x, w, d, REFLECT: tl.constexpr, FLIP: tl.constexpr):
    """3 x 3 taps over 8 x 8 pixels of 16 channels."""
    lines = tl.arange(0, 64)
    channels = tl.arange(0, 16)
    total = tl.zeros((64, 64), tl.float32)
    for tap in range(9):
        row = lines[:, None] // 8 + tap // 3 - 1
        col = lines[:, None] % 8 + tap % 3 - 1
        if REFLECT:
            row, col = 7 - tl.abs(7 - tl.abs(row)), 7 - tl.abs(7 - tl.abs(col))
        inside = (row >= 0) & (row < 8) & (col >= 0) & (col < 8)
        pixels = tl.load(x + (row * 8 + col) * 16 + channels[None, :], inside, 0.0)
        first = (8 - tap if FLIP else tap) * 16
        total = tl.dot(
            pixels, tl.load(w + (first + channels[:, None]) * 64 + lines[None, :]), total
        )
    tl.store(d + lines[:, None] * 64 + lines[None, :], total)


@triton.jit
def im2col(x, w, table, d):
    convolve(x, w, d, False, False)


@triton.jit
def flipped_filter(x, w, table, d):
    convolve(x, w, d, False, True)


@triton.jit
def reflected_edges(x, w, table, d):
    convolve(x, w, d, True, False)


@triton.jit
def packed_weights(x, w, table, d):
    lines = tl.arange(0, 64)
    words = tl.load(table + lines[:, None] // 8 * 64 + lines[None, :])
    weights = (words >> lines[:, None] % 8 * 4 & 15).to(tl.float16)
    product(tl.load(x + lines[:, None] * 64 + lines[None, :]), weights, d)


@triton.jit
def gram(x, w, table, d):
    lines = tl.arange(0, 64)
    a = tl.load(x + lines[:, None] * 64 + lines[None, :])
    product(a, a.T, d)


@triton.jit
def toeplitz(x, w, table, d):
    lines = tl.arange(0, 64)
    a = tl.load(x + 63 + lines[:, None] - lines[None, :])
    product(a, tl.load(w + lines[:, None] * 64 + lines[None, :]), d)


@triton.jit
def fourier(x, w, table, d):
    lines = tl.arange(0, 64)
    a = tl.load(x + lines[:, None] * lines[None, :] % 64)
    product(a, tl.load(w + lines[:, None] * 64 + lines[None, :]), d)


@triton.jit
def interleaved_gate(x, w, table, d):
    lines = tl.arange(0, 64)
    tile = lines[:, None] * 64 + lines[None, :]
    gate, up = tl.split(tl.dot(tl.load(x + tile), tl.load(w + tile)).reshape(64, 32, 2))
    tl.store(d + lines[:, None] * 32 + tl.arange(0, 32)[None, :], tl.sigmoid(gate) * up)


@triton.jit
def block_scales(x, w, table, d):
    lines = tl.arange(0, 64)
    total = tl.zeros((64, 64), tl.float32)
    for first in range(0, 128, 32):
        ks = first + tl.arange(0, 32)
        a = tl.load(x + lines[:, None] * 128 + ks[None, :])
        b = tl.load(w + ks[:, None] * 64 + lines[None, :])
        total += tl.dot(a, b) * tl.load(table + first + lines)[:, None]
    tl.store(d + lines[:, None] * 64 + lines[None, :], total)


@triton.jit
def panel(x, w):
    """64 x 64 results of x[m,k] * w[k,n], with 128 k, and rows of w that have 128 elements."""
    lines = tl.arange(0, 64)
    total = tl.zeros((64, 64), tl.float32)
    for first in range(0, 128, 64):
        ks = first + lines
        a = tl.load(x + lines[:, None] * 128 + ks[None, :])
        total = tl.dot(a, tl.load(w + ks[:, None] * 128 + lines[None, :]), total)
    return total


@triton.jit
def gated(x, w, table, d):
    lines = tl.arange(0, 64)
    gate = panel(x, w)
    tl.store(d + lines[:, None] * 64 + lines[None, :], tl.maximum(gate, 0) * panel(x, w + 64))


@triton.jit
def row_norms(x, w, table, d):
    total = panel(x, w)
    tl.store(d + tl.arange(0, 64), tl.sum(total * tl.abs(total) * (tl.arange(0, 64) + 1), 1))


@triton.jit
def row_maxima(x, w, table, d):
    tl.store(d + tl.arange(0, 64), tl.max(panel(x, w), 1))


@triton.jit
def gate_in_blocks(x, w, table, d):
    """The weights of the gate alternate with the others, 16 columns at a time."""
    lines = tl.arange(0, 64)
    a = tl.load(x + lines[:, None] * 64 + lines[None, :])
    both = tl.dot(a, tl.load(w + lines[:, None] * 128 + tl.arange(0, 128)[None, :]))
    gate, up = tl.split(both.reshape(64, 4, 2, 16).permute(0, 1, 3, 2))
    tl.store(d + lines[:, None] * 64 + lines[None, :], (tl.maximum(gate, 0) * up).reshape(64, 64))


@triton.jit
def alternating_weights(x, w, table, d):
    """The same, as two products."""
    lines = tl.arange(0, 64)
    a = tl.load(x + lines[:, None] * 64 + lines[None, :])
    tile = lines[:, None] * 128 + (lines // 16 * 32 + lines % 16)[None, :]
    gate = tl.dot(a, tl.load(w + tile))
    up = tl.dot(a, tl.load(w + 16 + tile))
    tl.store(d + lines[:, None] * 64 + lines[None, :], tl.maximum(gate, 0) * up)


@triton.jit
def masked_gradient(x, w, table, d):
    """dK of causal attention."""
    lines = tl.arange(0, 64)
    tile = lines[:, None] * 64 + lines[None, :]
    keys, values = tl.load(x + tile), tl.load(x + 4096 + tile)
    total = tl.zeros((64, 64), tl.float32)
    for first in tl.range(0, 64, 16, num_stages=3):
        rows = first + tl.arange(0, 16)
        queries = tl.load(w + rows[:, None] * 64 + lines[None, :])
        others = tl.load(x + 8192 + rows[:, None] * 64 + lines[None, :])
        peaks, deltas = tl.load(d + 8192 + rows), tl.load(d + 9216 + rows)
        weights = tl.exp2(tl.dot(keys, queries.T) - peaks[None, :])
        weights = tl.where(rows[None, :] >= lines[:, None], weights, 0.0)
        gradients = weights * (tl.dot(values, others.T) - deltas[None, :])
        total = tl.dot(gradients.to(tl.float16), queries, total)
    tl.store(d + tile, total)


@triton.jit
def causal_softmax(x, w, table, d):
    """The first row has one score, which is then also its maximum."""
    lines = tl.arange(0, 64)
    tile = lines[:, None] * 64 + lines[None, :]
    scores = tl.dot(tl.load(x + tile), tl.load(x + 4096 + tile).T)
    scores = tl.where(lines[:, None] >= lines[None, :], scores, -float("inf"))
    product(tl.exp2(scores - tl.max(scores, 1)[:, None]).to(tl.float16), tl.load(w + tile), d)


@triton.jit
def running_state(x, w, table, d):
    """Linear attention's state, which is stored before each chunk."""
    lines = tl.arange(0, 64)
    tile = lines[:, None] * 64 + lines[None, :]
    state = tl.zeros((64, 64), tl.float32)
    for chunk in range(3):
        tl.store(d + (2 - chunk) * 4096 + tile, state)
        state = tl.dot(tl.load(x + chunk * 4096 + tile).T, tl.load(w + chunk * 4096 + tile), state)


@triton.jit
def repeated_output(x, w, table, d):
    lines = tl.arange(0, 64)
    tile = lines[:, None] * 64 + lines[None, :]
    total = tl.dot(tl.load(x + tile), tl.load(w + tile))
    for copy in range(tl.num_programs(0) + 1):
        tl.store(d + (1 - copy) * 4096 + tile, total)


@triton.jit
def masked_input(x, w, table, d):
    """Two products in one sum, which each have a factor that is no input."""
    lines = tl.arange(0, 64)
    tile = lines[:, None] * 64 + lines[None, :]
    ones = (tile % 3).to(tl.float16)
    total = tl.zeros((64, 64), tl.float32)
    for chunk in tl.range(0, 2, num_stages=2):
        total = tl.dot(tl.load(x + chunk * 4096 + tile), ones, total)
        lower = tl.where(lines[:, None] >= lines[None, :], tl.load(w + chunk * 4096 + tile), 0)
        total = tl.dot(lower, ones, total)
    tl.store(d + tile, total)


@triton.jit
def substitution(x, w, table, d):
    """Inverts a triangular product, a row at a time."""
    lines = tl.arange(0, 32)
    tile = lines[:, None] * 32 + lines[None, :]
    below = lines[:, None] > lines[None, :]
    inverse = tl.where(below, tl.dot(tl.load(x + tile), tl.load(w + tile)), 0)
    for row in range(1, 32):
        is_row = lines[:, None] == row
        own = tl.sum(tl.where(is_row, inverse, 0), 0)
        own += tl.sum(own[:, None] * inverse, 0) * (lines < row)
        inverse = tl.where(is_row, own, inverse)
    tl.store(d.to(x.dtype) + tile, inverse.to(tl.float16))


@triton.jit
def widened(x, w, table, d):
    lines = tl.arange(0, 64)
    tile = lines[:, None] * 64 + lines[None, :]
    high = tl.load(x.to(tl.pointer_type(tl.uint8)) + tile).to(tl.uint16) << 8
    product(high.to(tl.float16, bitcast=True), tl.load(w + tile), d)
