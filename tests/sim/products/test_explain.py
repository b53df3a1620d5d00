"""tcsim explain says what right kernels compute, and warns about none of them."""

import json

import pytest

from tests.sim.products.launches import triton_launch
from tests.support.launch import ROOT

TRACES = ROOT / "traces"


def explain(tcsim, launch):
    explanation = json.loads(tcsim("explain", launch, "--json"))
    assert explanation["findings"] == [], launch
    return explanation


@pytest.mark.parametrize(
    ("trace", "formulas"),
    [
        ("quadpairs_2x2", ["d[m,n] = sum over k < 48 of a[m,k] * b[n,k]"]),
        ("wmma_gemm", ["d[m,n] = sum over k < 64 of a[m,k] * b[n,k]"]),
        ("triton_sm90_ragged", ["d[m,n] = sum over k < 51 of a[m,k] * b[k,n]"]),
        (
            "attention_sm80_fp16",
            [
                "t1[m,n] = sum over k < 32 of q[m,k] * k[n,k]",
                "out[m,n] = sum over k < 150 of f(t1[m,k]) * v[k,n]",
            ],
        ),
    ],
)
def test_the_formula_is_the_source_s(tcsim, trace, formulas):
    products = explain(tcsim, TRACES / "kernels" / trace)["products"]
    assert [product["formula"] for product in products] == formulas


@pytest.mark.parametrize(
    ("trace", "tile", "stages", "way"),
    [
        ("pipelined", (128, 128), 3, ["cp", "ldmatrix", "mma"]),
        ("specialised_fp16", (256, 128), 4, ["cp", "wgmma"]),
    ],
)
def test_the_tiling_and_the_stages_are_the_source_s(tcsim, trace, tile, stages, way):
    (product,) = explain(tcsim, TRACES / "kernels" / trace)["products"]
    assert (product["m"], product["n"]) == tile
    for operand in product["operands"][:2]:
        assert (operand["stages"], operand["stage_k"]) == (stages, 64)
        assert [site["instruction"].split(".")[0] for site in operand["way"]] == way


@pytest.mark.release
def test_every_recorded_product_is_plain(tcsim):
    for launch in (TRACES / "kernels").iterdir():
        assert all(product["plain"] for product in explain(tcsim, launch)["products"]), launch


@pytest.mark.release
def test_data_that_is_laid_out_in_advance_gets_no_warning(tcsim, shared):
    assert "warning[layout]" not in tcsim("run", TRACES / "quirks", shared / "launches/wgmma")
    (product,) = explain(tcsim, TRACES / "quirks/lbo_is_used")["products"]
    assert product["verdict"] == "unknown"
    assert "may have been laid out in advance" in product["reason"]


def test_a_kernel_with_no_mma_is_said_to_have_none(tcsim):
    assert "no tensor-core instruction" in tcsim("explain", TRACES / "kernels/locks")


UNUSUAL = {
    "gather": "x[index(m),k] * w[k,n]",
    "split_k": "d[m,n] += sum over k < 64 of x[m,k] * w[k,n]",
    "im2col": "sum over k < 144 of x[offset(m) + offset(k)] * w[k,n]",
    "batches": "sum over k < 64 of x[m,k] * w[k,n]",
    "permuted_k": "permuted order",
    "flipped_filter": "im2col",
    "reflected_edges": "cannot fit",
    "packed_weights": "unpacked",
    "gram": "x[m,k] * x[n,k]",
    "toeplitz": "x[offset(m) + offset(k)]",
    "fourier": "cannot fit",
    "interleaved_gate": "t1[m,n] = sum over k < 64 of x[m,k] * w[k,n]",
    "gated": "t1[m,n] = sum over k < 128 of x[m,k] * w[k,n]",
    "gate_in_blocks": "t1[m,n] = sum over k < 64 of x[m,k] * w[k,n]",
    "alternating_weights": "t1[m,n] = sum over k < 64 of x[m,k] * w[",
    "masked_gradient": "t2[m,n] = sum over k < 64 of x[m,k] * x[n,k]",
    "causal_softmax": "of f(t1[m,k]) * w[k,n]",
    "running_state": "d[m,n] = sum over k < 192 of x[k,m] * w[k,n]",
    "repeated_output": "stored twice",
    "masked_input": "of w[offset(m) + offset(k)] * B[n,k]",
    "substitution": "of x[m,k] * w[k,n]",
    "widened": "d[m,n] = sum over k < 64 of x[m,k] * w[k,n]",
    "row_norms": "the order of their rows and columns is not checked",
    "row_maxima": "t1[m,n] = sum over k < 128 of x[m,k] * w[k,n]",
    "block_scales": "d[m,n] = sum over k < 128 of x[m,k] * w[k,n]",
}
QUICK = {
    ("gather", 90),
    ("split_k", 90),
    ("im2col", 90),
    ("gate_in_blocks", 80),
    ("masked_gradient", 100),
    ("running_state", 80),
    ("causal_softmax", 100),
    ("repeated_output", 90),
    ("masked_input", 90),
    ("substitution", 80),
    ("row_norms", 90),
}


@pytest.mark.parametrize(
    ("kernel", "capability"),
    [
        pytest.param(
            kernel, capability, marks=[] if (kernel, capability) in QUICK else pytest.mark.slow
        )
        for kernel in UNUSUAL
        for capability in (80, 90, 100)
    ],
)
def test_an_unusual_product_is_told_or_left_open(tcsim, kernel, capability):
    launch = triton_launch(kernel, capability)
    assert UNUSUAL[kernel] in json.dumps(explain(tcsim, launch.save(tcsim.folder / "launch")))
