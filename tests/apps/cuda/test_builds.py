"""Programs run as they are built, or after `tcsim build`."""

import sys

import pytest

from tests.apps.cuda.programs import DRIVER, build, execute, library_folders, link_to
from tests.support.compilers import PACKAGES, nvcc_path, output_of

pytestmark = pytest.mark.release
MACHINE_CODE = "-gencode=arch=compute_90a,code=sm_90a"
HELLO = """#include <cstdio>
__global__ void hello() { printf("hello from %d\\n", threadIdx.x + 7); }
extern "C" int greet() { hello<<<1, 1>>>(); return cudaDeviceSynchronize(); }
int main() { return greet(); }"""

# Each has a string, a static variable and a static function of the same name, and both instantiate
# one template. The first one's pointer is initialised with a variable of the second.
COMMON = """#include <cstdio>
template <class T> __device__ __noinline__ T twice(T x) { return 2 * x; }
__device__ __forceinline__ int inlined(volatile int* p) { return *p; }
"""
FIRST = """extern __device__ int base; extern __device__ int other(int, int*);
__device__ int* pointer = &base;
static __device__ int own = 3;
static __device__ __noinline__ int scale(int x) { return x * inlined(&own); }
__global__ void both(int* p) { printf("first %d\\n", scale(twice(*pointer)) + other(1, p)); }
int main(int argc, char**) { both<<<1, 1>>>(argc > 1 ? (int*)64 : nullptr); return cudaDeviceSynchronize(); }"""
SECOND = """__device__ int base = 5;
static __device__ int own = 100;
static __device__ __noinline__ int scale(int x) { return x * inlined(&own); }
__device__ int other(int x, int* p) { printf("second\\n"); if (p) *p = 1; return scale(twice(x)); }"""


@pytest.fixture
def hello(tcsim):
    (tcsim.folder / "hello.cu").write_text(HELLO)
    return tcsim.folder / "hello.cu"


def test_a_default_build_runs_until_it_is_stripped(tcsim, hello):
    program = build(hello, tcsim.folder / "a.out", "-arch=sm_90a", link=library_folders())
    assert "hello from 7" in execute(tcsim, "--", program)
    output_of("strip", program)
    assert "tcsim build --" in execute(tcsim, "--", program, status=3)


def test_a_loaded_library_may_have_a_static_runtime(tcsim, hello):
    flags = ["-arch=compute_90", "-shared", "-Xcompiler=-fPIC"]
    library = build(hello, tcsim.folder / "libhello.so", *flags, link=library_folders())
    script = f"import ctypes; exit(ctypes.CDLL({str(library)!r}).greet())"
    assert "hello from 7" in execute(tcsim, "--", sys.executable, "-c", script)


def test_the_static_runtime_of_cuda_12_gets_its_own_forms(tcsim):
    runtime = PACKAGES / "nvidia/cuda_runtime"
    (tcsim.folder / "old.cpp").write_text("""#include <cuda_runtime_api.h>
    #include <cstdio>
    int main() {
      int version; size_t edges = 9; cudaGraph_t graph; cudaGraphNode_t a, b;
      cudaRuntimeGetVersion(&version);
      printf("%d", version / 1000);
    }""")
    headers = [f"-I{runtime}/include", f"-I{PACKAGES}/nvidia/cuda_nvcc/include"]
    old = tcsim.folder / "old"
    output_of(
        "g++", *headers, old.with_suffix(".cpp"), runtime / "lib/libcudart_static.a", "-o", old
    )
    assert execute(tcsim, "--allow=no-launch", "--", old, stderr=False) == "12"


def test_separately_compiled_modules_are_linked(tcsim):
    for name, text in {"first.cu": FIRST, "second.cu": SECOND}.items():
        (tcsim.folder / name).write_text(COMMON + text)
    flags = [tcsim.folder / "second.cu", "-arch=sm_90", "-rdc=true", "-lineinfo"]
    program = build(
        tcsim.folder / "first.cu", tcsim.folder / "both", *flags, link=library_folders()
    )
    assert execute(tcsim, "--capture=saved", "--", program, stderr=False) == "second\nfirst 230\n"
    (joined,) = tcsim.folder.glob("saved/*/*.ptx")
    output_of(nvcc_path(), "-cubin", "-arch=sm_90", joined, "-o", tcsim.folder / "joined.cubin")
    assert "second.cu:7" in execute(tcsim, "--", program, "stray", status=1)


def test_machine_code_alone_needs_tcsim_build(tcsim, hello):
    program = build(hello, tcsim.folder / "plain", MACHINE_CODE, link=library_folders())
    text = execute(tcsim, "--", program, status=3)
    assert "only machine code for sm_90a" in text
    assert "tcsim build --" in text

    # Compiled by a script, and linked and stripped by the host's compiler, as CMake does it.
    (tcsim.folder / "link.rsp").write_text(" ".join([*library_folders(), "-lcudart_static"]))
    script = f'"$0" {MACHINE_CODE} -c hello.cu && g++ -s hello.o @link.rsp -o built && exit 5'
    tcsim("build", "--", "sh", "-c", script, nvcc_path(), status=5)
    assert "hello from 7" in execute(tcsim, "--capture=saved", "--", "./built")
    assert "hello.cu" in next(tcsim.folder.glob("saved/*/*.ptx")).read_text()


def test_machine_code_with_line_info_has_its_ptx(tcsim, hello):
    program = build(hello, tcsim.folder / "lines", MACHINE_CODE, "-lineinfo")
    assert "hello from 7" in execute(tcsim, "--", program)


def test_what_nvrtc_compiles_is_loaded_as_ptx_or_as_a_cubin(tcsim):
    (tcsim.folder / "jit.cpp").write_text(r"""#include <cuda.h>
    #include <nvrtc.h>
    #include <string>
    int main() {
      nvrtcProgram program; size_t size; CUcontext context; CUmodule module; CUlibrary library; CUfunction first; CUkernel second;
      const char* option = "-arch=sm_90a";
      nvrtcCreateProgram(&program, "extern \"C\" __global__ void say(int n) { printf(\"<%d>\", n * n); }", "say.cu", 0, nullptr, nullptr);
      nvrtcCompileProgram(program, 1, &option);
      nvrtcGetPTXSize(program, &size); std::string ptx(size, 0); nvrtcGetPTX(program, ptx.data());
      nvrtcGetCUBINSize(program, &size); std::string cubin(size, 0); nvrtcGetCUBIN(program, cubin.data());
      cuInit(0); cuDevicePrimaryCtxRetain(&context, 0); cuCtxSetCurrent(context);
      int n = 1; void* arguments[] = {&n};
      for (const std::string& image : {ptx, cubin}) {
        cuModuleLoadData(&module, image.data()); cuModuleGetFunction(&first, module, "say");
        cuLibraryLoadData(&library, image.data(), nullptr, nullptr, 0, nullptr, nullptr, 0); cuLibraryGetKernel(&second, library, "say");
        for (CUfunction function : {first, CUfunction(second)}) ++n, cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr);
      }
      return cuCtxSynchronize();
    }""")
    flags = [*link_to("libnvrtc.so.13"), *DRIVER]
    program = build(tcsim.folder / "jit.cpp", tcsim.folder / "jit", *flags)
    assert execute(tcsim, "--", program, stderr=False) == "<4><9><16><25>"
