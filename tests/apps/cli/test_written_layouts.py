"""Layouts as CuTe, CUTLASS and Triton write them."""

import json

import pytest

MMA = "#ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [%s], instrShape = [16, 8]}>"
ONE_WARP = MMA % "1, 1"
HOPPER = "#ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, %d], instrShape = [16, 32, 16]}>"
BLOCKED = (
    "#ttg.blocked<{sizePerThread = %s, threadsPerWarp = [4, 8], warpsPerCTA = [2, 2], order = %s}>"
)
SHARED = "#ttg.nvmma_shared<{swizzlingByteWidth = %d, transposed = %s, elementBitWidth = 16}>"


def dot_op(index, width, parent):
    return f"#ttg.dot_op<{{opIdx = {index}, parent = {parent}, kWidth = {width}}}>"


def test_a_swizzle_is_on_elements_or_on_bytes_as_cute_prints_it(tcsim):
    assert "address 0x90" in tcsim("layout", "Sw<3,3,3> o _0 o (_8,_64):(_64,_1)", "--element=1,0")
    on_bytes = "Sw<3,4,3> o smem_ptr[32b](unset) o (_8,_32):(_32,_1)"
    assert "address 0x120" in tcsim("layout", on_bytes, "--element=2,0")


@pytest.mark.parametrize(
    ("left", "right", "flags"),
    [
        ("GMMA::Layout_K_SW128_Atom<half_t>", "Sw<3,3,3> o (8,64):(64,1)", []),
        ("UMMA::Layout_MN_SW32_Atom<float>", "Sw<1,4,3> o smem_ptr[32b](unset) o (8,8):(1,8)", []),
        ("Layout_MN_SW128_32B_Atom", "Sw<2,3,2> o (32,4):(1,32)", ["--type=tfloat32_t"]),
        ("Layout_K_INTER_Atom<cutlass::bfloat16_t>", "((8,2),(8,2)):((8,64),(1,128))", []),
        (SHARED % (128, "false"), "Layout_K_SW128_Atom<half_t>", ["--shape=64x128"]),
        (SHARED % (64, "true"), "Sw<2,3,3> o ((32,2),16):((1,512),32)", []),
        (
            "#ttg.swizzled_shared<{vec = 8, perPhase = 2, maxPhase = 4, order = [1, 0]}>",
            "Sw<2,3,3> o (16,32):(32,1)",
            ["--shape=16x32"],
        ),
        ("wgmma.m64n32k16.f32.f16.f16", HOPPER % 1, ["--arch=sm_90a", "--operand=d"]),
        ("mma.m16n8k16.f32.f16.f16.f32", dot_op(0, 2, ONE_WARP), ["--arch=sm_80", "--operand=a"]),
        (
            "mma.m16n8k32.s32.s8.s8.s32",
            f"#mma = {ONE_WARP}\ntensor<32x8xi8, {dot_op(1, 4, '#mma')}>",
            ["--arch=sm_80", "--operand=b"],
        ),
    ],
)
def test_two_spellings_of_one_layout_agree(tcsim, left, right, flags):
    assert "They agree" in tcsim("layout", left, "--against", right, *flags)


def test_two_layouts_show_where_they_disagree(tcsim):
    command = ("layout", "Layout_K_SW64_Atom<half_t>", "--against", "(8,32):(32,1)")
    assert "[2,0]: address 0x90, bit 0 on the left; address 0x80" in tcsim(*command, status=1)
    cells = json.loads(tcsim(*command, "--format=json", status=1))["differences"]
    assert cells == [[row, col] for row in range(2, 8) for col in range(32)]


def test_encodings_are_triton_s_linear_layouts(tcsim):
    pytest.importorskip("triton")
    from triton._C.libtriton import gluon_ir, ir
    from triton.experimental.gluon import language as gl

    context = ir.context()
    ir.load_dialects(context)
    builder = gluon_ir.GluonOpBuilder(context)
    ampere = gl.NVMMADistributedLayout([2, 0], [2, 4], [16, 8])
    hopper = gl.NVMMADistributedLayout([3, 0], [4, 2], [16, 32, 16])
    for text, layout in (
        (BLOCKED % ([1, 4], [1, 0]), gl.BlockedLayout([1, 4], [4, 8], [2, 2], [1, 0])),
        (BLOCKED % ([2, 8], [0, 1]), gl.BlockedLayout([2, 8], [4, 8], [2, 2], [0, 1])),
        (MMA % "2, 4", ampere),
        (HOPPER % 2, hopper),
        (dot_op(0, 2, MMA % "2, 4"), gl.DotOperandLayout(0, ampere, 2)),
        (dot_op(1, 4, MMA % "2, 4"), gl.DotOperandLayout(1, ampere, 4)),
        (dot_op(0, 2, HOPPER % 2), gl.DotOperandLayout(0, hopper, 2)),
    ):
        for shape in ([16, 8], [32, 32], [128, 256]):
            bases = builder.to_linear_layout(layout._to_ir(builder), shape)
            linear = f"#ttg.linear<{{register = {bases.reg_bases}, lane = {bases.lane_bases}, warp = {bases.warp_bases}, block = []}}>"
            tensor = f"tensor<{shape[0]}x{shape[1]}xf16, {text}>"
            assert "They agree" in tcsim("layout", tensor, "--against", linear)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["(8,64):(64"], 2, "belongs at the end"),
        (["Sw<3,4,3> o smem_ptr o (8,64)"], 2, "is not like"),
        (["Layout_K_SW96_Atom<half_t>"], 2, "is no atom"),
        (["Layout_K_SW128_Atom<quaternion>"], 2, "no type of element"),
        (["Layout_K_SW128_Atom<half_t>", "--shape=8x32"], 2, "no multiple of the atom"),
        (["Layout_K_SW128_Atom<half_t>", "--shape=65536x65536"], 2, "larger than"),
        (["tensor<64x64xf16, #blocked>"], 2, "#blocked is not defined"),
        ([f"tensor<48x64xf16, {ONE_WARP}>"], 2, "powers of two"),
        (["#ttg.blocked<{sizePerThread = [1, 4]"], 2, "closing"),
        (["#ttg.blocked<{order = [1, 0]}>"], 2, "lacks its sizePerThread"),
        ([BLOCKED % ([4194304, 4194304], [1, 0])], 2, "larger than"),
        (["#ttg.amd_mfma<{version = 3}>"], 3, "amd_mfma is not read"),
        (["(16,8)", "--against", ONE_WARP], 2, "one layout is in shared memory"),
        (["mma.m16n8k16.f32.f16.f16.f32"], 2, "--arch is required"),
    ],
)
def test_a_bad_layout_is_refused_with_its_cause(tcsim, arguments, status, cause):
    assert cause in tcsim("layout", *arguments, status=status)
