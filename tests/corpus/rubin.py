"""Compares the Rubin kernels of FlashInfer and cuDNN's frontend with PyTorch in f32.

`make corpus-python` runs this under `exec --arch sm_107a`. The two kernels named "relaxed" hand
shared memory to another CTA with no release, which is a race by the ISA, so that rule is allowed."""

import pytest
import torch
from torch.nn import functional

E2M1 = [0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_close(actual, expected, tolerance):
    """Each row is within `tolerance` of the reference's, by their norms."""
    error = (actual.cpu().float() - expected).norm(dim=-1)
    assert (error <= tolerance * expected.norm(dim=-1)).all()


def elements(format, *shape):
    """Random elements as a kernel stores them, and their values."""
    if format == "e4m3":
        stored = torch.randn(shape).to(torch.float8_e4m3fn)
        return stored, stored.float()
    codes = torch.randint(16, shape, dtype=torch.uint8)
    return codes[..., ::2] | codes[..., 1::2] << 4, torch.tensor(E2M1)[codes.long()]


def scales(format, *shape):
    """The bytes of random scale factors, and their values."""
    if format == "ue8m0":
        codes = torch.randint(125, 129, shape, dtype=torch.uint8)
        return codes, 2.0 ** (codes.float() - 127)
    codes = torch.randint(0x28, 0x40, shape, dtype=torch.uint8)
    return codes, codes.view(torch.float8_e4m3fn).float()


def in_blocks(codes):
    """Reorders [..., rows, blocks] into the tensor core's tiles of 128 rows by 4 blocks."""
    *batch, rows, blocks = codes.shape
    tiles = codes.view(-1, rows // 128, 4, 32, blocks // 4, 4).permute(0, 1, 4, 3, 2, 5)
    return tiles.reshape(*batch, rows, blocks)


def scaled(format, scale_format, block, *shape):
    """A block-scaled operand on the card, its scales there, and its values."""
    stored, values = elements(format, *shape)
    codes, factors = scales(scale_format, *shape[:-1], shape[-1] // block)
    return stored.cuda(), in_blocks(codes).cuda(), values * factors.repeat_interleave(block, -1)


def test_flashinfer_fp8_bmm():
    import flashinfer

    (a, a_values), (b, b_values) = elements("e4m3", 2, 256, 256), elements("e4m3", 2, 256, 256)
    scale = torch.tensor(0.5, device="cuda")
    d = flashinfer.bmm_fp8(a.cuda(), b.cuda().mT, scale, scale, torch.bfloat16, backend="cute-dsl")
    assert_close(d, a_values @ b_values.mT / 4, 0.004)


def test_flashinfer_mxfp8_gemm():
    import flashinfer

    a, sfa, a_values = scaled("e4m3", "ue8m0", 32, 256, 512)
    b, sfb, b_values = scaled("e4m3", "ue8m0", 32, 512, 512)
    d = flashinfer.mm_mxfp8(a, b.T, sfa.flatten(), sfb.flatten(), backend="cute-dsl")
    assert_close(d, a_values @ b_values.T, 0.004)


@pytest.mark.parametrize(("scale_format", "block"), [("ue4m3", 16), ("ue8m0", 32)])
def test_flashinfer_fp4_gemm(scale_format, block):
    import flashinfer

    a, sfa, a_values = scaled("e2m1", scale_format, block, 512, 512)
    b, sfb, b_values = scaled("e2m1", scale_format, block, 512, 512)
    alpha = torch.tensor([0.25], device="cuda")
    options = {"block_size": block, "use_nvfp4": block == 16, "backend": "cute-dsl"}
    d = flashinfer.mm_fp4(a, b.T, sfa, sfb.T, alpha, **options)
    assert_close(d, a_values @ b_values.T / 4, 0.004)


def test_flashinfer_masked_grouped_nvfp4_gemm():
    from flashinfer.gemm import grouped_gemm_nt_masked

    a, sfa, a_values = scaled("e2m1", "ue4m3", 16, 2, 256, 512)
    b, sfb, b_values = scaled("e2m1", "ue4m3", 16, 2, 256, 512)
    rows = [256, 100]
    d = torch.zeros(2, 256, 256, dtype=torch.bfloat16, device="cuda")
    grouped_gemm_nt_masked(
        (a.permute(1, 2, 0), sfa),
        (b.permute(1, 2, 0), sfb),
        d.permute(1, 2, 0),
        torch.tensor(rows, dtype=torch.int32, device="cuda"),
        ab_dtype="float4_e2m1fn",
        sf_dtype="float8_e4m3fn",
        c_dtype="bfloat16",
        sf_vec_size=16,
    )
    for group, count in enumerate(rows):
        assert_close(d[group, :count], a_values[group, :count] @ b_values[group].T, 0.004)


def attend(q, k, v, *, options=None, **operands):
    """Runs cuDNN's causal attention on tensors of [batch, head, time, width]."""
    from cudnn.sdpa.fwd.api_dsl import SdpaFwdDslSm100

    o = torch.empty_like(q, dtype=torch.bfloat16)
    attention = SdpaFwdDslSm100(q, k, v, o, is_causal=True, dtype_o=o.dtype, **(options or {}))
    assert attention.check_support()
    attention.compile()
    workspace = torch.empty(attention.scratch_workspace_bytes(), dtype=torch.uint8, device="cuda")
    attention.execute(q, k, v, o, workspace=workspace, **operands)
    return o


@pytest.mark.parametrize("width", [128, 256, pytest.param(512, id="512-relaxed")])
def test_cudnn_bf16_attention(width):
    qkv = torch.randn(3, 1, 512, 1, width).bfloat16().transpose(2, 3)
    expected = functional.scaled_dot_product_attention(*qkv.float(), is_causal=True)
    assert_close(attend(*qkv.cuda()), expected, 0.01)


@pytest.mark.parametrize("width", [128, 256])
def test_cudnn_fp8_attention(width):
    stored, values = (x.transpose(2, 3) for x in elements("e4m3", 3, 1, 512, 1, width))
    one = torch.ones(1, device="cuda")
    factors = dict.fromkeys(["descale_q", "descale_k", "descale_v", "scale_o"], one)
    o = attend(*stored.cuda(), options={"pertensor_fp8": True, "has_amax_o": False}, **factors)
    assert_close(o, functional.scaled_dot_product_attention(*values, is_causal=True), 0.06)


def test_cudnn_mxfp8_attention_relaxed():
    q, sfq, q_values = scaled("e4m3", "ue8m0", 32, 1, 1, 512, 128)
    k, sfk, k_values = scaled("e4m3", "ue8m0", 32, 1, 1, 512, 128)
    # V's blocks run along time.
    v, sfv, v_values = scaled("e4m3", "ue8m0", 32, 1, 1, 128, 512)
    options = {"has_amax_o": False}
    o = attend(q, k, v.mT.contiguous(), options=options, sf_q=sfq, sf_k=sfk, sf_v=sfv)
    values = (q_values, k_values, v_values.mT)
    assert_close(o, functional.scaled_dot_product_attention(*values, is_causal=True), 0.1)
