"""What `exec` says of a program as a whole, and how it shares a terminal with it."""

import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from tests.apps.cuda.programs import build, execute, ptx_only
from tests.conftest import BINARY

EXEC = [BINARY, "exec", "--arch=sm_90a"]
PROGRAM = r"""#include <sys/resource.h>
#include <cstdio>
#include <cstring>
__global__ void touch(int* to) { to[blockIdx.x] = 1; }
__global__ void endless(unsigned* to) { while (atomicAdd(to, 2) != 1) {} }
template <int kTag> __global__ void unfenced(int* to) {
  asm volatile("{ .reg .pred p; .shared .b64 b; .reg .b64 s; setp.eq.u32 p, %0, 0; @p mbarrier.init.shared.b64 [b], 64;"
               "barrier.cluster.arrive.relaxed; barrier.cluster.wait; mbarrier.arrive.shared.b64 s, [b]; }" :: "r"(threadIdx.x));
}
long peak() { rusage usage; getrusage(RUSAGE_SELF, &usage); return usage.ru_maxrss; }
int main(int, char** argv) {
  const auto is = [&](const char* name) { return !strcmp(argv[1], name); };
  int* d; cudaMalloc(&d, 64);
  if (is("read")) touch<<<1, 1>>>(d);
  if (is("unread") || is("read")) touch<<<1, 1, 100000>>>(d);
  if (is("read")) cudaGetLastError();
  if (is("crash")) touch<<<1, 1>>>(d), __builtin_trap();
  if (is("endless")) endless<<<1, 1>>>((unsigned*)d);
  if (is("warnings")) for (int i = 0; i < 2; ++i) unfenced<1><<<1, 64>>>(d), unfenced<2><<<1, 64>>>(d);
  if (is("many")) {
    cudaStream_t streams[2]; long before = 0;
    for (auto& stream : streams) cudaStreamCreate(&stream);
    for (int i = 0; i < 3000; ++i) { touch<<<4, 1, 0, streams[i % 2]>>>(d + i % 2 * 4); if (i == 500) before = peak(); }
    printf("%ld", peak() - before);
  }
}"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    source = tmp_path_factory.mktemp("process") / "program.cu"
    source.write_text(PROGRAM)
    return build(source, source.with_suffix(""), ptx_only("sm_90"), "-lineinfo")


def test_only_a_run_that_passed_says_so(tcsim, program):
    for mode, status, words in [
        ("nothing", 3, "no kernel ran"),
        ("read", 0, "1 launch was refused"),
        ("unread", 1, "never reads that status"),
        ("crash", 128 + signal.SIGILL, "the program failed"),
    ]:
        text = execute(tcsim, "--report=report.json", "--", program, mode, status=status)
        assert words in text
        assert "no error" not in text
        assert json.loads((tcsim.folder / "report.json").read_text())["ok"] == (status == 0)


def test_a_refused_launch_is_an_error_only_if_its_status_is_never_read(tcsim, program):
    for mode, status, rule in [
        ("read", 0, "protocol/refused-launch"),
        ("unread", 1, "protocol/unread-refusal"),
    ]:
        execute(tcsim, "--report=report.json", "--", program, mode, status=status)
        (finding,) = json.loads((tcsim.folder / "report.json").read_text())["findings"]
        assert finding["rule"] == rule


def test_a_program_that_cannot_start_leaves_no_earlier_verdict(tcsim):
    execute(tcsim, "--report=report.json", "--allow=no-launch", "--", "true")
    execute(tcsim, "--report=report.json", "--", "./absent", status=2)
    assert not json.loads((tcsim.folder / "report.json").read_text())["ok"]


def test_the_instantiations_of_a_template_give_one_finding(tcsim, program):
    assert execute(tcsim, "--report=report.json", "--", program, "warnings").count("warning[") == 1
    findings = json.loads((tcsim.folder / "report.json").read_text())["findings"]
    assert len(findings) == 1


@pytest.mark.release
def test_launches_that_nothing_waits_for_take_no_more_memory(tcsim, program):
    assert int(execute(tcsim, "--", program, "many", stderr=False)) < 2048  # Kilobytes.


def test_a_long_launch_is_named_on_a_terminal(program):
    ours, theirs = pty.openpty()
    command = [*EXEC, "--max-steps=100000000000", "--", program, "endless"]
    with subprocess.Popen(command, stderr=theirs) as process:
        os.close(theirs)
        shown = os.read(ours, 200)
        process.terminate()
    os.close(ours)
    assert b"endless: running for" in shown
    assert process.returncode == 128 + signal.SIGTERM


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_one_interrupt_reaches_the_program_once(send):
    script = """import signal
signal.signal(signal.SIGINT, print)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
print("ready", flush=True)
while signal.sigwait([signal.SIGINT, signal.SIGTERM]) == signal.SIGINT:
    print("interrupted", flush=True)"""
    command = [*EXEC, "--allow=no-launch", "--", sys.executable, "-c", script]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as process:
        assert process.stdout.readline() == "ready\n"
        send(process.pid, signal.SIGINT)
        assert process.stdout.readline() == "interrupted\n"
        process.terminate()  # It is passed on after any second interrupt.
        assert process.stdout.read() == ""
    assert process.returncode == 0
