"""PyTorch's cuda device, and Triton on it. The CPU's own results are the reference."""

import json
from pathlib import Path

import pytest
import tcsim
import tcsim.triton
import torch
import triton
import triton.language as tl
from torch.nn import functional
from torch.testing import assert_close
from triton.tools.tensor_descriptor import TensorDescriptor

from tests.kernels import triton_kernels as kernels


@pytest.fixture
def card():
    with tcsim.simulate("sm_90a") as session:
        yield session


@pytest.fixture
def blackwell():
    with tcsim.simulate("sm_100a", allow=["no-launch"]) as session:
        yield session


@triton.jit
def copy(x, y, BLOCK: tl.constexpr):
    at = tl.arange(0, BLOCK)
    tl.store(y + at, tl.load(x + at))


def test_the_card_is_there_only_in_the_block_and_has_its_chip():
    for arch, sms, capability in (("sm_90a", None, (9, 0)), ("sm_100a", 4, (10, 0))):
        with tcsim.simulate(arch, sms=sms):
            assert (torch.cuda.is_available(), torch.cuda.device_count()) == (True, 1)
            assert torch.cuda.get_device_capability() == capability
            assert torch.cuda.get_device_properties().multi_processor_count == (sms or 132)
            x, y = torch.arange(32.0).cuda(), torch.empty(32, device="cuda")
            assert f".target {arch}" in copy[1,](x, y, 32).asm["ptx"]
        assert not torch.cuda.is_available()
        assert y.tolist() == list(range(32))
    with pytest.raises(tcsim.InputError, match="sms is 999"), tcsim.simulate("sm_90a", sms=999):
        pass


