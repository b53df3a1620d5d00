"""What tcsim run prints and writes."""

import os
import pty
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.conftest import BINARY
from tests.support import ptx
from tests.support.launch import ROOT, Launch

QUADPAIRS = ROOT / "traces/kernels/quadpairs_2x2"


def test_out_has_every_buffer_in_its_own_type(tcsim):
    tcsim("run", QUADPAIRS / "launch.json", "--out", "new/folder")
    for name, source in (("a", "a"), ("d", "d.expect")):
        written = np.load(tcsim.folder / f"new/folder/{name}.npy")
        np.testing.assert_array_equal(written, np.load(QUADPAIRS / f"{source}.npy"), strict=True)


def test_several_launches_get_a_folder_each(tcsim):
    tcsim("run", QUADPAIRS, ROOT / "traces/quirks/nan_fill", "--out", "out")
    assert (tcsim.folder / "out/kernels/quadpairs_2x2/d.npy").exists()
    assert (tcsim.folder / "out/quirks/nan_fill/tile.npy").exists()


def test_a_mismatch_shows_bits_and_values(tcsim):
    code = ptx.kernel("@%first st.global.f32 [%d+12], 1.5;", "d")
    zeros = np.zeros((2, 2), np.float32)
    output = tcsim.run(Launch(code, {"d": zeros}, expect={"d": zeros}), status=1)
    assert "d[1, 1]: expected 0x00000000 (0), got 0x3fc00000 (1.5)" in output


def test_arch_chooses_the_arithmetic_and_the_report_says_on_what_evidence(tcsim):
    (own,) = tcsim.report("run", QUADPAIRS)["evidence"]
    assert own["level"] == "silicon"
    turing = tcsim.report("run", QUADPAIRS, "--arch", "sm_75", status=1)
    assert turing["evidence"][0]["level"] == "inferred"
    assert turing["mismatches"][0]["buffer"] == "d"


def test_junit_keeps_any_name_as_text(tcsim):
    hostile = 'a<b>&"c\x01'
    shutil.copytree(QUADPAIRS, tcsim.folder / "all" / hostile)
    Launch(ptx.kernel("trap;")).save(tcsim.folder / "all/failing")
    Launch(ptx.kernel("suq.width.b32 %r0, [%rd0];")).save(tcsim.folder / "all/unsupported")
    report = tcsim.report("run", "all", "--junit", "junit.xml", status=1)
    assert [case["status"] for case in report["cases"]] == ["passed", "failed", "unsupported"]
    assert report["findings"][0]["case"] == "all/failing"
    cases = ElementTree.parse(tcsim.folder / "junit.xml").findall(".//testcase")
    assert cases[0].get("name") == 'all/a<b>&"c\\u0001'
    assert [[child.tag for child in case] for case in cases] == [[], ["failure"], ["skipped"]]


def test_shards_share_the_work_exactly(tcsim):
    def names(*flags):
        return [
            case["name"] for case in tcsim.report("run", ROOT / "traces/quirks", *flags)["cases"]
        ]

    assert sorted(name for i in (1, 2, 3, 4) for name in names(f"--shard={i}/4")) == names()


@pytest.mark.parametrize(
    "flag", ["--shard=0/2", "--shard=3/2", "--threads=-1", "--seed=x", "--arch=sm_99", "--bogus"]
)
def test_bad_flags(tcsim, flag):
    assert flag[2:].partition("=")[0] in tcsim("run", QUADPAIRS, flag, status=2)


def test_a_long_run_shows_progress_on_a_terminal(tmp_path):
    loop = "again: add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 1000; @%p0 bra again;"
    folder = Launch(ptx.kernel(loop), grid=(2**31 - 1, 1, 1)).save(tmp_path)
    ours, theirs = pty.openpty()
    with subprocess.Popen([BINARY, "run", folder], stderr=theirs) as process:
        os.close(theirs)
        try:
            assert b"% done" in os.read(ours, 100)
        finally:
            process.kill()
            os.close(ours)
