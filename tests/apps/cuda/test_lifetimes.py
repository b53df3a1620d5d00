"""Status 0 must be earned, however a program's processes live and end."""

import json
import os
import resource
import select
import signal
import subprocess

import pytest

from tests.apps.cuda.programs import HERE, build, execute, library_folders, ptx_only
from tests.conftest import BINARY
from tests.support.compilers import output_of

EXEC = [BINARY, "exec", "--arch=sm_90a"]


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(HERE / "lifetimes.cu", tmp_path_factory.mktemp("life") / "program", "-arch=sm_90")


def report_of(tcsim, *args, status):
    execute(tcsim, "--report=report.json", *args, status=status)
    report = json.loads((tcsim.folder / "report.json").read_text())
    assert report["ok"] == (status == 0)
    return report


@pytest.mark.parametrize(
    "case",
    [
        *["_exit", "exec", "terminated", "closefrom", "clearenv", "setuid"],
        pytest.param("descriptors", marks=pytest.mark.release),  # UBSan needs a spare descriptor.
        *["full_disk", "daemon", "fork_before", "fork_after", "fork_busy", "fork_spin"],
    ],
)
def test_the_verdict_is_that_of_the_kernels(tcsim, program, case):
    assert report_of(tcsim, "--", program, case, status=0)["launches"] > 0
    findings = report_of(tcsim, "--", program, case, "racy", status=1)["findings"]
    assert {finding["kind"] for finding in findings} == {"race"}


@pytest.mark.parametrize("case", ["killed_in_launch", "_exit_in_launch", "exec_in_launch"])
def test_a_launch_that_never_ended_is_not_a_pass(tcsim, program, case):
    (note,) = report_of(tcsim, "--", program, case, status=3)["notes"]
    assert "the kernel endless" in note
    assert "[unfinished]" in note
    report_of(tcsim, "--allow", "unfinished", "--", program, case, status=0)


@pytest.mark.release
def test_running_out_of_memory_is_not_a_pass(tcsim, program):
    report = report_of(tcsim, "--threads=1", "--", program, "no_memory", status=3)
    assert "too little memory" in report["unsupported"]


def test_a_program_with_no_launch_passes_only_if_that_is_allowed(tcsim, program):
    assert "[no-launch]" in report_of(tcsim, "--", program, "nothing", status=3)["notes"][0]
    report_of(tcsim, "--allow=unfinished", "--allow=no-launch", "--", program, "nothing", status=0)
    report_of(tcsim, "--", "false", status=1)
    assert "no-launch" in execute(tcsim, "--allow=nolaunch", "--", "true", status=2)


def test_the_programs_status_is_kept_if_the_caller_ignores_sigchld(program):
    done = subprocess.run(
        [*EXEC, "--", "sh", "-c", f"{program} plain; exit 7"],
        preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN),
    )
    assert done.returncode == 7


def test_a_full_disk_leaves_no_earlier_pass(tcsim, program):
    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    report_of(tcsim, "--", program, "plain", status=0)
    report = tcsim.folder / "report.json"
    done = subprocess.run(
        [*EXEC, f"--report={report}", "--", program, "plain"],
        preexec_fn=fill_disk,
        capture_output=True,
    )
    assert done.returncode == 2
    assert "true" not in report.read_text()


@pytest.mark.slow
def test_only_a_leftover_that_uses_cuda_limits_the_verdict(tcsim, program):
    assert "[left-running]" in report_of(tcsim, "--", program, "lingers", status=3)["notes"][0]
    report = report_of(tcsim, "--", "sh", "-c", f"sleep 999 & {program} plain", status=0)
    assert "sleep outlived the program" in report["notes"][0]


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_killed_exec_leaves_nothing_behind(tmp_path, program, send):
    with subprocess.Popen(
        [*EXEC, "--", program, "lingers", "too"],
        stdout=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        start_new_session=True,
    ) as process:
        daemon = int(process.stdout.readline())
        assert list(tmp_path.iterdir())
        send(process.pid, signal.SIGKILL)
        assert select.select([process.stdout], [], [], 60)[0]
        assert process.stdout.read() == b""  # Every process that had the pipe has ended.
    assert not os.path.exists(f"/proc/{daemon}")
    assert not list(tmp_path.iterdir())


@pytest.mark.release
def test_a_static_runtime_that_cannot_be_patched_is_refused(tcsim):
    (tcsim.folder / "deny.c").write_text(
        "#include <errno.h>\nint mprotect() { errno = EACCES; return -1; }"
    )
    output_of("gcc", "-shared", "-fPIC", tcsim.folder / "deny.c", "-o", tcsim.folder / "deny.so")
    (tcsim.folder / "a.cu").write_text("int main() { cudaFree(nullptr); }")
    static = build(
        tcsim.folder / "a.cu", tcsim.folder / "a", ptx_only("sm_90"), link=library_folders()
    )
    tcsim.environment = {"LD_PRELOAD": str(tcsim.folder / "deny.so")}
    text = execute(tcsim, "--allow=no-launch", "--", static, status=3)
    assert "cannot redirect" in text
    assert "Permission denied" in text
