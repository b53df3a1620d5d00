"""cuBLAS's statuses and bits, against calls that were recorded on an H200."""

import subprocess

import pytest

from tests.apps.cuda.programs import DRIVER, HERE, build, link_to, ptx_only
from tests.conftest import BINARY
from tests.support.launch import ROOT

pytestmark = pytest.mark.release


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    flags = ptx_only("sm_90"), "-O2", *link_to("libcublas.so.13", "libcublasLt.so.13"), *DRIVER
    return build(HERE / "blas_calls.cu", tmp_path_factory.mktemp("blas") / "calls", *flags)


@pytest.mark.parametrize("step", [8, pytest.param(1, marks=pytest.mark.slow)])
@pytest.mark.parametrize("trace", ["statuses", "products"])
def test_each_call_gets_the_cards_answer(program, trace, step):
    """The comment `differs` marks a call on which the stand-in is known to give another answer."""
    lines = (ROOT / f"traces/cublas/{trace}.txt").read_text().splitlines()
    recorded = [line.partition(" #")[0] for line in lines if "differs" not in line][::step]
    calls = "".join(line.partition(" =>")[0] + "\n" for line in recorded)
    command = [BINARY, "exec", "--arch=H200", "--allow=no-launch", "--", program]
    done = subprocess.run(command, input=calls, capture_output=True, text=True, check=True)
    answers = zip(recorded, done.stdout.splitlines(), strict=True)
    assert [answer for line, answer in answers if not answer.startswith(line)] == []


def test_a_tensor_core_kernel_equals_cublas(tcsim, shared):
    source = shared / "programs/cublas_bits.cu"
    program = build(source, tcsim.folder / "bits", ptx_only("sm_90"), *link_to("libcublas.so.13"))
    assert "0 of 65536 differ" in tcsim("exec", "--arch=H100", "--", program)
