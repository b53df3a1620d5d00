"""The model against this machine's GPU."""

import os
import random
import re
import subprocess
import sys

import pytest

from tests.apps.cuda.programs import build
from tests.conftest import BINARY
from tests.sim.capture.test_captures import build_pointers
from tests.sim.isa import hopper
from tests.support import litmus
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


def test_a_program_and_its_captures(tcsim, arch):
    if int(arch[3:].rstrip("a")) < 90:
        pytest.skip("the program has tensor maps")
    program = build_pointers(tcsim.folder, arch)
    tcsim("exec", f"--arch={arch}", "--capture=captures", "--", program)
    assert "11 passed" in tcsim("diff", "captures")
    assert "9 same, 2 skipped" in tcsim("diff", "--", program)
    tcsim("record", "--out=traces", "--", program)
    assert "9 passed" in tcsim("run", "traces")


@pytest.mark.usefixtures("arch")
def test_pytorch_with_triton_and_an_extension(tcsim):
    cache = tcsim.folder / "triton"
    tcsim.environment = {"TRITON_CACHE_DIR": str(cache), "TORCH_EXTENSIONS_DIR": str(tcsim.folder)}
    program = ["--", sys.executable, ROOT / "tests/gpu/torch_program.py"]
    assert ": 2 same, " in tcsim("diff", *program)

    # Edit only Triton's cached PTX: the GPU still runs the f16 machine code, but the model reads
    # bf16.
    (ptx,) = cache.glob("*/matmul.ptx")
    ptx.write_text(ptx.read_text().replace(".f16.f16", ".bf16.bf16"))
    assert ": 1 different, 1 same, " in tcsim("diff", *program, status=1)
    assert "a[0,0]" in tcsim("why", "tcsim-traces/0001-matmul", "d[0,0]")


@pytest.mark.parametrize("rule", hopper.RUNNABLE, ids=lambda rule: rule.text)
def test_what_a_broken_rule_does(tcsim, arch, rule):
    if arch != "sm_90a":
        pytest.skip("the recorded answers are Hopper's")
    wrong, right = rule.launches()
    tcsim("record", right.save(tcsim.folder / "right"), "--runs=1", "--out=recorded")
    # Some faults show only at the next launch.
    both = [wrong.save(tcsim.folder / "a"), right.save(tcsim.folder / "b")]
    text = tcsim("record", *both, "--runs=1", "--timeout=2", "--out=both", status=(0, 1, 2))
    answer = (
        "ran" if text.count("recorded on") == 2 else "faulted" if "CUDA_ERROR" in text else "hung"
    )
    assert answer == hopper.answers()[rule.text]


def test_litmus_tests_with_no_race_have_one_outcome(tcsim, arch):
    if int(arch[3:].rstrip("a")) != 90:
        pytest.skip("the tests are written for sm_90a")
    for seed in range(1500):
        test = litmus.generate(random.Random(seed))
        if not litmus.has_race(test):
            test.launch().save(tcsim.folder / f"tests/{seed:04}")
    assert " 0 failed" in tcsim("diff", "tests")


@pytest.mark.parametrize(
    ("group", "tally"),
    [
        ("graphs", ": 6 same"),
        ("memory", ": 2 same, 1 skipped"),
        ("enumerated", ": 1 same"),
        ("atomics", ": 2 reordered, 1 skipped (not comparable)"),
    ],
)
def test_a_workload_is_followed(tcsim, arch, group, tally):
    source = ROOT / "tests/gpu/workload.cu"
    program = build(source, tcsim.folder / "workload", f"-arch={arch}", link=["-lcuda"])
    assert tally in tcsim("diff", "--", program, group)
