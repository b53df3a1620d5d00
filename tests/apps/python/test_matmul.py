"""tcsim.matmul and `tcsim gemm` with no instruction, against exact arithmetic and spelled chains."""

import ml_dtypes
import numpy as np
import pytest
import tcsim

RANDOM = np.random.default_rng(0)
E4M3 = ml_dtypes.float8_e4m3fn


def normal(*shape, dtype=np.float16):
    return RANDOM.standard_normal(shape).astype(dtype)


def whole(*shape, dtype):
    return RANDOM.integers(-2, 3, shape).astype(dtype)


@pytest.mark.parametrize(
    ("card", "dtype", "instruction"),
    [
        ("V100", np.float16, "m8n8k4"),
        ("A100", ml_dtypes.bfloat16, "m16n8k16"),
        ("rtx-4090", E4M3, "m16n8k32"),
        ("NVIDIA H200", E4M3, "wgmma"),
        ("B200", np.int8, "kind::i8"),
        ("B200", ml_dtypes.float4_e2m1fn, "kind::f8f6f4"),
        ("H100", np.float64, "f64"),
        ("H100", np.float32, "fma.rn.f32"),
    ],
)
def test_batches_broadcast_and_small_integers_are_exact(card, dtype, instruction):
    a, b = whole(2, 1, 5, 300, dtype=dtype), whole(3, 300, 7, dtype=dtype)
    bias = whole(7, dtype="f4")
    d, used = tcsim.matmul(a, b, card, np.float64, bias=bias, splits=2, return_instruction=True)
    assert instruction in used
    assert np.array_equal(d, a.astype(float) @ b.astype(float) + bias)


def test_splits_are_chains_that_are_added_in_order():
    a, b = normal(9, 96), normal(96, 11)
    chains = [
        tcsim.gemm("wgmma.m64n8k16.f32.f16.f16", a[:, k : k + 32], b[k : k + 32], arch="sm_90a")
        for k in (0, 32, 64)
    ]
    assert np.array_equal(tcsim.matmul(a, b, out_dtype="f4", splits=3), sum(chains))


@pytest.mark.parametrize(
    ("card", "rows", "block", "dtype"),
    [
        ("H100", 1, 256, np.float32),
        ("H100", 256, 256, np.float32),
        ("H100", 256, 128, np.float32),
        ("H100", 2, 128, np.float32),
        ("B200", 256, 32, ml_dtypes.float8_e8m0fnu),
    ],
)
def test_scales_of_each_shape(card, rows, block, dtype):
    a, b = whole(256, 256, dtype=E4M3), whole(256, 256, dtype=E4M3)
    x, y = (2.0 ** RANDOM.integers(-2, 3, (rows, 256 // block)) for _ in "ab")
    spread_x, spread_y = (np.kron(s, np.ones((256 // rows, block))) for s in (x, y))
    d = tcsim.matmul(a, b, card, scale_a=x.astype(dtype), scale_b=y.T.astype(dtype))
    assert np.array_equal(d, (a.astype(float) * spread_x) @ (b.astype(float) * spread_y.T))


def test_tf32_rounds_its_operands_to_nearest():
    a = np.full((1, 1), 1 + 3 / 4096, "f4")
    assert tcsim.matmul(a, np.ones((1, 1), "f4"), tf32=True) == 1 + 1 / 1024


def test_pytorch_on_the_simulated_card_has_the_same_bits():
    torch = pytest.importorskip("torch")
    a, b, bias = (torch.randn(*shape).bfloat16() for shape in ((48, 200), (200, 64), (64,)))
    with tcsim.simulate("H100"):
        assert torch.equal((a.cuda() @ b.cuda()).cpu(), tcsim.matmul(a, b))
        linear = torch.addmm(bias.cuda(), a.cuda(), b.cuda()).cpu()
    assert torch.equal(linear, tcsim.matmul(a, b, bias=bias))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"b": normal(5, 4)}, "as many columns as b has rows"),
        ({"a": normal(2, 4, 4), "b": normal(3, 4, 4)}, "do not broadcast"),
        ({"a": normal(4, 4, dtype=E4M3), "arch": "A100"}, "sm_80 cannot multiply e4m3 by f16"),
        ({"scale_a": np.ones((3, 1), "f4")}, r"scale_a has shape \[3, 1\]"),
        ({"bias": normal(3)}, "bias has shape"),
        ({"splits": 0}, "at least 1"),
        ({"arch": "H1000"}, "unknown arch"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(tcsim.InputError, match=message):
        tcsim.matmul(**{"a": normal(4, 4), "b": normal(4, 4)} | options)
