"""Both ways to install, each in a fresh environment with the current PyTorch and Triton."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.apps.cuda.programs import HERE, build, ptx_only
from tests.support import compilers, manual
from tests.support.launch import ROOT

pytestmark = pytest.mark.slow


def check_install(folder, requirement, *more):
    def output_of(*command):
        return subprocess.run(
            command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    output_of(sys.executable, "-m", "venv", "env")
    output_of("env/bin/pip", "install", "-q", requirement, "pytest", *more)
    left_out = ["test_wheel.py", "test_frameworks.py", "test_pytest_option.py", "test_policy.py"]
    left_out += [] if any(name.startswith("torch") for name in more) else ["test_pytorch*.py"]
    for part in ("tests/apps/python", "tests/kernels", "traces/kernels/pipelined"):
        shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns(*left_out))
    shutil.copy(ROOT / "README.md", folder)
    assert "passed" in output_of("env/bin/python", "-m", "pytest", "-q", "tests/apps/python")

    assert "equals the recording" in output_of("env/bin/tcsim", "run", "traces")
    output_of("env/bin/tcsim", "view", "traces/kernels/pipelined", "--out=page.html")
    assert "<script" in (folder / "page.html").read_text()
    output_of(
        "env/bin/tcsim",
        "exec",
        "--arch=sm_90a",
        "--",
        build(HERE / "captured.cu", folder / "program", ptx_only("sm_90")),
    )
    for lesson in manual.LESSONS:
        copy = shutil.copytree(folder / "env/share/tcsim/tutorial", folder / lesson.stem)
        manual.follow(lesson, copy, folder / "env/bin")


def test_a_wheel(tmp_path):
    compilers.output_of("make", "wheel")
    (wheel,) = ROOT.glob("dist/tcsim-*-cp310-abi3-manylinux*.whl")
    assert wheel.name.partition("-cp310")[2] in (ROOT / "action.yml").read_text()
    check_install(tmp_path, wheel, "torch==2.16.0", "triton==3.9.0")

    (package,) = tmp_path.glob("env/lib/*/site-packages/tcsim")
    loaded = compilers.output_of("ldd", package / "bin/tcsim", *package.glob("**/*.so"))
    carried = re.findall(r"lib(?:fmt|hwy|lz4|tbb|zstd)\S* => (\S+)", loaded)
    assert {Path(path).resolve().parent.name for path in carried} == {"tcsim.libs"}


def test_the_repositorys_url(tmp_path):
    check_install(tmp_path, f"git+{ROOT.as_uri()}", "triton==3.9.0")
