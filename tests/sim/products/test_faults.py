"""Wrong layouts are named, with their lines and their fixes, and with no reference output."""

import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from tests.conftest import BINARY
from tests.kernels import blackwell
from tests.sim.products.launches import triton_launch
from tests.support import compilers, layout_mutants, ptx
from tests.support.launch import ROOT, Launch, integers, pointers

SOURCE = "tests/sim/products/faults.cu"
TRACES = ROOT / "traces/kernels"


def launch(kernel, fault):
    m, n, k = (16, 8, 16) if kernel == "fragments" else (64, 128, 128)
    a, b = blackwell.small(1, m, k), blackwell.small(2, n, k)
    return Launch(
        compilers.nvcc(SOURCE, "sm_90a", "-lineinfo"),
        {
            "a": np.float16(a),
            "b": np.float16(b if kernel == "fragments" else b.T.copy()),
            "d": np.zeros((m, n), "f4"),
        },
        pointers("a", "b", "d") + integers(fault),
        block=(2 * m, 1, 1),
        expect={"d": np.float32(a @ b.T)},
        more={"kernel": kernel, "shared_bytes": 51 << 10},
    )


@pytest.mark.parametrize("kernel", ["fragments", "panels"])
def test_a_right_kernel_has_no_warning(tcsim, kernel):
    assert tcsim.report("run", launch(kernel, 0).save(tcsim.folder / "right"))["findings"] == []


LDMATRIX_RULE = "m = lane % 16 and k = 8 * (lane / 16)"


@pytest.mark.parametrize(
    ("kernel", "fault", "opcodes", "symptom", "fix"),
    [
        ("fragments", 1, ["ldmatrix", "st.shared"], "A[0,8] reads A[8,0]", LDMATRIX_RULE),
        ("fragments", 2, ["ldmatrix", "st.shared"], "A[0,8] reads A[8,0]", LDMATRIX_RULE),
        ("fragments", 3, ["ldmatrix", "st.shared"], "A[8,0] reads A[0,0]", "256 bytes"),
        (
            "fragments",
            4,
            ["ld.shared", "st.shared"],
            "B[2,0] reads B[4,0]",
            "n = lane / 4 and k = 2 * (lane % 4)",
        ),
        ("fragments", 5, ["st.global"], "D[1,0] is stored at D[2,0]", "m = lane / 4 and n = 2 * "),
        ("fragments", 6, ["st.global"], "D[8,0] is stored at D[4,0]", "+128 bytes"),
        (
            "panels",
            1,
            ["wgmma", "cp.async"],
            "A[0,64] reads A[1,0]",
            "start = 0x2400 in place of 0x480",
        ),
        ("panels", 2, ["wgmma", "cp.async"], "B[0,64] reads B[1,0]", "(+16256 bytes)"),
        (
            "panels",
            3,
            ["wgmma", "cp.async"],
            "A[1,0] reads A[1,8]",
            "written with the 128-byte swizzle",
        ),
        ("panels", 4, ["wgmma", "cp.async"], "A[0,0] reads A[0,16]", "base offset = 2"),
    ],
)
def test_a_fault_is_named_with_its_fix(tcsim, kernel, fault, opcodes, symptom, fix):
    report = tcsim.report("run", launch(kernel, fault).save(tcsim.folder / "wrong"), status=1)
    (finding,) = [finding for finding in report["findings"] if finding["kind"] == "layout"]
    for site, opcode in zip(finding["sites"], opcodes, strict=False):
        assert site["instruction"].startswith(opcode)
        assert site["source"].startswith("faults.cu:")
    assert finding["message"].endswith(symptom)
    assert finding["rule"] == ("layout/output" if "is stored at" in symptom else "layout/operand")
    assert fix in finding["help"]
    assert "every element pairs up" in finding["help"]


def test_a_warning_needs_no_reference_and_leaves_the_run_as_it_was(tcsim):
    wrong = launch("panels", 3)
    wrong.expect = {}
    assert "help: with the tile written with" in tcsim.run(wrong, "--out=checked")
    assert "layout" not in tcsim.run(wrong, "--no-check", "--out=unchecked")
    outputs = [np.load(tcsim.folder / name / "d.npy") for name in ("checked", "unchecked")]
    np.testing.assert_array_equal(*outputs)


def judge_mutants(folder, scratch, step=1):
    verdicts = Counter()
    for mutant in [*layout_mutants.mutants(folder)][::step]:
        verdict, warnings = layout_mutants.verdict(BINARY, folder, mutant, scratch)
        assert verdict != "same" or not warnings, mutant.change
        verdicts[verdict] += 1
    return verdicts


