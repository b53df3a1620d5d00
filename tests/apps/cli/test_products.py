"""tcsim dot and tcsim gemm."""

import ml_dtypes
import numpy as np
import pytest

from tests.support.launch import ROOT

F16 = "mma.m16n8k16.f32.f16.f16.f32"
MXFP8 = "mma.m16n8k32.kind::mxf8f6f4.block_scale.f32.e4m3.e4m3.f32.ue8m0"


def compute(tcsim, command, instruction, arch, *flags, status=0, **arrays):
    for name, array in arrays.items():
        np.save(tcsim.folder / f"{name}.npy", array)
    operands = [f"--{name}={name}.npy" for name in arrays]
    return tcsim(command, instruction, "--arch", arch, *operands, *flags, status=status)


def gemm(tcsim, instruction, arch, **arrays):
    compute(tcsim, "gemm", instruction, arch, "--out=d.npy", **arrays)
    return np.load(tcsim.folder / "d.npy")


@pytest.mark.parametrize(
    ("trace", "instruction"),
    [("pipelined", F16), ("specialised_fp8", "wgmma.m64n64k32.f32.e4m3.e4m3")],
)
def test_gemm_gives_the_bits_that_a_kernel_got_on_the_gpu(tcsim, trace, instruction):
    a, b, d = (
        np.load(ROOT / "traces/kernels" / trace / f"{x}.npy") for x in ("a", "b", "d.expect")
    )
    assert gemm(tcsim, instruction, "sm_90a", a=a, b=b.T).tobytes() == d.tobytes()


@pytest.mark.parametrize(
    ("instruction", "arch"),
    [
        ("mma.m8n8k4.f32.f16.f16.f32", "sm_70"),
        ("mma.m8n8k4.f64.f64.f64.f64", "sm_80"),
        ("mma.m16n8k64.s32.s4.s4.s32", "sm_80"),
        ("mma.sp.m16n8k32.f32.bf16.bf16.f32", "sm_86"),
        ("wgmma.sp.m64n8k16.f32.tf32.tf32", "sm_90a"),
        ("tcgen05.mma.cta_group::1.kind::f16.m128n8k16.f32.bf16.bf16", "sm_100a"),
    ],
)
def test_gemm_is_exact_on_small_integers(tcsim, instruction, arch):
    random = np.random.default_rng(1)
    a, b, c = (random.integers(-4, 5, shape) for shape in ((70, 333), (333, 131), (70, 131)))
    a[:, ::2] = 0
    np.testing.assert_array_equal(gemm(tcsim, instruction, arch, a=a, b=b, c=c), a @ b + c)


def test_block_scales(tcsim):
    random = np.random.default_rng(2)
    a, b = random.integers(-4, 5, (20, 96)), random.integers(-4, 5, (96, 9))
    sfa, sfb = (2.0 ** random.integers(-2, 3, shape) for shape in ((20, 3), (3, 9)))
    expected = (a * sfa.repeat(32, 1)) @ (b * sfb.repeat(32, 0))
    np.testing.assert_array_equal(
        gemm(tcsim, MXFP8, "sm_120a", a=a, b=b, sfa=sfa, sfb=sfb), expected
    )


def test_a_scale_that_is_no_power_of_two_is_a_warning(tcsim):
    ones = np.ones((1, 32))
    output = compute(tcsim, "dot", MXFP8, "sm_120a", a=ones, b=ones, sfa=[[1.5]], sfb=[[1.0]])
    assert "warning" in output
    assert "power of two" in output


def test_dot_prints_bits_and_values(tcsim):
    assert compute(tcsim, "dot", F16, "sm_80", a=[[1.5, 2]], b=[[2.0, 4]]) == "0x41300000  11\n"


@pytest.mark.parametrize(
    ("instruction", "arrays", "words"),
    [
        (
            F16,
            {"a": np.ones((2, 3)), "b": np.ones((4, 2))},
            "b has shape [4, 2], but must have [3, 2]",
        ),
        (F16, {"a": np.uint32([[1 << 16]]), "b": [[1.0]]}, "raw bits"),
        (
            "mma.sp.m16n8k16.f32.f16.f16.f32",
            {"a": np.ones((1, 4)), "b": np.ones((4, 1))},
            "not sparse",
        ),
        ("wgmma.m64n8k16.f32.f16.f16", {"a": [[1.0]], "b": [[1.0]]}, "needs sm_90a"),
    ],
)
def test_bad_operands(tcsim, instruction, arrays, words):
    assert words in compute(tcsim, "gemm", instruction, "sm_80", "--out=d.npy", status=2, **arrays)
    assert not (tcsim.folder / "d.npy").exists()


def test_explain_shows_each_chips_result(tcsim):
    np.save(tcsim.folder / "a", np.float16([[1] + [2**-12] * 4]))
    np.save(tcsim.folder / "b", np.float16([[1] + [2**-13] * 4]))
    text = tcsim(
        "dot", "mma.m16n8k16.f32.f16.f16.f32", "--arch=sm_80", "--a=a.npy", "--b=b.npy", "--explain"
    )
    results = {
        arch: line for line in text.splitlines() for arch in ("sm_86", "sm_90a") if arch in line
    }
    assert "0x3f800000" in results["sm_86"]
    assert "0x3f800001" in results["sm_90a"]


@pytest.mark.parametrize(
    ("instruction", "arch", "dtype"),
    [
        ("mma.m16n8k16.f32.bf16.bf16.f32", "sm_80", ml_dtypes.bfloat16),
        (F16, "sm_80", ml_dtypes.bfloat16),
        ("mma.m16n8k32.f32.e4m3.e4m3.f32", "sm_89", ml_dtypes.float8_e4m3fn),
        ("mma.m16n8k32.f32.e4m3.e4m3.f32", "sm_89", ml_dtypes.float8_e5m2),
        ("mma.m16n8k32.kind::f8f6f4.f32.e2m1.e2m1.f32", "sm_120a", ml_dtypes.float4_e2m1fn),
        ("mma.m16n8k64.s32.s4.s4.s32", "sm_80", ml_dtypes.int4),
    ],
)
def test_files_saved_from_ml_dtypes_hold_values(tcsim, instruction, arch, dtype):
    a, b = np.random.default_rng(1).integers(-4, 5, (2, 16, 16))
    arrays = {"a": a.astype(dtype), "b": b.astype(dtype)}
    np.testing.assert_array_equal(gemm(tcsim, instruction, arch, **arrays), a @ b)
    compute(tcsim, "dot", instruction, arch, "--out=d.npy", **arrays)
    np.testing.assert_array_equal(np.load(tcsim.folder / "d.npy"), (a * b).sum(axis=1))


@pytest.mark.parametrize("instruction", [F16, "mma.m16n8k32.f32.e5m2.e5m2.f32"])
def test_opaque_bytes_of_another_format_are_not_guessed_at(tcsim, instruction):
    a = np.ones((4, 4), ml_dtypes.float8_e4m3fn)
    assert "does not say" in compute(tcsim, "dot", instruction, "sm_89", a=a, b=a, status=2)
