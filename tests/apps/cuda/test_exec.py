"""tcsim exec, on whole programs."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.apps.cuda.programs import HERE, build, execute, link_to, ptx_only
from tests.support.compilers import PACKAGES, nvcc_path, output_of

HOPPER = ptx_only("sm_90")
HELLO = """#include <cstdio>
__global__ void hello() {
#ifdef __CUDA_ARCH__
  printf("arch %d\\n", __CUDA_ARCH__);
#endif
}
int main(int argc, char** argv) {
  hello<<<1, 1>>>();
  cudaDeviceSynchronize();
  for (int i = 1; i < argc; ++i) printf("<%s>", argv[i]);
  return argc - 1;
}"""


def program(tcsim, text, *flags, **options):
    (tcsim.folder / "program.cu").write_text(text)
    return build(tcsim.folder / "program.cu", tcsim.folder / "a program", *flags, **options)


@pytest.mark.parametrize(
    "packing", ["--compress-mode=none", "--compress-mode=speed", "--compress-mode=size"]
)
def test_the_best_ptx_for_the_chip_is_taken(tcsim, packing):
    hello = program(
        tcsim, HELLO, packing, ptx_only("sm_80"), ptx_only("sm_90a"), ptx_only("sm_100f")
    )
    for arch, seen in {"sm_86": 800, "sm_90a": 900, "sm_103a": 1000, "sm_120a": 800}.items():
        assert f"arch {seen}" in execute(tcsim, "--", hello, arch=arch)
    assert "arch=compute_75,code=compute_75" in execute(tcsim, "--", hello, arch="sm_75", status=3)


def test_arguments_and_the_exit_status_pass_through(tcsim):
    arguments = ["--help", "[a,b]", "two words", "", "--"]
    text = execute(tcsim, "--", program(tcsim, HELLO, "-arch=sm_90a"), *arguments, status=5)
    assert "".join(f"<{word}>" for word in arguments) in text
    assert "No such file" in execute(tcsim, "--", "./absent", status=2)
    assert "Segmentation" in execute(tcsim, "--", "sh", "-c", "kill -SEGV $$", status=139)


def test_a_function_that_is_missing_is_named(tcsim):
    text = "int main() { cudaFreeArray(nullptr); }"
    assert "calls cudaFreeArray" in execute(tcsim, "--", program(tcsim, text, HOPPER), status=3)


def test_a_closed_library_is_named(tcsim):
    if not (Path(nvcc_path()).resolve().parents[1] / "lib64/libcufft.so").exists():
        pytest.skip("cuFFT is not installed")
    text = "#include <cufft.h>\nint main() { cufftHandle h; return cufftPlan1d(&h, 64, CUFFT_C2C, 1); }"
    assert "uses libcufft" in execute(tcsim, "--", program(tcsim, text, "-lcufft"), status=3)


def test_a_race_is_told_once_and_fails_the_program(tcsim):
    text = """__global__ void racy(int* out) {
      __shared__ int cells[64];
      cells[threadIdx.x] = threadIdx.x;
      out[threadIdx.x] = cells[63 - threadIdx.x];
    }
    int main() { int* out; cudaMalloc(&out, 256); for (int i = 0; i < 3; ++i) racy<<<1, 64>>>(out); }"""
    racy = program(tcsim, text, HOPPER, "-lineinfo")
    assert "program.cu:4" in execute(tcsim, "--report=report.json", "--", racy, status=1)
    report = json.loads((tcsim.folder / "report.json").read_text())
    messages = [finding["message"] for finding in report["findings"]]
    assert report["launches"] == 3
    assert 0 < len(messages) == len(set(messages))
    execute(tcsim, "--no-check", "--", racy)


def test_a_library_call_gets_a_kernels_checks(tcsim):
    text = """#include <cublas_v2.h>
    int main() {
      cublasHandle_t h; cublasCreate(&h);
      float *x, two = 2; cudaMalloc(&x, 16);
      for (int n : {4, 5}) cublasSscal(h, n, &two, x, 1);
    }"""
    scal = program(tcsim, text, HOPPER, *link_to("libcublas.so.13"))
    execute(tcsim, "--report=report.json", "--", scal, status=1)
    findings = json.loads((tcsim.folder / "report.json").read_text())["findings"]
    assert [f["rule"] for f in findings] == [
        "uninitialized/library-input",
        "out-of-bounds/library-argument",
    ]


def test_a_stale_pointer_is_caught(tcsim):
    text = """__global__ void put(int* p) { *p = 1; }
    int main() { int *p, *q; cudaMalloc(&p, 4); cudaFree(p); cudaMalloc(&q, 4); put<<<1, 1>>>(p); }"""
    assert "out-of-bounds" in execute(tcsim, "--", program(tcsim, text, HOPPER), status=1)


def test_a_capture_has_what_pointers_and_variables_lead_to(tcsim):
    capturable = build(HERE / "captured.cu", tcsim.folder / "captured", HOPPER)
    execute(tcsim, "--capture=saved", "--only=gather", "--sms=4", "--", capturable)
    (saved,) = (tcsim.folder / "saved").iterdir()
    tcsim("run", saved, "--out=out")
    launch = json.loads((saved / "launch.json").read_text())
    result = np.load(tcsim.folder / f"out/{launch['args'][1]['buffer']}.npy").view("i4")
    np.testing.assert_array_equal(result, 3 * np.arange(1, 5)[::-1] + 100)
    assert "already exists" in execute(tcsim, "--capture=saved", "--", capturable, status=2)


def test_the_properties_of_cuda_12_are_where_its_header_has_them(tcsim):
    runtime = PACKAGES / "nvidia/cuda_runtime"
    (tcsim.folder / "old.cpp").write_text("""#include <cuda_runtime_api.h>
    #include <cstdio>
    int main() {
      cudaDeviceProp p; int version;
      cudaGetDeviceProperties(&p, 0); cudaRuntimeGetVersion(&version);
      printf("%d %s %d %d %zu %d", version / 1000, p.name, p.clockRate, p.multiProcessorCount, p.sharedMemPerBlockOptin, p.clusterLaunch);
    }""")
    headers = [f"-I{runtime}/include", f"-I{PACKAGES}/nvidia/cuda_nvcc/include"]
    old = tcsim.folder / "old"
    output_of(
        "g++",
        *headers,
        tcsim.folder / "old.cpp",
        runtime / "lib/libcudart.so.12",
        f"-Wl,--disable-new-dtags,-rpath,{runtime}/lib",
        "-o",
        old,
    )
    assert (
        execute(tcsim, "--sms=7", "--allow=no-launch", "--", old, stderr=False)
        == "12 NVIDIA H100 (tcsim) 1980000 7 232448 1"
    )


def test_a_use_after_free_names_its_cause_and_a_wrapper_s_argument(tcsim):
    text = """namespace lib {
      namespace ops { template <int N> struct Fill {}; }
      template <class Op> __global__ void run(int* p) { *p = 1; }
    }
    int main() {
      int* p;
      cudaMalloc(&p, 4);
      cudaFree(p);
      lib::run<lib::ops::Fill<3>><<<1, 1>>>(p);
      cudaDeviceSynchronize();
    }"""
    said = execute(tcsim, "--", program(tcsim, text, HOPPER), status=1)
    assert "in run<Fill>:" in said
    assert "has been freed" in said