def require_most_are_fixed(verdicts):
    wrong = verdicts["fixed"] + verdicts["named"] + verdicts["missed"]
    assert wrong >= 20
    assert verdicts["missed"] <= 0.05 * wrong, verdicts
    assert verdicts["fixed"] >= 0.8 * wrong, verdicts


MUTATED = [
    "triton_sm80_fp16",
    "triton_sm90_gemm_fp16",
    "triton_sm90_gemm_by_descriptors_fp16",
    "pipelined",
    "specialised_fp16",
]


@pytest.mark.release
def test_some_layout_mutants_are_named(tmp_path):
    verdicts = (judge_mutants(TRACES / name, tmp_path / "mutant", 5) for name in MUTATED[:3])
    require_most_are_fixed(sum(verdicts, Counter()))


@pytest.mark.slow
def test_layout_mutants_are_named(tmp_path):
    folders = [TRACES / name for name in MUTATED]
    for name in ("single", "pair_nvfp4", "triton_mxfp8"):
        folders.append(blackwell.LAUNCHES[name]().save(tmp_path / name))
    verdicts = sum((judge_mutants(folder, tmp_path / "mutant") for folder in folders), Counter())
    print(dict(verdicts))
    require_most_are_fixed(verdicts)


def fused_launch(kernel, capability):
    launch = triton_launch(kernel, capability)
    x, w = (np.float32(launch.buffers[name]).reshape(128, 128) for name in "xw")
    gate, up = np.hsplit(x[:64] @ w, 2)
    d = np.maximum(gate, 0) * up if kernel == "gated" else gate.max(axis=1)
    launch.expect = {"d": np.pad(d.ravel(), (0, 128 * 128 - d.size))}
    return launch


@pytest.mark.parametrize(
    ("kernel", "capability", "change"),
    [
        ("gated", 90, "wgmma.mma_async.sync.ali, one: A: half the SBO"),
        ("gated", 90, "wgmma.mma_async.sync.ali, one: B: twice the SBO"),
        ("gated", 90, "wgmma.mma_async.sync.ali, all: transpose flag -2"),
        ("specialised_fp16", None, "wgmma.mma_async.sync.ali, all: transpose flag -2"),
        ("row_maxima", 80, "cp.async.cg.shared.globa, all: lane ^ 1"),
        ("row_maxima", 100, "tcgen05.mma.cta_group::1, all: B: no swizzle"),
        ("triton_sm80_chained", None, "st.shared.v4.b32, all: lane ^ 1"),
        ("attention_sm80_fp16", None, "ldmatrix.sync.aligned.m8, one: lane ^ 8"),
        ("attention_sm90_fp16", None, "wgmma.mma_async.sync.ali, all: B: twice the SBO"),
    ],
)
def test_a_fault_in_a_product_that_is_not_stored_gets_its_fix(tmp_path, kernel, capability, change):
    folder = TRACES / kernel
    if capability:
        folder = fused_launch(kernel, capability).save(tmp_path / "right")
    mutant = next(each for each in layout_mutants.mutants(folder) if each.change == change)
    assert layout_mutants.verdict(BINARY, folder, mutant, tmp_path / "mutant")[0] == "fixed"


def test_an_epilogue_that_stores_a_tile_s_zeros_in_place_of_results_is_named(tmp_path):
    folder = TRACES / "triton_sm80_i8"
    change = "st.shared.v4.b32, all: lane % 16"
    mutant = next(each for each in layout_mutants.mutants(folder) if each.change == change)
    assert layout_mutants.verdict(BINARY, folder, mutant, tmp_path / "mutant")[0] != "missed"


@pytest.mark.slow
def test_layout_mutants_of_fused_kernels_are_named(tcsim):
    folders = [TRACES / f"triton_sm{capability}_chained" for capability in (80, 90)]
    for capability in (80, 90, 100):
        folders.append(fused_launch("gated", capability).save(tcsim.folder / str(capability)))
    tcsim("run", *folders)
    verdicts = sum((judge_mutants(each, tcsim.folder / "mutant") for each in folders), Counter())
    print(dict(verdicts))
    require_most_are_fixed(verdicts)


