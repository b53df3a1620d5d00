"""Races between streams, memory that was never written, and work that waits for later work."""

import json

from tests.apps.cuda.programs import HERE, build, execute, ptx_only

FAULTS = {
    "read_after_write": ("race", "the kernel put in stream 1 may still be writing"),
    "write_after_read": ("race", "the kernel increment in stream 1 may still be reading"),
    "download": ("race", "a copy in stream 2 reads byte 0 of allocation 1"),
    "counter_reset": ("race", "a memset in the default stream"),
    "free": ("race", "a free in stream 2"),
    "allocation": ("race", "an allocation in stream 1"),
    "branches": ("race", "the kernel put in a graph in stream 1"),
    "programmatic_edge": ("race", "griddepcontrol.wait"),
    "early_trigger": ("race", "race/before-dependency-wait"),
    "early_event": ("race", "the kernel put in stream 1"),
    "query": ("race", "race/between-streams"),
    "overlap": ("race", "stream 1"),
    "consumer_first": ("race", "the kernel produce in stream 1"),
    "flag_kernels": ("race", "the kernel put in stream 1"),
    "host_function": ("race", "the kernel put in stream 1"),
    "flag_before_data": ("race", "before its release"),
    "flag_without_barrier": ("race", "the kernel produce_block in stream 1"),
    "turns": ("race", "the kernel play_late in stream 2"),
    "first_stream": ("race", "the kernel increment in the default stream may still be reading"),
    "unwritten": ("uninitialized", "allocation 1"),
    "no_partner": ("deadlock", "global memory"),
    "no_host": ("deadlock", "global memory"),
    "no_copy": ("deadlock", "deadlock/exit-while-waiting"),
}


def test_each_fault_is_found_and_its_mended_twin_passes(tcsim):
    streams = build(HERE / "streams.cu", tcsim.folder / "streams", ptx_only("sm_90"))
    for case, (kind, words) in FAULTS.items():
        execute(tcsim, "--max-steps=3000000", "--report=report.json", "--", streams, case, status=1)
        findings = json.loads((tcsim.folder / "report.json").read_text())["findings"]
        assert {finding["kind"] for finding in findings} == {kind}, case
        assert words in json.dumps(findings), case
        assert "with no error" in execute(tcsim, "--", streams, case, "fixed"), case

    assert "[took-turns]" in execute(tcsim, "--capture=saved", "--", streams, "no_partner", "fixed")
    for case in ("no_partner", "consumer_first", "no_copy"):
        execute(tcsim, "--no-check", "--", streams, case, "fixed")
