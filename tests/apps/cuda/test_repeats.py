"""What saves a program time: reused launches, skipped checks, and the cache of ptxas's results."""

import json
import os

import pytest

from tests.apps.cuda.programs import HERE, build, execute, ptx_only
from tests.support.compilers import nvcc_path


@pytest.fixture(scope="module")
def repeats(tmp_path_factory):
    program = tmp_path_factory.mktemp("repeats") / "repeats"
    return build(HERE / "repeats.cu", program, ptx_only("sm_90"))


def report_of(tcsim, *args, status=0):
    output = execute(tcsim, "--times", "--report=report.json", *args, status=status)
    return json.loads((tcsim.folder / "report.json").read_text()), output


@pytest.mark.parametrize(
    ("case", "reused", "rule"),
    [
        ("same", 9, None),
        ("cleared", 9, None),
        ("unread_input", 9, None),
        ("other_input", 8, None),
        ("other_constant", 8, None),
        ("in_place", 0, None),
        ("atomic", 0, None),
        ("later_write_beside", 9, None),
        ("later_write", 9, "race/between-streams"),
        ("later_read", 9, "race/between-streams"),
        ("earlier_write", 8, "race/between-streams"),
        ("freed", 8, "out-of-bounds/no-buffer"),
    ],
)
def test_a_launch_is_reused_only_if_nothing_could_differ(tcsim, repeats, case, reused, rule):
    report, _ = report_of(tcsim, "--", repeats, case, status=1 if rule else 0)
    assert {finding["rule"] for finding in report["findings"]} == ({rule} if rule else set())
    assert sum(time["reused"] for time in report["times"]) == reused


def test_each_repeat_prints(tcsim, repeats):
    assert execute(tcsim, "--", repeats, "printf").count("hello") == 10


def test_times_are_listed_by_kernel(tcsim, repeats):
    report, output = report_of(tcsim, "--", repeats, "same")
    assert "the kernel sum_even, 11 times, 9 reused\n" in output
    assert report["launches"] == 11
    seconds = [time["seconds"] for time in report["times"]]
    assert seconds == sorted(seconds, reverse=True)


def test_skipped_checks_are_reported_and_other_kernels_keep_theirs(tcsim, repeats):
    execute(tcsim, "--", repeats, "racy", status=1)
    skip = ["--skip-checks=nothing", "--skip-checks=racy*"]
    report, output = report_of(tcsim, *skip, "--", repeats, "racy")
    assert "2 launches on sm_90a; 1 kernel unchecked" in output
    (item,) = report["unchecked"]
    assert item.startswith("racy_fill: ")
    assert item.endswith("[skipped-checks]")
    execute(tcsim, *skip, "--deny=skipped-checks", "--", repeats, "racy", status=3)
    for case, kind in [("racy_and_stream", "race"), ("racy_and_unwritten", "uninitialized")]:
        report, _ = report_of(tcsim, *skip, "--", repeats, case, status=1)
        assert {finding["kind"] for finding in report["findings"]} == {kind}


def test_a_kernel_with_flags_keeps_its_checks(tcsim, repeats):
    report, output = report_of(tcsim, "--skip-checks=signal", "--", repeats, "flag")
    assert "signal was checked despite --skip-checks" in output
    assert report["unchecked"] == []


def test_ptxas_is_asked_once_for_the_same_code(tcsim, repeats):
    calls = tcsim.folder / "calls"
    wrapper = tcsim.folder / "ptxas"
    real = os.path.join(os.path.dirname(nvcc_path()), "ptxas")
    wrapper.write_text(f'#!/bin/sh\necho >> {calls}\nexec {real} "$@"\n')
    wrapper.chmod(0o755)
    tcsim.environment = {
        "PATH": f"{tcsim.folder}:{os.environ['PATH']}",
        "XDG_CACHE_HOME": str(tcsim.folder / "cache"),
    }

    def count_calls():
        calls.write_text("")
        execute(tcsim, "--", repeats, "large_block")
        return len(calls.read_text())

    assert [count_calls(), count_calls()] == [1, 0]
    (cached,) = (tcsim.folder / "cache/tcsim/ptxas").iterdir()
    cached.write_bytes(cached.read_bytes()[:100])
    assert [count_calls(), count_calls()] == [1, 0]
    wrapper.write_text(wrapper.read_text() + "# Another version.\n")
    assert count_calls() == 1
