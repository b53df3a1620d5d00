"""Programs that keep only machine code: those that compile as they run, and those with -lineinfo."""

import sys

import pytest

from tests.apps.cuda.programs import build, execute
from tests.support import ptx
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


@pytest.mark.parametrize("kind", ["PTX", "CUBIN", "LTOIR"])
def test_a_cubin_from_nvjitlink_keeps_its_ptx(tcsim, kind):
    lto = kind == "LTOIR"
    flag = "-dlto" if lto else "-dc"
    link = f"""from cuda.bindings import nvjitlink as jit, nvrtc
_, program = nvrtc.nvrtcCreateProgram({SOURCE.encode()}, b"k.cu", 0, [], [])
nvrtc.nvrtcCompileProgram(program, 3, [b"-arch=sm_90a", b"-lineinfo", b"{flag}"])
nvrtc.nvrtcGet{kind}(program, code := b" " * nvrtc.nvrtcGet{kind}Size(program)[1])
handle = jit.create({1 + lto}, {["-arch=sm_90a"] + ["-lto"] * lto})
jit.add_data(handle, jit.InputType.{kind}, code, len(code), "k")
jit.complete(handle)
jit.get_linked_cubin(handle, cubin := bytearray(jit.get_linked_cubin_size(handle)))
open("k.cubin", "wb").write(cubin)"""
    execute(tcsim, "--allow=no-launch", "--", sys.executable, "-c", link)
    assert_race_has_its_lines(tcsim)


def test_a_library_that_has_only_machine_code_is_named(tcsim, compile_):
    source = tcsim.folder / "k.cu"
    source.write_text(SOURCE + 'extern "C" void start() { k<<<1, 64>>>(nullptr); }')
    flags = ["-shared", "-Xcompiler=-fPIC", "-gencode=arch=compute_90a,code=sm_90a"]
    build(source, tcsim.folder / "libclosed.so", *flags)
    start = "import ctypes; ctypes.CDLL('./libclosed.so').start()"
    text = execute(tcsim, "--", sys.executable, "-c", start, status=3)
    assert "libclosed.so: the program has no PTX that sm_90a runs, only machine code" in text


# The statuses and counts of threads are an H200's.
@pytest.mark.parametrize(("block", "answer"), [(1, "0 256"), (128, "0 256"), (2, "1 0")])
def test_a_block_of_one_thread_stands_for_the_required_one(tcsim, block, answer):
    kernel = ptx.kernel("red.global.add.u32 [%out], 1;", "out", directives=".reqntid 128")
    script = f"""from ctypes import *
cuda, (context, module, kernel, out) = CDLL("libcuda.so.1"), (c_void_p() for _ in range(4))
cuda.cuInit(0), cuda.cuCtxCreate_v2(byref(context), 0, 0), cuda.cuMemAlloc_v2(byref(out), 4)
cuda.cuModuleLoadData(byref(module), {kernel.encode()}), cuda.cuMemsetD32_v2(out, 0, 1)
cuda.cuModuleGetFunction(byref(kernel), module, b"test")
status = cuda.cuLaunchKernel(kernel, 2, 1, 1, {block}, 1, 1, 0, None, byref(pointer(out)), None)
cuda.cuMemcpyDtoH_v2(byref(count := c_int()), out, 4)
print(status, count.value)"""
    text = execute(tcsim, "--allow=no-launch", "--", sys.executable, "-c", script, stderr=False)
    assert text == answer + "\n"
