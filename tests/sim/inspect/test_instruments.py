"""--coverage and --trace."""

import json
import re
import subprocess
from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest

from tests.apps.cuda import programs
from tests.support import ptx
from tests.support.debugger import VARIABLES, line_in
from tests.support.launch import ROOT, Launch

BRANCHES = """setp.lt.u32 %p0, %t, 10;
@%p0 bra skip;
add.u32 %r0, %t, 1;
skip: setp.gt.u32 %p1, %t, 100;
@%p1 st.global.u32 [%out], %r0;"""


def records(path):
    """For each source file: the count of each line, and the counts of each line's branches."""
    files = {}
    for record in path.read_text().split("end_of_record\n")[:-1]:
        branches = defaultdict(list)
        for line, count in re.findall(r"(?m)^BRDA:(\d+),\d+,\d+,(\S+)$", record):
            branches[int(line)].append(count)
        lines = {
            int(line): int(count) for line, count in re.findall(r"(?m)^DA:(\d+),(\d+)$", record)
        }
        files[re.search(r"(?m)^SF:(.*)$", record)[1]] = (lines, branches)
    return files


def genhtml(tcsim):
    command = ["genhtml", "--branch-coverage", "lcov.info", "-o", "html"]
    return subprocess.run(
        command, cwd=tcsim.folder, capture_output=True, text=True, check=True
    ).stdout


def test_coverage_counts_threads_by_line_and_branch_over_all_launches(tcsim):
    launch = Launch(ptx.kernel(BRANCHES, "out"), {"out": np.zeros(1, "i4")}, grid=(3, 1, 1))
    for name in ("one", "two"):
        launch.save(tcsim.folder / name)
    tcsim("run", "one", "two", "--ptx=one/kernel.ptx", "--coverage=lcov.info")
    ((lines, branches),) = records(tcsim.folder / "lcov.info").values()
    branch, add, store = (
        ptx.line_of(launch.ptx, text) for text in ("bra ", "add.u32", "st.global")
    )
    assert [lines[branch], lines[add], lines[store]] == [6 * 32, 6 * 22, 0]
    assert branches == {branch: ["60", "132"], store: ["0", "192"]}
    assert "(3 of 4 branches)" in genhtml(tcsim)


def test_a_file_name_cannot_add_records(tcsim):
    prelude = '.file 1 "a\\012end_of_record\\012SF:b\\033"'
    launch = Launch(ptx.kernel(".loc 1 5 0\nadd.u32 %r0, %t, 1;", prelude=prelude))
    tcsim.run(launch, "--coverage=lcov.info")
    assert list(records(tcsim.folder / "lcov.info")) == ["a\\u000aend_of_record\\u000aSF:b\\u001b"]


def slices_by_track(events):
    tracks = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            tracks[event["pid"], event["tid"]].append(
                (event["ts"], event["ts"] + event["dur"], event["name"])
            )
    return tracks


def test_a_trace_has_nested_slices_and_arrows_from_signals_to_waits(tcsim):
    folder = ROOT / "traces/kernels/specialised_fp16"
    assert tcsim.report("run", folder, "--trace=trace.json")["ok"]
    trace = json.loads((tcsim.folder / "trace.json").read_text())
    assert "logical steps" in trace["otherData"]["time"]
    events = trace["traceEvents"]
    names = [event["args"]["name"] for event in events if event["name"] == "thread_name"]
    assert [names.count(name) for name in ("warp 11", "warp 4: wgmma", "warp 0: bulk loads")] == [
        4
    ] * 3
    tracks = slices_by_track(events)
    for slices in tracks.values():
        ends = []
        for start, end, _ in sorted(slices, key=lambda each: (each[0], -each[1])):
            ends = [each for each in ends if each > start]
            assert start < end <= min(ends, default=end)
            ends.append(end)

    def innermost(event):
        around = [
            each for each in tracks[event["pid"], event["tid"]] if each[0] <= event["ts"] < each[1]
        ]
        return max(around)[2]

    starts = {event["id"]: event for event in events if event["ph"] == "s"}
    arrows = [(starts[event["id"]], event) for event in events if event["ph"] == "f"]
    assert all(start["ts"] < end["ts"] for start, end in arrows)
    pairs = {(innermost(start), innermost(end)) for start, end in arrows}
    assert all(wait.startswith("wait for ") for _, wait in pairs)
    assert any(
        signal.startswith("cp.async.bulk.tensor") and "mbarrier" in wait for signal, wait in pairs
    )


def test_a_trace_marks_both_accesses_of_a_race_and_says_when_it_is_partial(tcsim):
    code = "mad.wide.u32 %rd0, %cta, 4, %out;\nsetp.eq.u32 %p0, %t, 32; @%first st.shared.u32 [%s], 7;\n"
    code += "@%p0 ld.shared.u32 %r0, [%s]; @%p0 st.global.u32 [%rd0], %r0;"
    launch = Launch(
        ptx.kernel(code, "out"), {"out": np.zeros(20, "i4")}, None, (20, 1, 1), (64, 1, 1)
    )
    launch.more = {"shared_bytes": 4}
    assert "the trace is partial" in tcsim.run(launch, "--trace=trace.json", status=1)
    trace = json.loads((tcsim.folder / "trace.json").read_text())
    assert trace["otherData"]["complete"] is False
    load, store = [event for event in trace["traceEvents"] if event["ph"] == "i"]
    assert load["name"] == store["name"] == "race/between-warps"
    assert store["ts"] < load["ts"]
    assert store["tid"] != load["tid"]


@pytest.mark.release
def test_exec_merges_the_launches_of_all_processes(tcsim):
    program = programs.build(
        VARIABLES, tcsim.folder / "variables", "-G", programs.ptx_only("sm_90")
    )
    flags = ["--coverage=lcov.info", "--trace=trace.json", "--capture=saved"]
    programs.execute(tcsim, *flags, "--", "sh", "-c", f"{program} && {program}")
    lines, _ = records(tcsim.folder / "lcov.info")[str(VARIABLES)]
    counts = [
        lines[line_in(VARIABLES, text)] for text in ("In the callee", "Never runs", "The end")
    ]
    assert counts == [2 * 5 * 32, 0, 4 * 32]
    assert "lines" in genhtml(tcsim)
    events = json.loads((tcsim.folder / "trace.json").read_text())["traceEvents"]
    lives = sorted(life for (life,) in slices_by_track(events).values())
    assert len(lives) == 4
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(lives))