OPERATORS = {
    "views": lambda x: x.t()[1:, ::2].reshape(-1).flip(0),
    "scalars": lambda x: (x + 2).remainder(1.5) * torch.where(x > 0, 1.0, x) + (x.int() & 3),
    "wide masks": lambda x: x * ((x.int() & 0x8000_0001) >> 30 ^ (x.char() | 0xF0)),
    "indices": lambda x: x[torch.tensor([3, 1])] + x[x > 0].sum() + x.topk(2).values.mean(),
    "in place": lambda x: x.clone().index_fill_(0, x.new_ones(1).long(), 3).mul_(x),
    "layers": lambda x: functional.rms_norm(functional.gelu(x @ x), [8]).softmax(-1),
    "convolution": lambda x: functional.conv1d(x[None], x[:, :, None]),
    "attention": lambda x: functional.scaled_dot_product_attention(
        *[x[None, None]] * 3, is_causal=True
    ),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_operators_and_their_gradients(card, name):
    results = []
    for device in ("cpu", "cuda"):
        x = torch.randn(8, 8, generator=torch.Generator().manual_seed(0)).to(device)
        y = OPERATORS[name](x.requires_grad_())
        y.square().sum().backward()
        assert (y.device.type, x.grad.device.type) == (device, device)
        results.append([y.cpu(), x.grad.cpu()])
    assert_close(*results, atol=1e-4, rtol=1e-4)


def test_devices_are_kept_apart(card):
    with torch.device("cuda"):
        x = torch.ones(4)
    assert (x.is_cuda, x.device, x.cpu().is_cuda) == (True, torch.device("cuda:0"), False)
    with pytest.raises(RuntimeError, match="same device"):
        x + torch.ones(4)
    for source in (x, x.cpu()):
        with pytest.raises(ValueError, match="cpu tensor"):
            copy[1,](source, torch.ones(4), 4)


def test_generators_repeat_and_leave_the_cpus_alone(card):
    torch.manual_seed(1)
    on_cpu = torch.get_rng_state()
    first, second = torch.randn(99, device="cuda"), torch.randn(99, device="cuda")
    assert not torch.equal(first, second)
    assert torch.equal(on_cpu, torch.get_rng_state())
    own = torch.Generator("cuda").manual_seed(1)
    assert torch.equal(first, torch.randn(99, device="cuda", generator=own))


def test_a_kernel_runs_in_backward_on_its_stream(card):
    side, streams = torch.cuda.Stream(), []

    class Copy(torch.autograd.Function):
        forward = staticmethod(lambda _, x: x.clone())

        @staticmethod
        def backward(_, gradient):
            streams.append(torch.cuda.current_stream())
            out = torch.empty_like(gradient)
            copy[1,](gradient, out, 32)
            return out

    with torch.cuda.stream(side):
        x = torch.ones(32, device="cuda", requires_grad=True)
        (Copy.apply(x) * 3).sum().backward()
        torch.cuda.current_stream().record_event().synchronize()
    assert (x.grad.tolist(), streams, card.report["launches"]) == ([3] * 32, [side], 1)


def test_an_operator_and_a_kernel_on_two_streams_race(card):
    x, y = torch.zeros(2, 32, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        copy[1,](x, y, 32)
        x.add_(1)
    with pytest.raises(tcsim.KernelError, match=r"(?s)race.*aten::add_"):
        copy[1,](x, y, 32)


@pytest.mark.parametrize(
    ("element", "scale", "block"), [("e4m3", "ue8m0", 32), ("e2m1", "ue4m3", 16)]
)
def test_scaled_mm_takes_block_scales(blackwell, element, scale, block):
    random = torch.Generator().manual_seed(0)
    values = torch.randint(-4, 5, (2, 256, 256), generator=random).double()
    scales = 2.0 ** torch.randint(-1, 2, (2, 256, 256 // block), generator=random).double()
    types = {"e4m3": torch.float8_e4m3fn, "e2m1": torch.float4_e2m1fn_x2}
    types |= {"ue8m0": torch.float8_e8m0fnu, "ue4m3": torch.float8_e4m3fn}

    def on_card(pack, tensor, format):
        return torch.from_numpy(pack(tensor.numpy(), format)).cuda().view(types[format])

    a, b = (on_card(tcsim.packing.pack, x, element) for x in values)
    sfa, sfb = (on_card(tcsim.packing.pack_scales, x, scale).flatten() for x in scales)
    exact_a, exact_b = values * scales.repeat_interleave(block, 2)
    d = torch._scaled_mm(a, b.t(), sfa, sfb, out_dtype=torch.float32)
    assert torch.equal(d.cpu().double(), exact_a @ exact_b.t())


@triton.jit
def gather(pointers, out):
    source = tl.load(pointers + tl.program_id(0)).to(tl.pointer_type(tl.float32))
    tl.store(out + tl.program_id(0), tl.load(source))


def test_pointers_stored_in_a_tensor(card):
    sources = [torch.full((1,), float(i), device="cuda") for i in range(3)]
    pointers, out = torch.tensor([s.data_ptr() for s in sources]).cuda(), torch.empty(3).cuda()
    gather[3,](pointers, out)
    assert out.tolist() == [0, 1, 2]
    del sources[1]
    with pytest.raises(tcsim.KernelError, match="out-of-bounds"):
        gather[3,](pointers, out)


def test_an_empty_tensor_is_unwritten_until_an_operator_writes_it(card):
    x, y = torch.empty(4, 8, device="cuda"), torch.empty(32, device="cuda")
    x[:, :7] = 1
    copy[1,](x, y, 32)
    with pytest.raises(tcsim.KernelError, match=r"(?s)uninitialized.*tensor 'x'"):
        y.sum().item()
    x[:, 7] = 1
    copy[1,](x, y, 32)
    assert y.sum() == 32


@triton.jit
def increment(x):
    tl.store(x, tl.load(x) + 1)


def test_a_scalar_that_every_warp_loads_and_one_stores_is_no_race(card):
    x = torch.zeros(1, device="cuda")
    increment[1,](x)
    assert (x.item(), card.findings) == (1, [])


def test_an_error_is_raised_each_time_and_the_card_goes_on(tmp_path):
    report = tmp_path / "report.json"
    with tcsim.simulate("sm_90a", report=report, capture=tmp_path / "saved", only="copy"):
        x, short = torch.ones(32, device="cuda"), torch.zeros(31, device="cuda")
        for _ in range(2):
            with pytest.raises(tcsim.KernelError, match="tensor 'y', which has 124 bytes"):
                copy[1,](x, short, 32)
        copy[1,](x + 1, x, 32)
    assert x.tolist() == [2] * 32
    saved = json.loads(report.read_text())
    assert (saved["ok"], saved["launches"], len(saved["findings"])) == (False, 3, 1)
    assert saved["findings"][0]["sites"][0]["source"].startswith(Path(__file__).name)
    assert tcsim.run(tmp_path / "saved/0003-copy").ok


def test_descriptors_and_the_allocator_rule(card):
    a, b = (torch.randint(-3, 4, (n, 96), device="cuda").half() for n in (128, 64))
    d, e = torch.empty(2, 128, 64, device="cuda")
    maps = [TensorDescriptor.from_tensor(x, [64, n]) for x, n in ((a, 32), (b, 32), (d, 64))]
    kernels.gemm_by_descriptors[1, 2](*maps, 96, 64, 64, 32)
    assert torch.equal(d, a.float() @ b.float().t())
    with pytest.raises(RuntimeError, match="set_allocator"):
        kernels.gemm_by_device_descriptors[1, 2](a, b, e, 128, 64, 96, 64, 64, 32)


@triton.jit
def store_bf16(out, value: tl.bfloat16):
    tl.store(out, value)


@pytest.mark.parametrize(
    ("simulate", "device"), [(tcsim.simulate, "cuda"), (tcsim.triton.simulate, "cpu")]
)
def test_a_bf16_scalar_is_truncated_as_the_launcher_does(simulate, device):
    with simulate("sm_90a"):
        out = torch.zeros(1, dtype=torch.bfloat16, device=device)
        store_bf16[1,](out, 1 + 2**-7 - 2**-20)
    assert out.item() == 1


@triton.autotune([triton.Config({"BLOCK": size}) for size in (8, 16)], key=[])
@triton.jit
def mark(x, BLOCK: tl.constexpr):
    tl.store(x + tl.arange(0, BLOCK), 1)


@pytest.mark.parametrize(("config", "count"), [({"BLOCK": 16}, 16), ({"OTHER": 3}, 8), (5, 8)])
def test_a_configuration_is_only_for_kernels_that_have_it(config, count):
    with tcsim.simulate("sm_90a", config=config):
        x = torch.zeros(32, device="cuda")
        mark[1,](x)
    assert x.sum() == count


def test_benchmarks_run_once_and_give_no_time(card):
    x, times = torch.zeros(32, device="cuda"), []

    @triton.testing.perf_report(triton.testing.Benchmark(["n"], [8, 9], "line", [0], [""], "", {}))
    def benchmark(n, line):
        times.extend(triton.testing.do_bench(lambda: mark[1,](x), quantiles=[0.5, 0.8]))

    benchmark.run(print_data=True)
    assert (str(times), card.report["launches"]) == ("[0.01, 0.01]", 1)
    assert any("no timing is modelled" in note for note in card.report["notes"])


@pytest.mark.slow
def test_torch_compile(card):
    def layer(x):
        y = (x.sin() * 2).softmax(-1)
        torch._dynamo.graph_break()
        return y / y.amax()

    x = torch.randn(8, 64, device="cuda", requires_grad=True)
    y = torch.compile(layer)(x)
    assert_close(y, layer(x))
    assert_close(*(torch.autograd.grad(out.sum(), x) for out in (y, layer(x))))
    assert card.report["launches"] >= 3
