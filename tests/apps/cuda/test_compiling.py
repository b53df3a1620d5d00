"""Programs that keep only machine code: those that compile as they run, and those with -lineinfo."""

import sys

import pytest

from tests.apps.cuda.programs import execute
from tests.support.compilers import nvcc_path, output_of

pytestmark = pytest.mark.release
SOURCE = """__device__ __forceinline__ void put(int* to, int at) { to[at] = at; }
extern "C" __global__ void k(int* out) {
  __shared__ int cells[64];
  put(cells, threadIdx.x);
  out[threadIdx.x] = cells[63 - threadIdx.x];
}
"""
LAUNCH = """from ctypes import *
cuda, (context, module, kernel, out) = CDLL("libcuda.so.1"), (c_void_p() for _ in range(4))
cuda.cuInit(0), cuda.cuCtxCreate_v2(byref(context), 0, 0), cuda.cuModuleLoad(byref(module), b"k.cubin")
cuda.cuModuleGetFunction(byref(kernel), module, b"k"), cuda.cuMemAlloc_v2(byref(out), 256)
cuda.cuLaunchKernel(kernel, 1, 1, 1, 64, 1, 1, 0, None, byref(pointer(out)), None)"""


@pytest.fixture
def compile_(tcsim):
    tcsim.environment["XDG_CACHE_HOME"] = str(tcsim.folder / "cache")
    (tcsim.folder / "k.cu").write_text(SOURCE)
    return [
        nvcc_path(),
        "-cubin",
        "-arch=sm_90a",
        tcsim.folder / "k.cu",
        "-o",
        tcsim.folder / "k.cubin",
    ]


def assert_race_has_its_lines(tcsim):
    text = execute(tcsim, "--", sys.executable, "-c", LAUNCH, status=1)
    assert "inlined: k.cu:1 < k.cu:4" in text
    assert "k.cu:5" in text


def test_a_cubin_that_was_compiled_under_exec_runs_and_is_unchanged(tcsim, compile_):
    output_of(*compile_)
    plain = (tcsim.folder / "k.cubin").read_bytes()
    assert "machine code" in execute(tcsim, "--", sys.executable, "-c", LAUNCH, status=3)
    execute(tcsim, "--allow=no-launch", "--", *compile_)
    assert (tcsim.folder / "k.cubin").read_bytes() == plain
    assert_race_has_its_lines(tcsim)


def test_a_cubin_with_line_info_gives_source_lines(tcsim, compile_):
    output_of(*compile_, "-lineinfo")
    assert_race_has_its_lines(tcsim)
