"""tile --copy, on pairs of atoms that CUTLASS's own kernels use, and on their nearest misfits."""

import pytest

F16 = "SM80_16x8x16_F32F16F16F32_TN"
TF32 = "mma.m16n8k8.f32.tf32.tf32.f32"
INT8 = "mma.m16n8k32.s32.s8.s8.s32"
WGMMA = "wgmma.m64n64k16.f32.f16.f16"
BLOCK = ["--block", "64x64x64"]
MN_MAJOR = [*BLOCK, "--major", "mn"]


def tcgen05(rows):
    return f"tcgen05.mma.cta_group::1.kind::f16.m{rows}n64k16.f32.f16.f16"


@pytest.mark.parametrize(
    ("instruction", "copy", "flags", "misfit"),
    [
        (F16, "SM75_U32x4_LDSM_N", BLOCK, None),
        (F16, "SM75_U16x8_LDSM_T", MN_MAJOR, None),
        (F16, "SM75_U16x8_LDSM_T", BLOCK, "would be in one row of 16 bytes"),
        (F16, "SM75_U32x4_LDSM_N", ["--operand", "b"], "128 bits for each thread, which holds 64"),
        (TF32, "SM75_U32x4_LDSM_N", BLOCK, None),
        (TF32, "SM75_U16x8_LDSM_T", MN_MAJOR, "would be in one row of 16 bytes"),
        (INT8, "SM100_U8x16_LDSM_T", MN_MAJOR, None),
        (INT8, "SM75_U16x8_LDSM_T", MN_MAJOR, "would be in one row of 16 bytes"),
        (WGMMA, "SM90_U32x4_STSM_N", [], None),
        (WGMMA, "SM90_U16x8_STSM_T", ["--major", "mn"], None),
        (WGMMA, "SM90_U32x4_STSM_N", ["--major", "mn"], "would be in one row of 16 bytes"),
        (F16, "SM100_TMEM_LOAD_16dp256b1x", [], None),
        (F16, "SM100_TMEM_LOAD_32dp32b4x", [], "C[0,2] in lane 0, and the tiling has it in lane 1"),
        (tcgen05(128), "SM100_TMEM_LOAD_32dp32b32x", [], None),
        (tcgen05(64), "SM100_TMEM_LOAD_16dp32b32x", [], None),
        (tcgen05(64), "SM100_TMEM_LOAD_32dp32b32x", [], "only 16 of each warp's 32 TMEM lanes"),
        (tcgen05(128), "SM100_TMEM_LOAD_32dp32b4x_16b", [], "only the low half of each cell"),
        ("SM100_TMEM_LOAD_16dp256b4x", "SM90_U32x4_STSM_N", [], None),
        ("SM100_TMEM_LOAD_32dp32b8x", "SM90_U32x4_STSM_N", [], "would be in one row of 16 bytes"),
    ],
)
def test_a_copy_fits_or_says_why_not(tcsim, instruction, copy, flags, misfit):
    arch = "sm_90a" if instruction == WGMMA else "sm_100a"
    command = ["tile", instruction, "--arch", arch, "--copy", copy, "--strict", *flags]
    assert (misfit or " fits ") in tcsim(*command, status=1 if misfit else 0)


@pytest.mark.parametrize("copy", [F16, "SM75_U32x3_LDSM_N", "SM100_TMEM_LOAD_", "SM_a_LDSM_"])
def test_anything_else_is_refused(tcsim, copy):
    assert "tcsim: " in tcsim("tile", F16, "--arch", "sm_100a", "--copy", copy, status=2)
