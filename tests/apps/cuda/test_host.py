"""The host is a thread too: its own accesses, its threads, and kernels that wait for it."""

import json
import signal

import pytest

from tests.apps.cuda.programs import DRIVER, HERE, build, execute

HOST_RACES = {
    "read": "reads byte 124 of allocation 1, which the kernel put in stream 1 may still be writing",
    "overwrite": "writes byte 12 of allocation 1, which the kernel increment in stream 1",
    "download": "reads byte 0 of allocation 2, which a copy in stream 1",
    "upload": "may still be reading",
    "registered": "registered host memory",
    "small_registered_store": "writes byte 8 of registered host memory",
    "unawaited_function": "the kernel put",
    "function_in_other_stream": "writes byte 4 of allocation 2, which the kernel increment",
    "empty_copy": "the kernel put",
    "other_stream": "stream 1",
    "atomic_sum": "the kernel count",
    **dict.fromkeys(["load_2", "load_4", "load_8", "load_16"], "reads byte 64 "),
    "memcpy": "reads byte 200 ",
    "write_call": "reads byte 128 ",
    "read_call": "writes byte 8196 ",
    "own_handler": "reads byte 124 ",
    "blocked_signals": "reads byte 124 ",
    "flag": "the kernel signal_host",
    "unread_flag": "the kernel put",
}


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    return build(HERE / "host.cu", tmp_path_factory.mktemp("host") / "host", "-arch=sm_90", *DRIVER)


def findings_of(tcsim, *program, status=0):
    execute(tcsim, "--report=report.json", "--", *program, status=status)
    return json.loads((tcsim.folder / "report.json").read_text())["findings"]


# ASan replaces memcpy, whose accesses are then no longer known to be exact.
@pytest.mark.parametrize(
    "case",
    [pytest.param(case, marks=[pytest.mark.release] * (case == "memcpy")) for case in HOST_RACES],
)
def test_the_host_races_with_unfinished_work_to_the_byte(tcsim, host, case):
    (finding,) = findings_of(tcsim, host, case, status=1)
    assert finding["rule"] == "race/host-access"
    assert HOST_RACES[case] in finding["message"]
    assert findings_of(tcsim, host, case, "fixed") == []


@pytest.mark.parametrize(
    ("case", "rule", "status"),
    [
        *[
            (case, "race/between-streams", 1)
            for case in ("elapsed", "short_threads", "large_upload")
        ],
        *[(case, "race/overlapping-copy", 1) for case in ("overlap", "overlapping_rows")],
        ("freed_pinned", "out-of-bounds/no-buffer", 1),
        *[(case, "race/between-host-threads", 0) for case in ("lock", "promise", "join")],
        *[(case, "deadlock/global-flag", 1) for case in ("slow_store", "slow_copy")],
        ("read_only", "out-of-bounds/read-only", 1),
    ],
)
def test_each_fault_is_found_and_its_mended_twin_is_quiet(tcsim, host, case, rule, status):
    assert {finding["rule"] for finding in findings_of(tcsim, host, case, status=status)} == {rule}
    assert findings_of(tcsim, host, case, "fixed") == []


def test_an_early_load_from_a_partial_page_gets_poison_but_polling_ends(tcsim, host):
    assert findings_of(tcsim, host, "small_registered_load", status=5) == []
    assert findings_of(tcsim, host, "small_registered_load", "fixed") == []
    assert findings_of(tcsim, host, "small_registered_poll") == []


def test_a_finding_is_shown_once_wherever_the_program_sends_its_errors(tcsim, host):
    for redirection in ("", "2>/dev/null"):
        text = execute(tcsim, "--", "sh", "-c", f"{host} read {redirection}", status=1)
        assert text.count("error[race]: the host reads byte 124") == 1


def test_running_out_of_patience_is_a_limit(tcsim, host):
    text = execute(tcsim, "--patience=0.05", "--", host, "slow_store", "fixed", status=3)
    assert "--patience" in text


def test_a_reset_restores_variables(tcsim, host):
    assert findings_of(tcsim, host, "reset") == []


def test_the_programs_own_crash_is_still_a_crash(tcsim, host):
    assert findings_of(tcsim, host, "crash", status=128 + signal.SIGSEGV) == []
