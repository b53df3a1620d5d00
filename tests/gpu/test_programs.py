"""`diff -- PROGRAM` and `record -- PROGRAM`, on a fake driver and CUPTI that misbehave on demand."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.conftest import BINARY
from tests.support import ptx

pytestmark = pytest.mark.release

PROGRAM = ["--", sys.executable, Path(__file__).with_name("driver_program.py")]
TRIPLE = """mad.wide.u32 %rd0, %t, 4, %d; setp.lt.u32 %p0, %t, 4; @%p0 ld.global.f32 %r0, [%rd0];
    mul.f32 %r0, %r0, 3.0; @%p0 st.global.f32 [%rd0], %r0;"""
RACE = ".shared .b32 cell; @%first st.shared.b32 [cell], 1; ld.shared.b32 %r1, [cell]; @%first st.global.b32 [%d+4], %r1;"


@pytest.fixture(autouse=True)
def fake_driver(tcsim):
    tcsim.environment = {"LD_LIBRARY_PATH": str(BINARY.parents[1] / "fake_cuda")}


def program(tcsim, *behaviours):
    """The command-line arguments for a program that makes one launch with each behaviour."""
    files = [tcsim.folder / f"{number}.ptx" for number in range(len(behaviours))]
    for file, behaviour in zip(files, behaviours, strict=True):
        file.write_text(ptx.kernel(f"{TRIPLE}\n{behaviour}", "d", target="sm_80"))
    return ["--report=report.json", *PROGRAM, *files]


def report(tcsim):
    return json.loads((tcsim.folder / "report.json").read_text())


def test_a_program_that_agrees_passes_and_leaves_no_trace(tcsim):
    assert "2 launches on Fake card: 2 same" in tcsim("diff", *program(tcsim, "", ""))
    assert report(tcsim)["ok"]
    assert not (tcsim.folder / "tcsim-traces").exists()


def test_each_launch_gets_its_verdict(tcsim):
    tcsim("diff", *program(tcsim, "", "// differ", "// fuse", "// fault"), status=1)
    verdicts = [case["verdict"] for case in report(tcsim)["cases"]]
    assert verdicts == ["same", "different", "fusion", "gpu-failed"]


def test_a_mismatch_is_saved_as_a_trace_that_why_opens_with_no_card(tcsim):
    assert "p_d[0]: expected 0x40400001" in tcsim("diff", *program(tcsim, "// differ"), status=1)
    tcsim.environment = {}
    explained = tcsim("why", "tcsim-traces/0001-test", status=(0, 1))
    assert "p_d[0] = 0x40400000 (3), and 0x40400001 (3.0000002) is expected" in explained


def test_a_race_is_named_as_a_possible_cause(tcsim):
    printed = tcsim("diff", *program(tcsim, f"{RACE} // differ"), status=1)
    assert "a race, which may explain the difference" in printed


def test_record_keeps_only_the_array_that_a_launch_uses_in_a_pool(tcsim):
    tcsim("record", "--out=traces", *program(tcsim, ""))
    assert np.load(tcsim.folder / "traces/0001-test/p_d.npy").tolist() == [1, 2, 3, 4]
    assert np.load(tcsim.folder / "traces/0001-test/p_d.expect.npy").tolist() == [3, 6, 9, 12]
    assert "equals the recording from Fake card" in tcsim("run", "traces")


def test_a_run_that_compares_nothing_is_no_pass(tcsim):
    printed = tcsim("diff", "--only=other*", *program(tcsim, ""), status=3)
    assert "1 skipped" in printed
    assert (report(tcsim)["ok"], report(tcsim)["skipped"]) == (False, 1)
    tcsim.environment["FAKE_CUDA"] = "profiled"
    assert "is a profiler running too" in tcsim("diff", *program(tcsim, ""), status=3)


def test_a_program_that_fails_is_no_pass(tcsim):
    tcsim("diff", *program(tcsim, ""), "missing.ptx", status=1)
    assert not report(tcsim)["ok"]
    tcsim("diff", *program(tcsim, "// crash"), status=1)
    assert not report(tcsim)["ok"]


def test_sample_takes_some_launches_of_each_kernel(tcsim):
    printed = tcsim("diff", "--sample=2", *program(tcsim, "", "", "", "// another kernel"))
    assert "3 same, 1 skipped (--sample)" in printed


def test_only_the_bytes_that_a_kernel_wrote_count_as_compared(tcsim):
    tcsim("diff", *program(tcsim, ""))
    assert "every bit of 16 bytes" in json.dumps(report(tcsim))
