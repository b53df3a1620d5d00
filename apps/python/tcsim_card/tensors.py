"""The memory of `cuda` tensors, as the host reaches it."""

from collections import deque
from collections.abc import Iterator
from ctypes import c_uint64
from itertools import product
from math import prod
from typing import Any

import torch

from . import card

CPU = torch.device("cpu")
_MOST_SLICES = (
    256  # A view with more 2D slices counts as one range, from its first byte to its last.
)
_in_flight: deque[Any] = deque()  # Pinned storages that a copy may still be using.


def is_pinned(tensor: Any) -> bool:
    return not tensor.is_cuda and bool(card.library().tcsim_is_allocated(tensor.data_ptr()))


def host_view(tensor: Any) -> Any:
    """A CPU tensor that shares the memory of a `cuda` or pinned tensor, unseen by the checks."""
    if not (tensor.is_cuda or is_pinned(tensor)):
        return tensor
    if tensor.numel() == 0:
        return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype)
    storage = tensor.untyped_storage()
    address = card.library().tcsim_host_address(storage.data_ptr())
    if address is None:
        raise RuntimeError(f"a tensor's memory at {storage.data_ptr():#x} is in no allocation")
    shared = torch._C._construct_storage_from_data_pointer(address, CPU, storage.nbytes())
    view = torch.empty(0, dtype=tensor.dtype)
    view.set_(shared, tensor.storage_offset(), tensor.shape, tensor.stride())
    torch._C._set_conj(view, tensor.is_conj())
    torch._C._set_neg(view, tensor.is_neg())
    return view


def to_device(result: Any) -> Any:
    tensor = torch.empty_like(result, device="cuda")
    host_view(tensor).copy_(result)
    return tensor


def submit_accesses(operator: str, inputs: list[Any], outputs: list[Any]) -> None:
    """Reports an operator's reads and writes to the checks, as work on the current stream."""
    words = [
        word
        for writes, tensors in enumerate((inputs, outputs))
        for tensor in tensors
        if (tensor.is_cuda or is_pinned(tensor)) and tensor.numel() != 0
        for address, width, rows, pitch in _slices(tensor)
        for word in (address, width, writes, rows, pitch)
    ]
    stream = torch._C._cuda_getCurrentRawStream(0)
    array = (c_uint64 * len(words))(*words)
    card.library().tcsim_submit_accesses(stream, operator.encode(), array, len(words))
    _hold_pinned([tensor for tensor in (*inputs, *outputs) if is_pinned(tensor)])


def _hold_pinned(tensors: list[Any]) -> None:
    """Keeps pinned memory from being reused before its copy has ended, as PyTorch's own copy does."""
    if not tensors:
        return
    while _in_flight and not card.library().tcsim_is_in_flight(_in_flight[0].data_ptr()):
        _in_flight.popleft()
    _in_flight.extend(tensor.untyped_storage() for tensor in tensors)


def _slices(tensor: Any) -> Iterator[tuple[int, int, int, int]]:
    """A tensor's bytes as 2D slices: an address, a width, a count of rows and their pitch."""
    axes: list[tuple[int, int]] = [(1, tensor.itemsize)]  # A step in bytes, and a count.
    for stride, count in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        step, (last_step, last_count) = stride * tensor.itemsize, axes[-1]
        if step == last_step * last_count:
            axes[-1] = last_step, last_count * count
        elif step != 0 and count != 1:
            axes.append((step, count))
    (_, width), (pitch, rows), *outer = axes if len(axes) > 1 else [*axes, (0, 1)]
    if prod(count for _, count in outer) > _MOST_SLICES:
        yield tensor.data_ptr(), 1 + sum(step * (count - 1) for step, count in axes), 1, 0
        return
    for offsets in product(*(range(0, step * count, step) for step, count in outer)):
        yield tensor.data_ptr() + sum(offsets), width, rows, pitch
