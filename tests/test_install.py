"""The installed package, from a project outside the checkout."""

import shutil

import pytest

from tests.conftest import BINARY
from tests.support import compilers
from tests.support.launch import ROOT


@pytest.mark.release
def test_find_package_and_kernel_tests(tmp_path):
    for folder in ("examples", "gpu/kernels", "traces/kernels"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    prefix, build = tmp_path / "prefix", tmp_path / "build"
    nvcc = compilers.nvcc_path()
    settings = [f"-DCMAKE_PREFIX_PATH={prefix}", f"-DTCSIM_NVCC={nvcc}"]
    compilers.output_of("cmake", "--install", BINARY.parents[1], "--prefix", prefix)
    compilers.output_of("cmake", "-S", tmp_path / "examples", "-B", build, *settings)
    compilers.output_of("cmake", "--build", build)
    assert "0 tests failed out of 3" in compilers.output_of("ctest", "--test-dir", build)
    assert "out of 1" in compilers.output_of("ctest", "--test-dir", build, "-L", "cpu")
