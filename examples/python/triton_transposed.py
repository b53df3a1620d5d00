"""A Triton kernel with one bug, for docs/guides/triton.md. D should be A times B transposed."""

import torch
import triton
import triton.language as tl


@triton.jit
def matmul(a, b, d, size: tl.constexpr):
    rows = tl.arange(0, size)[:, None]
    cols = tl.arange(0, size)[None, :]
    left = tl.load(a + rows * size + cols)
    right = tl.load(b + rows * size + cols)
    product = tl.dot(left, right)
    tl.store(d + rows * size + cols, product)


a = (torch.arange(256, device="cuda") % 7).reshape(16, 16).half()
b = torch.arange(256, device="cuda").reshape(16, 16).half()
d = torch.empty(16, 16, device="cuda")
matmul[(1,)](a, b, d, 16, num_warps=1)
print(int((d != a.float() @ b.float().T).sum()), "of 256 elements are wrong")
