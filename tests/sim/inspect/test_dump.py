"""--dump decodes each kind of matrix instruction, under `run` and `exec`."""

import ml_dtypes
import numpy as np
import pytest

from tests.apps.cuda import programs
from tests.kernels import blackwell
from tests.support import ptx
from tests.support.debugger import first_line_in, line_in
from tests.support.launch import ROOT, Launch

TRACES = ROOT / "traces/kernels"


def dump(tcsim, folder, opcode, *flags, line=None):
    line = line or first_line_in(folder / "kernel.ptx", opcode)
    text = tcsim("run", folder, f"--dump={line}", "--out=out", *flags)
    return text, {path.stem: np.load(path) for path in (tcsim.folder / "out/dump").iterdir()}


def test_an_mma_has_its_operands_and_its_result(tcsim):
    _, saved = dump(tcsim, TRACES / "pipelined", "mma.sync", "--warp=0", "--visit=2")
    np.testing.assert_array_equal(saved["A"], np.load(TRACES / "pipelined/a.npy")[:16, 64:80])
    np.testing.assert_allclose(saved["D"], saved["A"] @ saved["B"] + saved["C"], 1e-5, 1e-5)


def test_an_ldmatrix_has_the_format_of_the_mma_that_it_feeds(tcsim):
    text, saved = dump(tcsim, TRACES / "pipelined", "ldmatrix", "--warp=0")
    assert "tile: f16[32,8]" in text
    a = np.load(TRACES / "pipelined/a.npy")
    np.testing.assert_array_equal(saved["tile"], np.vstack([a[:16, :8], a[:16, 8:16]]))


def test_each_quadpair_has_its_own_product(tcsim):
    _, saved = dump(tcsim, TRACES / "quadpairs_2x2", "mma.sync")
    for q in ("", "1", "2", "3"):
        product = saved[f"A{q}"] @ saved[f"B{q}"] + saved[f"C{q}"]
        np.testing.assert_allclose(saved[f"D{q}"], product, 1e-5, 1e-5)
    assert len({saved[f"D{q}"].tobytes() for q in ("", "1", "2", "3")}) == 4


@pytest.mark.parametrize(("opcode", "buffer"), [("wmma.load.a", "a"), ("wmma.store", "d.expect")])
def test_a_wmma_move_has_its_tile(tcsim, opcode, buffer):
    _, saved = dump(tcsim, TRACES / "wmma_gemm", opcode)
    whole = np.load(TRACES / f"wmma_gemm/{buffer}.npy")
    whole = whole if buffer == "a" else whole.view("f4").reshape(-1, 48)
    np.testing.assert_array_equal(saved["tile"], whole[:16, :16])


def test_an_stmatrix_has_the_format_of_its_conversion(tcsim):
    code = """.reg .f32 %f<2>; shl.b32 %r0, %t, 1; cvt.rn.f32.u32 %f0, %r0; add.f32 %f1, %f0, 1.0;
    cvt.rn.bf16x2.f32 %r1, %f1, %f0; mad.lo.u32 %r2, %t, 16, %s;
    stmatrix.sync.aligned.m8n8.x1.trans.shared.b16 [%r2], {%r1};
    movmatrix.sync.aligned.m8n8.trans.b16 %r3, %r1;"""
    folder = Launch(ptx.kernel(code), more={"shared_bytes": 512}).save(tcsim.folder / "store")
    text, saved = dump(tcsim, folder, "stmatrix")
    assert "tile: bf16[8,8]" in text
    np.testing.assert_array_equal(saved["tile"], np.arange(64).reshape(8, 8).T)
    _, saved = dump(tcsim, folder, "movmatrix")
    np.testing.assert_array_equal(
        saved["tile"].view(ml_dtypes.bfloat16), np.arange(64).reshape(8, 8)
    )


def test_a_tcgen05_cp_has_the_scales_that_the_mma_reads(tcsim):
    launch = blackwell.tensor_core_gemm("pair_nvfp4", (256, 256, 256))
    folder = launch.save(tcsim.folder / "gemm")
    start = launch.ptx.index(".entry pair_nvfp4")
    copy, mma = (
        launch.ptx.count("\n", 0, launch.ptx.index(opcode, start)) + 1
        for opcode in ("tcgen05.cp", "tcgen05.mma")
    )
    scales = blackwell.powers_of_two(3, 256, 16)[:, :4]
    text, saved = dump(tcsim, folder, "", line=copy)
    assert "tile: ue4m3[128,16]" in text
    block = scales[:128].reshape(4, 32, 4).transpose(1, 0, 2).reshape(32, 16)
    np.testing.assert_array_equal(saved["tile"], np.tile(block, (4, 1)))
    _, saved = dump(tcsim, folder, "", line=mma)
    np.testing.assert_array_equal(saved["SFA"], scales)
    product = blackwell.scaled_product(saved["A"], saved["SFA"], saved["B"].T, saved["SFB"].T)
    np.testing.assert_array_equal(saved["D"], product)


def test_a_point_that_is_not_reached_is_refused(tcsim):
    line = first_line_in(TRACES / "pipelined/kernel.ptx", "mma.sync")
    for flags, cause in [
        ([f"--dump={line}", "--visit=99"], f"does not reach ptx {line} 99 times"),
        (["--dump=a.cu:1"], "no instruction at 'a.cu:1'"),
        (["--dump=here"], "'here' is not a line"),
    ]:
        assert cause in tcsim("run", TRACES / "pipelined", *flags, status=2)


@pytest.mark.release
def test_exec_dumps_a_source_line(tcsim):
    source = ROOT / "examples/tutorial/pipeline.cu"
    program = programs.build(
        source, tcsim.folder / "pipeline", programs.ptx_only("sm_90a"), "-lineinfo"
    )
    point = f"--dump=pipeline.cu:{line_in(source, 'START_WGMMA')}"
    text = programs.execute(tcsim, point, "--visit=8", "--out=out", "--", program, status=1)
    assert "0 of 1024 elements are wrong" in text
    assert text.count("A: f16[16,16]") == 1
    a, b, c, d = (np.load(tcsim.folder / f"out/dump/{name}.npy") for name in "ABCD")
    assert c.any()
    np.testing.assert_array_equal(d, a @ b + c)
    text = programs.execute(tcsim, point, "--only=other", "--", program, status=1)
    assert "nothing was dumped" in text
