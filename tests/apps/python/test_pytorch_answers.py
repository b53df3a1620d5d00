"""PyTorch's operators answer as they did on an H200: refusals, types, strides and values."""

import os
import subprocess
import sys

import pytest
import tcsim
import torch
import triton
import triton.language as tl
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

FP8 = torch.float8_e4m3fn


@pytest.fixture(autouse=True)
def card():
    with tcsim.simulate("sm_90a") as session:
        yield session


def ones(*shape, dtype=torch.float32):
    return torch.ones(*shape).to(dtype).cuda()


def deterministic(function):
    torch.use_deterministic_algorithms(True)
    try:
        return function()
    finally:
        torch.use_deterministic_algorithms(False)


def flash(query):
    with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
        return functional.scaled_dot_product_attention(query, query, query)


REFUSED = {
    "not implemented for 'Int'": lambda: ones(4, 4).int() @ ones(4, 4).int(),
    "same dtype": lambda: torch.addmm(ones(4), ones(4, 4).half(), ones(4, 4).half()),
    "greater than 16": lambda: torch._int_mm(ones(8, 8).char(), ones(8, 8).char()),
    "column-major": lambda: torch._scaled_mm(*[ones(32, 32, dtype=FP8)] * 2, ones(1), ones(1)),
    "expected scalar type Half": lambda: functional.layer_norm(ones(4, 8).half(), [8], ones(8)),
    "same device": lambda: torch.stack([ones(()), torch.tensor(1.0)]),
    "deterministic": lambda: deterministic(lambda: ones(8).histc()),
    "No available kernel": lambda: flash(ones(1, 2, 8, 16)),
}


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("message", REFUSED)
def test_what_a_card_refuses_is_refused(message):
    with pytest.raises(RuntimeError, match=message):
        REFUSED[message]()


def test_results_have_a_cards_types_strides_and_values():
    norm = torch.native_layer_norm(ones(4, 8).half(), [8], None, None, 1e-5)
    assert [x.dtype for x in norm] == [torch.float16, torch.float32, torch.float32]
    assert functional.avg_pool3d(ones(1, 1, 2, 2, 2).half(), 2).item() == 1
    query = ones(2, 4, 16, 64)
    assert functional.scaled_dot_product_attention(*[query] * 3).stride() == (4096, 64, 256, 1)
    assert (ones(1) * 5 / 3).item() == 1.6666667461395264
    extremes = torch.tensor([torch.nan, torch.inf, -3e9]).cuda()
    assert extremes.int().tolist() == [0, 2**31 - 1, -(2**31)]
    sums = ones(1).half().zero_().index_add_(0, ones(3000).long() - 1, ones(3000).half())
    assert sums.item() == 2048


def test_tf32_follows_the_switches(request):
    x = torch.full((64, 64), 1 + 1 / 4096).cuda()
    assert (x @ x)[0, 0] > 64
    request.addfinalizer(lambda: setattr(torch.backends.cuda.matmul, "allow_tf32", False))
    torch.backends.cuda.matmul.allow_tf32 = True
    assert (x @ x)[0, 0] == 64
    assert functional.conv1d(x[None], x[:, :, None])[0, 0, 0] == 64


@pytest.mark.parametrize("kind", [torch.nn.LSTM, torch.nn.GRU])
def test_recurrent_layers_equal_the_cpus(kind):
    layer, x = kind(4, 8), torch.randn(3, 2, 4, requires_grad=True)
    expected = torch.autograd.grad(layer(x)[0].sum(), x)
    torch.testing.assert_close(torch.autograd.grad(layer.cuda()(x.cuda())[0].sum(), x), expected)


def test_sparse_gradients_accumulate():
    table = torch.nn.Embedding(3, 1, sparse=True).cuda()
    for index in (0, 1):
        table(torch.tensor([1, index]).cuda()).sum().backward()
    assert table.weight.grad.to_dense().flatten().tolist() == [1, 3, 0]


def test_memory_is_counted():
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    torch.empty(1 << 20, device="cuda")
    assert torch.cuda.memory_allocated() == before
    assert torch.cuda.max_memory_allocated() == before + (4 << 20)


def test_a_graph_runs_its_operators_at_each_replay():
    x, graph = ones(16, 16), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = (x.add_(1) @ x).relu().sum(0)
    for value in (2, 3):
        graph.replay()
        assert y.tolist() == [256 * value**2] * 16


@triton.jit
def add_up(out, BLOCK: tl.constexpr):
    tl.atomic_add(out, 1.0)


@pytest.mark.parametrize(("reset", "total"), [(None, 2), (["out"], 1)])
def test_an_autotuned_kernel_has_a_trial_run(reset, total):
    configs = [triton.Config({"BLOCK": block}) for block in (1, 2)]
    out = torch.zeros(1).cuda()
    triton.autotune(configs, key=[], reset_to_zero=reset)(add_up)[1,](out)
    assert out.item() == total


def test_every_configuration_can_be_checked():
    configs = [triton.Config({"BLOCK": block}) for block in (1, 2, 4)]
    with tcsim.simulate("sm_90a", config="all") as session:
        triton.autotune(configs, key=[])(add_up)[1,](torch.zeros(1).cuda())
    assert session.report["launches"] == 4


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_profiler_lists_launches():
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        add_up[1,](ones(1), 1)
    assert "add_up" in profile.key_averages().table()


def test_a_child_process_has_the_card_and_its_findings_count(card):
    query = ["nvidia-smi", "--query-gpu=name,compute_cap", "--format=csv,noheader"]
    assert subprocess.check_output(query, text=True) == "NVIDIA H100 (tcsim), 9.0\n"
    ptx = ".version 8.0\\n.target sm_90\\n.address_size 64\\n.visible .entry k(){trap;}"
    script = f"""from ctypes import *
cuda, handles = CDLL("libcuda.so.1"), (c_void_p * 3)()
cuda.cuInit(0), cuda.cuCtxCreate_v2(handles, 0, 0), cuda.cuModuleLoadData(byref(handles, 8), b"{ptx}")
cuda.cuModuleGetFunction(byref(handles, 16), c_void_p(handles[1]), b"k")
cuda.cuLaunchKernel(c_void_p(handles[2]), 1, 1, 1, 1, 1, 1, 0, None, None, None)"""
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ)
    with pytest.raises(tcsim.KernelError, match="trap"):
        card.check()
