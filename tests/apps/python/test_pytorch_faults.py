"""Mistakes in PyTorch programs that a card usually hides, each beside its mended twin."""

from contextlib import nullcontext

import pytest
import tcsim
import torch
import triton
import triton.language as tl

either = pytest.mark.parametrize("mended", [False, True])


@triton.jit
def twice(x, out, n):
    at = tl.arange(0, 128)
    tl.store(out + at, 2 * tl.load(x + at, at < n), at < n)


@pytest.fixture(autouse=True)
def card():
    with tcsim.simulate("sm_90a", allow=["no-launch"]) as session:
        yield session
        torch.cuda.synchronize()


def fails_unless(mended, words):
    return nullcontext() if mended else pytest.raises(tcsim.KernelError, match=f"(?s){words}")


def forked():
    x, y = torch.ones(128, device="cuda"), torch.zeros(128, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    return x, y, side


@either
def test_freeing_a_tensor_gives_no_order(mended):
    x, y, side = forked()
    with torch.cuda.stream(side):
        twice[1,](x + 0, y, 128)
    if mended:
        torch.cuda.current_stream().wait_stream(side)
    with fails_unless(mended, "race.*aten::sum.*twice"):
        assert y.sum().item() == 256


@pytest.mark.parametrize("cure", [None, "record_stream", "wait", "late wait"])
def test_a_freed_tensor_may_be_reused_at_once(cure):
    x, y, side = forked()
    with torch.cuda.stream(side):
        twice[1,](x, y, 128)
    if cure == "record_stream":
        x.record_stream(side)
    del x
    if cure == "wait":
        torch.cuda.current_stream().wait_stream(side)
    torch.cuda.empty_cache()  # On an H200, this does not keep a small block from being reused.
    z = torch.empty(128, device="cuda")
    if cure == "late wait":
        torch.cuda.current_stream().wait_stream(side)
    with fails_unless(cure, "race.*twice.*tensor 'x'.*record_stream"):
        z.fill_(7)
        torch.cuda.synchronize()


def test_autograd_records_its_own_streams():
    x = torch.ones(128, device="cuda", requires_grad=True)
    side, main = torch.cuda.Stream(), torch.cuda.current_stream()
    side.wait_stream(main)
    with torch.cuda.stream(side):
        y = x * 2 * 3
    main.wait_stream(side)
    (y * 5 * 7).sum().backward()
    assert x.grad.tolist() == [210] * 128


@either
def test_a_non_blocking_download_must_be_waited_for(mended):
    x, y, _ = forked()
    twice[1,](x, y, 128)
    with fails_unless(mended, "race.*aten::copy_"):
        on_host = y.to("cpu", non_blocking=True)
        if mended:
            torch.cuda.current_stream().synchronize()
        assert on_host.sum() == 256
        torch.cuda.synchronize()


@either
def test_a_non_blocking_upload_must_be_waited_for(mended):
    staging = torch.ones(128).pin_memory()
    with fails_unless(mended, "race.*aten::copy_"):
        x = staging.cuda(non_blocking=not mended)
        staging.fill_(2)
        assert x.sum().item() == 128


def test_non_blocking_copies_that_need_no_wait():
    batches = [torch.full((64,), float(i)).pin_memory().cuda(non_blocking=True) for i in range(4)]
    pageable = torch.empty(64)
    pageable.copy_(sum(batches), non_blocking=True)
    assert pageable.tolist() == [6] * 64


def partly_written(dtype=torch.float32):
    out = torch.empty(128, device="cuda", dtype=dtype)
    twice[1,](torch.ones(128, device="cuda", dtype=dtype), out, 100)
    return out


USES = {
    "sum": lambda x: x.sum().item(),
    "chain": lambda x: (x.clone() * 2)[90:].float().max().item(),
    "comparison": lambda x: bool((x > 5).any()),
    "in place": lambda x: x.add_(1)[-1].item(),
    "shape": lambda x: x.nonzero(),
    "index": lambda x: torch.ones(3, device="cuda")[x.long()].sum().item(),
    "kernel": lambda x: (twice[1,](x + 1, out := torch.empty_like(x), 128), out.cpu()),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.int32])
@pytest.mark.parametrize("use", USES)
def test_never_written_bytes_pass_through_operators(use, dtype):
    with fails_unless(False, "uninitialized"):
        USES[use](partly_written(dtype))


def test_the_finding_names_the_first_read():
    with fails_unless(False, "aten::sum.* read from byte 400 of tensor 'out'"):
        (partly_written().sum() + 1).item()


IGNORING_USES = {
    "slice": lambda x, _: (x * 1)[:100],
    "where": lambda x, valid: torch.where(valid, x, 0),
    "masked_fill_": lambda x, valid: x.masked_fill_(~valid, 0),
    "mask": lambda x, valid: x[valid],
    "index_put_": lambda x, valid: x.index_put_((~valid,), x.new_zeros(())),
    "cat": lambda x, _: torch.cat([x, x]).view(2, 128)[1, :100],
    "rows of a product": lambda x, _: (x.view(32, 4) @ x.new_ones(4, 1))[:25],
    "beta = 0": lambda x, _: torch.addmv(x, x.new_ones(128, 1), x.new_full((1,), 2), beta=0)[:100],
    "dropout": lambda x, _: torch.dropout(x, 1e-9, True)[:100],
    "out": lambda x, valid: torch.mul(valid, 2.0, out=x),
}


@pytest.mark.parametrize("use", IGNORING_USES)
def test_never_written_bytes_that_no_result_depends_on_are_no_fault(card, use):
    valid = torch.arange(128, device="cuda") < 100
    assert IGNORING_USES[use](partly_written(), valid).sum().item() == 200
    assert card.findings == []


def test_the_host_gets_poison_and_a_warning(card):
    assert partly_written().cpu()[100:].isnan().all()
    assert [finding.rule for finding in card.findings] == ["uninitialized/copied-to-host"]


def test_memory_statistics_and_running_out():
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    torch.empty(1024, device="cuda")
    assert torch.cuda.memory_allocated() == before
    assert torch.cuda.max_memory_allocated() == before + 4096
    assert "Allocated memory" in torch.cuda.memory_summary()
    with pytest.raises(RuntimeError, match="out of memory"):
        torch.empty(1 << 40, device="cuda")
