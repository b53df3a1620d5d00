"""Both ways to install, each in a fresh environment with the current PyTorch and Triton."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.cuda.programs import HERE, build, ptx_only
from tests.support.launch import ROOT

pytestmark = pytest.mark.slow


def check_install(folder, requirement, *more):
    def output_of(*command):
        return subprocess.run(
            command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    output_of(sys.executable, "-m", "venv", "env")
    output_of("env/bin/pip", "install", "-q", requirement, "pytest", *more)
    for part in ("tests/python", "tests/kernels", "traces/kernels/pipelined"):
        shutil.copytree(ROOT / part, folder / part, ignore=shutil.ignore_patterns("test_wheel.py"))
    shutil.copy(ROOT / "README.md", folder)
    assert "passed" in output_of("env/bin/python", "-m", "pytest", "-q", "tests/python")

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
    (package,) = folder.glob("env/lib/*/site-packages/tcsim")
    loaded = output_of(
        "ldd",
        package / "bin/tcsim",
        *package.glob("_core*.so"),
        package / "lib/tcsim/libtcsim_cuda.so",
    )
    assert all(
        path.startswith(str(package))
        for path in re.findall(r"lib(?:fmt|hwy|lz4|tbb|zstd)\S* => (\S+)", loaded)
    )


def test_a_wheel(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT], check=True
    )
    check_install(tmp_path, *tmp_path.glob("*.whl"), "torch==2.16.0", "triton==3.9.0")


def test_the_repositorys_url(tmp_path):
    check_install(tmp_path, f"git+{ROOT.as_uri()}", "triton==3.9.0")
