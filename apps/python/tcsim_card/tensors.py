"""The memory of `cuda` tensors, as the host reaches it."""

from array import array
from collections import deque
from collections.abc import Callable, Iterator
from ctypes import CFUNCTYPE, memmove
from functools import lru_cache
from itertools import product
from math import prod
from typing import Any

import torch

from . import card

CPU = torch.device("cpu")
SEQUENCES = (list, tuple)
_MOST_SLICES = (
    256  # A view with more 2D slices counts as one range, from its first byte to its last.
)
_SMALL_BYTES = 1 << 20  # Below this, PyTorch's threads make a copy no faster.
_in_flight: deque[Any] = deque()  # Pinned storages that a copy may still be using.
_graph_calls: list[Any] = []  # The functions that CUDA graphs call, which ctypes must not free.


def map_tensors(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return function(value)
    return [map_tensors(function, x) for x in value] if isinstance(value, SEQUENCES) else value


def tensors_in(value: Any) -> list[Any]:
    if isinstance(value, torch.Tensor):
        return [value]
    tensors = []
    for part in value if isinstance(value, SEQUENCES) else ():
        if isinstance(part, torch.Tensor):
            tensors.append(part)
        elif isinstance(part, SEQUENCES):
            tensors += tensors_in(part)
    return tensors


def _parts(tensor: Any) -> list[Any]:
    """The dense tensors that hold a tensor's elements, and a sparse one's indices."""
    if tensor.layout == torch.strided:
        return [tensor]
    if tensor.layout == torch.sparse_coo:
        return [tensor._indices(), tensor._values()]
    if tensor.layout in (torch.sparse_csr, torch.sparse_bsr):
        return [tensor.crow_indices(), tensor.col_indices(), tensor.values()]
    return [tensor.ccol_indices(), tensor.row_indices(), tensor.values()]


def _map_parts(function: Callable[[Any], Any], sparse: Any) -> Any:
    parts = list(map(function, _parts(sparse)))
    if sparse.layout == torch.sparse_coo:
        make = torch.ops.aten._sparse_coo_tensor_unsafe
        options = {"dtype": sparse.dtype, "layout": sparse.layout, "device": parts[0].device}
        return make(*parts, sparse.shape, **options, is_coalesced=sparse.is_coalesced())
    return torch.sparse_compressed_tensor(
        *parts, sparse.shape, layout=sparse.layout, check_invariants=False
    )


def is_pinned(tensor: Any) -> bool:
    is_dense_on_host = not tensor.is_cuda and tensor.layout == torch.strided
    return is_dense_on_host and bool(card.library().tcsim_is_allocated(tensor.data_ptr()))


def host_view(tensor: Any, *, is_only_read: bool = False) -> Any:
    """A CPU tensor that shares the memory of a `cuda` or pinned tensor, unseen by the checks."""
    if not (tensor.is_cuda or is_pinned(tensor)):
        return tensor
    if tensor.layout != torch.strided:
        return _map_parts(host_view, tensor)
    if tensor.numel() == 0:
        return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype)
    storage = tensor.untyped_storage()
    address = card.library().tcsim_host_address(storage.data_ptr())
    if address is None:
        raise RuntimeError(f"a tensor's memory at {storage.data_ptr():#x} is in no allocation")
    geometry = tensor.storage_offset(), tensor.shape, tensor.stride()
    # An operator may resize a tensor that it writes, so such a view is not kept.
    make = _view_of_bytes if is_only_read else _view_of_bytes.__wrapped__
    return make(
        address, storage.nbytes(), tensor.dtype, geometry, tensor.is_conj(), tensor.is_neg()
    )


@lru_cache(maxsize=1024)
def _view_of_bytes(
    address: int, size: int, dtype: Any, geometry: Any, is_conj: bool, is_neg: bool
) -> Any:
    view = torch.empty(0, dtype=dtype)
    view.set_(torch._C._construct_storage_from_data_pointer(address, CPU, size), *geometry)
    if is_conj:
        torch._C._set_conj(view, True)
    if is_neg:
        torch._C._set_neg(view, True)
    return view


def to_device(result: Any, strides: Any = None) -> Any:
    if result.layout != torch.strided:
        return _map_parts(to_device, result)
    if strides is None or 0 in strides:
        tensor = torch.empty_like(result, device="cuda")
    else:
        tensor = torch.empty_strided(result.shape, strides, dtype=result.dtype, device="cuda")
    is_plain = result.is_cpu and result.data_ptr() and not (result.is_conj() or result.is_neg())
    is_dense = result.is_contiguous() and tensor.is_contiguous()
    if is_plain and is_dense and 0 < tensor.nbytes < _SMALL_BYTES:
        address = card.library().tcsim_host_address(tensor.data_ptr())
        memmove(address, result.data_ptr(), tensor.nbytes)
    else:
        host_view(tensor).copy_(result)
    return tensor


def submit_accesses(
    operator: str, inputs: list[Any], outputs: list[Any], compute: Callable[[], None] | None = None
) -> None:
    """Reports an operator's reads and writes to the checks, as work on the current stream.

    Under a capture, `compute` is what each launch of the graph calls.
    """
    words: list[int] = []
    pinned = []
    for writes, tensors in enumerate((inputs, outputs)):
        for whole in tensors:
            for tensor in _parts(whole):
                if not tensor.is_cuda:
                    if not is_pinned(tensor):
                        continue
                    pinned.append(tensor)
                for address, width, rows, pitch in _slices(tensor):
                    words += address, width, writes, rows, pitch
    stream = torch._C._cuda_getCurrentRawStream(0)
    packed = array("Q", words).tobytes()
    call = None if compute is None else CFUNCTYPE(None)(compute)
    if call is not None:
        _graph_calls.append(call)
    card.library().tcsim_submit_accesses(stream, operator.encode(), packed, len(words), call)
    if pinned:
        _hold_pinned(pinned)


def _hold_pinned(tensors: list[Any]) -> None:
    """Keeps pinned memory from being reused before its copy has ended, as PyTorch's own copy does."""
    while _in_flight and not card.library().tcsim_is_in_flight(_in_flight[0].data_ptr()):
        _in_flight.popleft()
    _in_flight.extend(tensor.untyped_storage() for tensor in tensors)


def _slices(tensor: Any) -> Iterator[tuple[int, int, int, int]]:
    """A tensor's bytes as 2D slices: an address, a width, a count of rows and their pitch."""
    if tensor.numel() == 0:
        return
    if tensor.is_contiguous():
        yield tensor.data_ptr(), tensor.nbytes, 1, 0
        return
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
