"""The model against this machine's GPU."""

import os
import re
import subprocess

import pytest

from tests.conftest import BINARY
from tests.support.launch import ROOT

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def arch():
    command = [BINARY, "fuzz", "--only", "add.u32"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode == 3 and os.environ.get("TCSIM_REQUIRE_GPU") != "1":
        pytest.skip(done.stderr.strip())
    assert done.returncode == 0, done.stderr
    return re.search(r"sm_\w+", done.stdout)[0]


def test_every_probe(tcsim, arch):
    assert " 0 failed" in tcsim("fuzz", "--outputs", 20_000)


def test_the_kernels_that_this_card_can_run(tcsim, arch):
    def runs(file):
        target = re.search(r"\.target (sm_(\d+)\w?)", file.read_text())
        return target[1] == arch or (
            target[1][-1] != "a" and int(target[2]) <= int(arch[3:].rstrip("a"))
        )

    folders = [file.parent for file in ROOT.glob("traces/*/*/kernel.ptx") if runs(file)]
    if not folders:
        pytest.skip(f"no trace's PTX runs on {arch}")
    assert " 0 failed" in tcsim("diff", *folders)
