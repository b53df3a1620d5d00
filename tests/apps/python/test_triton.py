"""Triton kernels, launched as their authors launch them: on PyTorch's tensors where it is installed."""

import importlib.util
import warnings
from contextvars import ContextVar
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import tcsim
import triton
import triton.language as tl
from tcsim import packing
from tcsim.triton import Tensor, simulate
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.runtime import _allocation
from triton.tools.tensor_descriptor import TensorDescriptor

from tests.kernels import triton_kernels as kernels

RANDOM = np.random.default_rng(0)
F16 = {
    "sm_90a": "wgmma.m64n64k16.f32.f16.f16",
    "sm_100a": "tcgen05.mma.cta_group::1.kind::f16.m64n64k16.f32.f16.f16",
    "sm_80": "mma.m16n8k16.f32.f16.f16.f32",
}


def tensors(*arrays):
    if importlib.util.find_spec("torch") is None:
        return [Tensor(array) for array in arrays]
    import torch

    return [
        torch.from_numpy(x.view(f"i{x.itemsize}")).view(getattr(torch, x.dtype.name))
        for x in arrays
    ]


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float16)


@pytest.fixture(params=["sm_90a", "sm_100a"])
def arch(request):
    with simulate(request.param):
        yield request.param


def test_a_matmul_has_the_instructions_bits(arch):
    a, b, d = normal(100, 112), normal(112, 80), np.zeros((100, 80), np.float32)
    kernels.gemm[2, 2](*tensors(a, b, d), 100, 80, 112, 64, 64, 32)
    assert tcsim.compare(tcsim.gemm(F16[arch], a, b, arch=arch), d) is None
    np.testing.assert_allclose(d, np.float64(a) @ np.float64(b), atol=1e-4)


@pytest.mark.parametrize("arch", F16)
def test_tensor_descriptors_from_the_host_and_the_device(arch, tmp_path, monkeypatch):
    # torch.compile leaves an allocator set.
    unset = ContextVar("allocator", default=_allocation.NullAllocator())  # noqa: B039
    monkeypatch.setattr(_allocation, "_allocator", unset)
    a, b, d, e = normal(128, 96), normal(64, 96), *np.zeros((2, 128, 64), np.float32)
    maps = [
        TensorDescriptor.from_tensor(x, [64, width])
        for x, width in zip(tensors(a, b, d), (32, 32, 64), strict=True)
    ]
    with simulate(arch, capture=tmp_path):
        kernels.gemm_by_descriptors[1, 2](*maps, 96, 64, 64, 32)
        with warnings.catch_warnings(record=True) as said:
            warnings.simplefilter("always")
            kernels.gemm_by_device_descriptors[1, 2](*tensors(a, b, e), 128, 64, 96, 64, 64, 32)
    assert any("set_allocator" in str(w.message) for w in said) == (arch != "sm_80")
    saved = (
        tcsim.run(tmp_path / "0001-gemm_by_descriptors")
        .buffers["d"]
        .view(np.float32)
        .ravel()[: d.size]
    )
    for result in (d, e, saved):
        assert tcsim.compare(tcsim.gemm(F16[arch], a, b.T, arch=arch), result) is None


@pytest.mark.parametrize("format", ["e4m3", "e2m1"])
def test_a_block_scaled_matmul_is_exact(arch, format):
    a, b = RANDOM.integers(-4, 5, (2, 128, 256))
    sfa, sfb = 2.0 ** RANDOM.integers(-1, 2, (2, 128, 8))
    d = np.zeros((128, 128), np.float32)
    packed = [packing.pack(x, format) for x in (a, b)]
    packed = [x.view(ml_dtypes.float8_e4m3fn) if format == "e4m3" else x for x in packed]
    scales = [packing.encode(x, "ue8m0") for x in (sfa, sfb)]
    kernels.scaled_gemm[1,](*tensors(*packed, *scales, d), 256, format, format, 32, 128)
    np.testing.assert_array_equal(d, (a * sfa.repeat(32, 1)) @ (b * sfb.repeat(32, 1)).T)


@pytest.mark.parametrize("causal", [False, True])
def test_fused_attention(arch, causal):
    q, k, v, out = (normal(2, 200, 64) for _ in range(4))
    kernels.attention[4, 2](
        *tensors(q, k, v, out, np.zeros(400, np.float32)), 200, 0.125, causal, 64, 64
    )
    weights = np.exp(np.float64(q) @ np.float64(k).swapaxes(1, 2) / 8)
    weights = np.tril(weights) if causal else weights
    np.testing.assert_allclose(out, weights @ v / weights.sum(-1, keepdims=True), atol=2e-3)


@gluon.jit
def gluon_double(x):
    at = x + gl.arange(0, 128, gl.BlockedLayout([1], [32], [4], [0]))
    gl.store(at, 2 * gl.load(at))


def test_a_gluon_kernel(arch):
    x = np.arange(128, dtype=np.int32)
    gluon_double[1,](*tensors(x))
    np.testing.assert_array_equal(x, 2 * np.arange(128))


@triton.autotune([triton.Config({"BLOCK": size}) for size in (32, 64, 256)], key=[])
@triton.jit
def mark(x, BLOCK: tl.constexpr):
    tl.store(x + tl.arange(0, BLOCK), 1)  # It has no mask.


def test_autotuning_takes_the_stated_configuration():
    for config, count in ((0, 32), (1, 64), ({"BLOCK": 32}, 32)):
        x = np.zeros(128, np.int32)
        with simulate("sm_90a", config=config):
            mark[1,](*tensors(x))
        assert x.sum() == count
    with (
        simulate("sm_90a", config={"BLOCK": 7}),
        pytest.raises(tcsim.InputError, match="2: BLOCK: 256"),
    ):
        mark[1,](*tensors(x))


def test_a_finding_points_at_the_python_line():
    with simulate("sm_100a", config=2), pytest.raises(tcsim.KernelError) as caught:
        mark[1,](*tensors(np.zeros(128, np.int32)))
    file, line = caught.value.findings[0].sites[0].source.split(":")
    assert "It has no mask" in Path(__file__).with_name(file).read_text().split("\n")[int(line) - 1]


def test_a_declared_product_names_a_kernel_s_parameters():
    a, b, d = normal(64, 64), normal(64, 64), np.zeros((64, 64), np.float32)

    def launch(product):
        with simulate("sm_90a", expect=product):
            kernels.gemm[1, 1](*tensors(a, b, d), 64, 64, 64, 64, 64, 32)

    launch("d[m,n] = a[m,k] * b[k,n]")
    with pytest.raises(tcsim.KernelError, match=r"in place of a\[0,0\] \* b\[1,0\]"):
        launch("d[m,n] = a[m,k] * b[n,k]")
