"""Commands lose no file, leave no stale verdict, and skip no launch."""

import json
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

from tests.conftest import BINARY
from tests.support import ptx
from tests.support.launch import ROOT, Launch

TRACE = ROOT / "traces/kernels/quadpairs_2x2"


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_links_to_launches_are_followed_once_and_a_broken_one_is_named(tcsim):
    suite = tcsim.folder / "suite"
    Launch(ptx.kernel("")).save(suite / "real")
    (suite / "linked").symlink_to(Launch(ptx.kernel("trap;")).save(tcsim.folder / "elsewhere"))
    (suite / "loop").symlink_to(suite)
    assert "suite/linked/launch.json: leads outside" in tcsim("run", "suite", status=2)
    cases = tcsim.report("run", "suite", "--read-from", "elsewhere", status=1)["cases"]
    assert [case["name"] for case in cases] == ["suite/linked", "suite/real"]
    (suite / "gone").symlink_to("nowhere")
    assert "suite/gone" in tcsim("run", "suite", status=2)


def test_a_half_written_folder_is_no_launch(tcsim):
    shutil.copytree(TRACE, tcsim.folder / "saved/0001-whole")
    (tcsim.folder / "saved/.tcsim-1-0").mkdir()
    (tcsim.folder / "saved/.tcsim-1-0/launch.json").write_text("{")
    assert len(tcsim.report("run", "saved")["cases"]) == 1


@pytest.mark.parametrize("wrong", [["missing"], [TRACE, "--bogus"], [TRACE, "--arch=sm_99"]])
def test_bad_input_leaves_no_earlier_verdict(tcsim, wrong):
    assert tcsim.report("run", TRACE, "--junit=junit.xml")["ok"]
    assert not tcsim.report("run", *wrong, "--junit=junit.xml", status=2)["ok"]
    junit = tcsim.folder / "junit.xml"
    assert not junit.exists() or "<error" in junit.read_text()


@pytest.mark.parametrize(
    "command",
    [
        "run t --out t",
        "run t --report t/launch.json",
        "run t --junit t/a.npy",
        "view t --out t/a.npy",
    ],
)
def test_no_output_replaces_an_input(tcsim, command):
    folder = shutil.copytree(TRACE, tcsim.folder / "t")
    assert "one of the launch's own files" in tcsim(*command.split(), status=2)
    assert contents(folder) == contents(TRACE)


def test_a_report_on_standard_output_is_added_to_a_log(tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    with log.open("a") as stream:
        subprocess.run([BINARY, "run", TRACE, "--report=/dev/stdout"], stdout=stream, check=True)
    text = log.read_text()
    assert text.startswith("earlier\n")
    assert json.loads(text[text.index("{") :])["ok"]


def test_a_full_disk_is_an_error():
    command = [BINARY, "layout", "--list", "--arch=SM_90A", "m16n8k8", "tf32"]
    assert b"mma" in subprocess.run(command, capture_output=True, check=True).stdout
    with open("/dev/full", "w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, check=False)
    assert done.returncode == 2
    assert b"No space left" in done.stderr


def test_a_launch_that_is_too_large_costs_its_own_case(tcsim):
    def huge(name, buffers):
        Launch(ptx.kernel(""), more={"buffers": buffers}).save(tcsim.folder / "suite" / name)

    huge("a", {f"b{number}": {"bytes": 1 << 35} for number in range(1024)})
    huge("b", {"d": {"bytes": 1 << 35, "expect": str(TRACE / "d.expect.npy")}})
    huge("c", {})
    cases = tcsim.report("run", "suite", status=2)["cases"]
    assert [case["status"] for case in cases] == ["unsupported", "bad-input", "passed"]


def test_why_takes_a_buffer_whose_name_has_a_space(tcsim):
    code = ptx.kernel("@%first st.global.f32 [%d+4], 1.5;", "d")
    folder = Launch(code, {"my out": np.zeros(2, np.float32)}).save(tcsim.folder / "launch")
    assert "my out[1] = 0x3fc00000 (1.5)" in tcsim("why", folder, "my out[1]")


def test_a_source_file_keeps_its_name_outside_ascii(tcsim):
    escaped = "".join(
        f"\\{byte:03o}" if byte > 127 else chr(byte) for byte in "josé 日本.cu".encode()
    )
    code = ptx.kernel(".loc 1 7 1\ntrap;", prelude=f'.file 1 "/src/{escaped}"')
    assert tcsim.finding(Launch(code))["sites"][0]["source"] == "josé 日本.cu:7"


@pytest.mark.release
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_one_interrupt_reaches_the_program_once(send):
    counter = """if 1:
        import signal
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        print(flush=True)
        signal.sigwait([signal.SIGINT])
        print("twice" if signal.sigtimedwait([signal.SIGINT], 0.5) else "once")"""
    command = [BINARY, "exec", "--arch=sm_90a", "--", sys.executable, "-c", counter]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        send(process.pid, signal.SIGINT)
        assert process.communicate(timeout=60)[0] == b"once\n"