@pytest.mark.slow
def test_the_shared_programs_get_their_verdicts(shared):
    command = [sys.executable, shared / "verdicts/judge", shared / "verdicts/layout"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout


def fragments_from_global(a_order, b_order, d_order, epilogue=""):
    """One m16n8k16, whose fragments go straight from and to rows of 16 or of 8 elements."""

    def accesses(form, order, offsets):
        return "".join(form.format(i, offsets[j]) + "\n" for i, j in enumerate(order))

    code = f"""div.u32 %r20, %t, 4; rem.u32 %r21, %t, 4; mad.lo.u32 %r22, %r20, 8, %r21;
        mad.wide.u32 %rd0, %r22, 4, %a; mad.wide.u32 %rd1, %r22, 4, %b; mad.wide.u32 %rd2, %t, 8, %d;
        {accesses("ld.global.b32 %r{}, [%rd0+{}];", a_order, [0, 256, 16, 272])}
        {accesses("ld.global.b32 %r1{}, [%rd1+{}];", b_order, [0, 16])}
        mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {ptx.registers(30, 4)},
            {ptx.registers(0, 4)}, {ptx.registers(10, 2)}, {{0., 0., 0., 0.}};
        {accesses("st.global.b32 [%rd2+{1}], %r3{0};", d_order, [0, 4, 256, 260])} {epilogue}"""
    shapes = {"a": ((16, 16), "f2"), "b": ((8, 16), "f2"), "d": ((17, 8), "f4")}
    return Launch(ptx.kernel(code, *shapes), {name: np.zeros(*how) for name, how in shapes.items()})


@pytest.mark.parametrize(
    ("a", "b", "d", "opcode"),
    [
        ((0, 1, 2, 3), (0, 1), (0, 1, 2, 3), None),
        ((2, 3, 0, 1), (1, 0), (0, 1, 2, 3), None),  # The same order of k on both sides.
        ((0, 2, 1, 3), (0, 1), (0, 1, 2, 3), "ld.global"),
        ((0, 1, 2, 3), (1, 0), (0, 1, 2, 3), "ld.global"),
        ((0, 1, 2, 3), (0, 1), (0, 2, 1, 3), "st.global"),
    ],
)
def test_a_fragment_s_registers_in_the_wrong_order(tcsim, a, b, d, opcode):
    launch = fragments_from_global(a, b, d).save(tcsim.folder / "launch")
    findings = tcsim.report("run", launch)["findings"]
    assert [each["kind"] for each in findings] == (["layout"] if opcode else [])
    for finding in findings:
        assert any(site["instruction"].startswith(opcode) for site in finding["sites"])
        assert "every element pairs up" in finding["help"]


@pytest.mark.parametrize("flag", ["", "red.release.gpu.global.add.u32 [%d+512], 1;"])
def test_results_in_the_order_of_the_lanes_may_be_partial_sums(tcsim, flag):
    stores = "st.global.v2.b32 [%rd2], {%r32, %r33}; st.global.v2.b32 [%rd2+256], {%r30, %r31};"
    launch = fragments_from_global(range(4), range(2), [], stores + flag)
    findings = tcsim.report("run", launch.save(tcsim.folder / "launch"))["findings"]
    assert [each["kind"] for each in findings] == ([] if flag else ["layout"])


def test_results_that_a_store_packs_into_6_bits_get_no_warning(tcsim):
    code = f"""div.u32 %r20, %t, 4; rem.u32 %r21, %t, 4; mad.lo.u32 %r22, %r20, 8, %r21;
        mad.wide.u32 %rd0, %r22, 4, %a; mad.wide.u32 %rd1, %r22, 4, %b; mad.lo.u32 %r23, %t, 2, %s;
        {" ".join(f"ld.global.b32 %r{i}, [%rd0+{at}];" for i, at in enumerate([0, 256, 16, 272]))}
        ld.global.b32 %r10, [%rd1]; ld.global.b32 %r11, [%rd1+16];
        mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {ptx.registers(30, 4)},
            {ptx.registers(0, 4)}, {ptx.registers(10, 2)}, {{0., 0., 0., 0.}};
        cvt.rn.satfinite.e2m3x2.f32 %h0, %r31, %r30; st.shared.b16 [%r23], %h0;
        cvt.rn.satfinite.e2m3x2.f32 %h0, %r33, %r32; st.shared.b16 [%r23+64], %h0;
        fence.proxy.async; bar.sync 0;
        @%first cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%map, {{0}}], [%s];
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"""
    packed = {"buffer": "d", "dtype": "16u6_align16b", "dims": [128], "box": [128]}
    launch = Launch(
        ptx.kernel(code, "a", "b", "map", target="sm_120a"),
        {"a": np.zeros((16, 16), "f2"), "b": np.zeros((8, 16), "f2"), "d": np.zeros(96, "u1")},
        [*pointers("a", "b"), {"tensormap": packed}],
        more={"shared_bytes": 128},
    ).save(tcsim.folder / "launch")
    assert tcsim.report("run", launch)["findings"] == []
    assert "k < 16 of a[m,k] * b[n,k]" in tcsim("explain", launch)


def test_scales_of_data_that_is_stored_in_fragments_get_no_warning(tcsim):
    tcsim("fuzz", "--list=sm_120a", "--only=mma*scale_vec::4X*", "--outputs=1", "--save=probes")
    assert tcsim.report("run", "probes")["findings"] == []
