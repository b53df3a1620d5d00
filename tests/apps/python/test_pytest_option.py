"""The plugin, in a pytest of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import tcsim

ROOT = Path(__file__).parents[3]
WRONG_SWIZZLE = """
import pytest
from triton.tools.tensor_descriptor import TensorDescriptor
from tests.kernels.triton_kernels import gemm_by_descriptors

assert torch.cuda.get_device_properties().multi_processor_count == 3

@pytest.mark.parametrize("case", range(2))
def test_gemm(case):
    a, b = torch.randint(-3, 4, (2, 64, 64), device="cuda").half()
    d = torch.empty(64, 64, device="cuda")
    arguments = [TensorDescriptor.from_tensor(x, [64, 64]) for x in (a, b, d)] + [64] * 4
    compiled = gemm_by_descriptors.warmup(*arguments, grid=(1,))
    compiled.metadata.tensordesc_meta[0]["swizzle"] = 0
    gemm_by_descriptors[1, 1](*arguments)
    assert torch.equal(d, a.float() @ b.float().t())
"""


def run_pytest(folder, source, *options):
    (folder / "test_it.py").write_text(source)
    plugins = ["-p", "tcsim.pytest_plugin", "-p", "xdist.plugin"]
    return subprocess.run(
        [sys.executable, "-m", "pytest", *plugins, *options],
        cwd=folder,
        env={name: value for name, value in os.environ.items() if "XDIST" not in name}
        | {
            "PYTHONPATH": f"{Path(tcsim.__file__).parents[1]}:{ROOT}",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        },
        capture_output=True,
        text=True,
    )


def test_warnings_are_with_each_failure_and_once_in_the_summary_under_xdist(tmp_path):
    readme = (ROOT / "README.md").read_text().split("```python\n")[1].split("```")[0]
    options = ["--tcsim-arch=sm_90a", "--tcsim-sms=3", "--tcsim-report=r.json", "--tcsim-capture=c"]
    done = run_pytest(tmp_path, readme + WRONG_SWIZZLE, "-n2", *options)
    assert done.returncode == 1
    failures, summary = done.stdout.split("= tcsim =")
    assert "2 failed, 1 passed" in summary, done.stdout
    assert (failures.count("warning[layout]"), summary.count("warning[layout]")) == (2, 1)
    assert "3 launches on sm_90a" in summary
    report = json.loads((tmp_path / "r.json").read_text())
    assert (report["ok"], report["launches"]) == (False, 3)
    assert len(list(tmp_path.glob("c/gw*/*/launch.json"))) == 3


def test_a_bad_chip_is_a_usage_error(tmp_path):
    done = run_pytest(tmp_path, "", "--tcsim-arch=sm_5")
    assert done.returncode == 4
    assert "sm_5" in done.stderr


def test_a_run_with_no_launch_fails_unless_that_is_allowed(tmp_path):
    options = ["--tcsim-arch=sm_90a", "--tcsim-report=r.json"]
    for more, status in [([], 3), (["--tcsim-allow=no-launch"], 0)]:
        done = run_pytest(tmp_path, "def test_nothing(): pass", *options, *more)
        assert done.returncode == status, done.stdout
        assert json.loads((tmp_path / "r.json").read_text())["ok"] == (status == 0)


UNFINISHED = """
import torch

def test_ends_before_it_waits():
    x, side = torch.empty(8, device="cuda"), torch.cuda.Stream()
    with torch.cuda.stream(side):
        x.fill_(1)
    del x
    assert False

def test_takes_the_freed_memory():
    assert torch.zeros(8, device="cuda").sum() == 0
"""


def test_a_failed_test_leaves_no_race_for_the_next(tmp_path):
    assert "1 failed, 1 passed" in run_pytest(tmp_path, UNFINISHED, "--tcsim-arch=sm_90a").stdout


def test_a_finding_quotes_its_own_copy_of_a_triton_kernel(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    source = (ROOT / "examples/python/triton_matmul.py").read_text()
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        output = run_pytest(tmp_path / name, source, "--tcsim-arch=sm_80").stdout
        assert "| x = tl.load(a + rows * size + cols)\n" in output
        (tmp_path / name / "test_it.py").write_text("edited\n" * 30)
