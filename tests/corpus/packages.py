"""Compares kernel libraries from PyPI with PyTorch in f32. `make corpus` runs this under `exec`.

Several of the libraries detect the chip once, on import, so each chip needs its own process."""

import pytest
import torch
from torch.nn import functional


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def normal(*shape, dtype=torch.bfloat16):
    return torch.randn(shape, device="cuda", dtype=dtype)


def assert_agree(kernel, reference, *inputs, backward=True):
    """The output and each gradient are within 2% of the reference's, by their norms."""
    results = []
    for function, widen in ((kernel, torch.clone), (reference, torch.Tensor.float)):
        leaves = [widen(x).detach().requires_grad_(backward) for x in inputs]
        output = function(*leaves)
        results.append([output.detach().clone()])
        if backward:
            weights = torch.arange(output.numel(), device="cuda").sin().view(output.shape) + 0.5
            results[-1] += torch.autograd.grad(output, leaves, weights.to(output.dtype))
    for actual, expected in zip(*results, strict=True):
        assert (actual.float() - expected).norm() < 0.02 * expected.norm()


def test_flash_attention_4():
    from flash_attn.cute import flash_attn_func

    def reference(*qkv):
        by_head = (x.transpose(1, 2) for x in qkv)
        return functional.scaled_dot_product_attention(*by_head, is_causal=True).transpose(1, 2)

    def kernel(*qkv):
        return flash_attn_func(*qkv, causal=True)[0]

    assert_agree(kernel, reference, *normal(3, 1, 256, 2, 64))


def test_quack_gemm():
    from quack.gemm_interface import gemm

    a, b = normal(256, 128), normal(128, 256)
    assert_agree(lambda a, b: gemm(a, b, tuned=False), torch.mm, a, b, backward=False)


def test_tilelang_gemm():
    from tests.kernels.tilelang_kernels import gemm

    a, b = normal(128, 160, dtype=torch.half), normal(160, 128, dtype=torch.half)
    assert_agree(gemm(128, 128, 160), torch.mm, a, b, backward=False)


def test_tilelang_attention():
    from tests.kernels.tilelang_kernels import attention

    qkv = normal(3, 192, 64, dtype=torch.half)
    assert_agree(attention(192, 64), functional.scaled_dot_product_attention, *qkv, backward=False)


@pytest.mark.parametrize("name", ["rms_norm", "layer_norm", "swiglu", "geglu", "cross_entropy"])
def test_liger(name):
    from liger_kernel.transformers import functional as liger

    x, y, (w, b) = normal(24, 200), normal(24, 200), normal(2, 200)
    labels = torch.randint(200, (24,), device="cuda")
    cases = {
        "rms_norm": (
            lambda x, w: liger.liger_rms_norm(x, w, 1e-6),
            lambda x, w: functional.rms_norm(x, [200], w, 1e-6),
            *(x, w),
        ),
        "layer_norm": (
            lambda x, w, b: liger.liger_layer_norm(x, w, b, 1e-6),
            lambda x, w, b: functional.layer_norm(x, [200], w, b, 1e-6),
            *(x, w, b),
        ),
        "swiglu": (liger.liger_swiglu, lambda x, y: functional.silu(x) * y, x, y),
        "geglu": (liger.liger_geglu, lambda x, y: functional.gelu(x, approximate="tanh") * y, x, y),
        "cross_entropy": (
            lambda x: liger.liger_cross_entropy(x, labels),
            lambda x: functional.cross_entropy(x, labels),
            x,
        ),
    }
    assert_agree(*cases[name])


def linear_attention(q, k, v, log_decay=None, beta=None):
    """The general recurrence behind fla's operators. Tensors are [batch, time, head, width]."""
    state, outputs = q.new_zeros(*q[:, 0].shape, v.shape[-1]), []
    for t in range(q.shape[1]):
        if log_decay is not None:
            state = state * log_decay[:, t].exp().view(*state.shape[:2], -1, 1)
        value = v[:, t]
        if beta is not None:
            value = beta[:, t, :, None] * (value - (k[:, t, :, :, None] * state).sum(-2))
        state = state + k[:, t, :, :, None] * value[:, :, None]
        outputs.append((q[:, t, :, :, None] * state).sum(-2) * q.shape[-1] ** -0.5)
    return torch.stack(outputs, 1)


@pytest.mark.parametrize(
    "name", ["simple_gla", "gla", "delta_rule", "gated_delta_rule", "recurrent_gla"]
)
def test_fla(name):
    from fla import ops

    q, k, v = normal(3, 1, 80, 1, 64)
    k, beta = functional.normalize(k, dim=-1), normal(1, 80, 1).sigmoid()
    by_key = functional.logsigmoid(normal(1, 80, 1, 64, dtype=torch.float32) + 3)
    by_head = by_key[..., 0].contiguous()
    operator, gates = {
        "simple_gla": (ops.chunk_simple_gla, {"log_decay": by_head}),
        "gla": (ops.chunk_gla, {"log_decay": by_key}),
        "delta_rule": (ops.chunk_delta_rule, {"beta": beta}),
        "gated_delta_rule": (ops.chunk_gated_delta_rule, {"log_decay": by_head, "beta": beta}),
        "recurrent_gla": (ops.fused_recurrent_gla, {"log_decay": by_key}),
    }[name]

    def reference(q, k, v, *values):
        return linear_attention(q, k, v, **dict(zip(gates, values, strict=True)))

    inputs = (q, k, v, *gates.values())
    assert_agree(lambda *x: operator(*x)[0], reference, *inputs, backward=name == "delta_rule")
