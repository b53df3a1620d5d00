"""One small case for each framework. tests/corpus/packages.py has other people's kernels."""

import ctypes
import os
import subprocess
import sys
from pathlib import Path

import pytest
import tcsim
import torch


def test_cute_dsl_by_both_of_its_launchers():
    with tcsim.simulate("sm_100a", sms=6):
        import cutlass
        from cutlass import cute
        from cutlass.cute.runtime import from_dlpack

        from tests.kernels.cute_kernels import increment

        x = torch.zeros(32, device="cuda")
        increment(from_dlpack(x))
        cute.compile(increment, from_dlpack(x, enable_tvm_ffi=True), options="--enable-tvm-ffi")(x)
        assert x.tolist() == [2] * 32
        assert cutlass.utils.HardwareInfo().get_max_active_clusters(2) == 3

        increment(from_dlpack(x[:8].clone()))
        with pytest.raises(tcsim.KernelError, match="out-of-bounds") as caught:
            torch.cuda.synchronize()
    assert caught.value.findings[0].sites[0].source.startswith("cute_kernels.py:")


def test_inline_assembly_in_cute_dsl_has_its_own_line():
    with tcsim.simulate("sm_100a") as session:
        from tests.kernels.cute_kernels import trap

        trap()
        with pytest.raises(tcsim.KernelError, match=r"\| llvm\.inline_asm"):
            session.check()


def test_the_runtime_of_cuda_bindings():
    with tcsim.simulate("sm_90a", sms=5):
        from cuda.bindings import runtime

        assert runtime.cudaGetDeviceProperties(0)[1].multiProcessorCount == 5


def test_tilelang():
    with tcsim.simulate("sm_90a") as session:
        from tests.kernels.tilelang_kernels import gemm

        a, b = torch.randint(-3, 4, (2, 64, 64), device="cuda").half()
        assert torch.equal(gemm(64, 64, 64)(a, b), a.float() @ b.float())
    assert any("wgmma" in used["instruction"] for used in session.report["evidence"])


def test_tilelang_gives_lines_of_python():
    with tcsim.simulate("sm_90a") as session:
        from tests.kernels.tilelang_kernels import racing_blocks

        racing_blocks()()
        with pytest.raises(tcsim.KernelError, match=r"\| out\[i\] = block"):
            session.check()


def test_cupy():
    with tcsim.simulate("sm_90a"):
        import cupy

        twice = cupy.RawKernel(
            'extern "C" __global__ void twice(float* x) { x[threadIdx.x] *= 2; }', "twice"
        )
        x = cupy.arange(32, dtype="float32")
        twice((1,), (32,), (x,))
        assert x.sum().item() == 31 * 32

        twice((1,), (33,), (x,))
        with pytest.raises(tcsim.KernelError, match="out-of-bounds"):
            torch.cuda.synchronize()


def test_freeing_a_cupy_array_gives_no_order():
    with tcsim.simulate("sm_90a") as session:
        import cupy

        x = cupy.zeros(32)
        cupy.cuda.Device().synchronize()
        with cupy.cuda.Stream(non_blocking=True):
            x += x + 1
        x += 1
        with pytest.raises(tcsim.KernelError, match="race"):
            session.check()


EXTENSION = """
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_like.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>

void launch(const float* x, float* y, int count, cudaStream_t stream);

TORCH_LIBRARY(example, library) {
  library.def("twice", [](const at::Tensor& x) {
    TORCH_CHECK(x.is_cuda());
    at::Tensor y = at::empty_like(x);
    launch(x.data_ptr<float>(), y.data_ptr<float>(), 32, c10::cuda::getCurrentCUDAStream());
    return y;
  });
}
"""
KERNEL = """__global__ void twice(const float* x, float* y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }
void launch(const float* x, float* y, int count, cudaStream_t stream) {
  twice<<<1, count, 0, stream>>>(x, y);
}
"""


def test_an_extension(tmp_path):
    (tmp_path / "extension.cpp").write_text(EXTENSION)
    (tmp_path / "kernel.cu").write_text(KERNEL)
    with tcsim.simulate("sm_90a"):
        from torch.utils.cpp_extension import load

        load(
            "example",
            [str(tmp_path / "extension.cpp"), str(tmp_path / "kernel.cu")],
            extra_cuda_cflags=["-gencode=arch=compute_90a,code=sm_90a"],
            build_directory=tmp_path,
            is_python_module=False,
        )
        x = torch.arange(32.0, device="cuda")
        assert torch.equal(torch.ops.example.twice(x), 2 * x)
        with pytest.raises(tcsim.KernelError, match=r"kernel\.cu:1"):
            torch.ops.example.twice(x[:8].clone()).cpu()


def test_what_is_unsupported_raises_and_python_goes_on():
    with pytest.raises(tcsim.UnsupportedError, match="cuTexRefCreate"), tcsim.simulate("sm_90a"):
        ctypes.CDLL("libcuda.so.1").cuTexRefCreate(None)


def test_a_version_that_breaks_a_hook_is_named(tmp_path):
    (tmp_path / "triton.py").write_text('__version__ = "9.0"')
    script = "import tcsim\nwith tcsim.simulate('sm_90a'):\n  import triton"
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(tcsim.__file__).parents[1])},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "tcsim cannot adapt triton 9.0" in done.stderr
    assert "tested with Triton 3.6" in done.stderr
