"""Follows never-written bytes through ATen's operators.

An operator may ignore such bytes, as `where` and `index_put_` do. So it is tried on the CPU with
several other values in their place, and the output bytes that change are marked unwritten in turn.
It is an error only when such a value reaches the host as a number or a shape, or a kernel uses it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

from . import card
from .tensors import CPU, host_view

_FILLS = (0x00, 0x7B, 0xFB, 0xFF)  # Zero, large, large and negative, and NaN or -1 in every type.
_MOST_BYTES = 256 << 20  # Each trial copies the tensor.
_TOO_LARGE = "never-written bytes were not followed through operators on tensors over 256 MiB"


@dataclass
class Gaps:
    """The never-written bytes of one `cuda` tensor."""

    tensor: Any
    mask: Any  # A flag for each byte from the tensor's first to its last.

    def first_address(self) -> int:
        flags = _by_element(self.mask, self.tensor)
        index, address = int(flags.reshape(-1).view(torch.uint8).argmax()), self.tensor.data_ptr()
        for size, step in zip(flags.shape[::-1], flags.stride()[::-1], strict=True):
            index, position = divmod(index, size)
            address += position * step
        return int(address)

    def filled(self, byte: int) -> Any:
        """A CPU copy of the tensor, with the same strides, and `byte` in every gap."""
        view = host_view(self.tensor)
        raw = torch.empty(0, dtype=torch.uint8)
        raw.set_(view.untyped_storage(), view.storage_offset() * view.itemsize, self.mask.shape)
        raw = raw.masked_fill(self.mask, byte & 1 if view.dtype == torch.bool else byte)
        return raw.view(view.dtype).as_strided(view.shape, view.stride())


def gaps_in(tensor: Any) -> Gaps | None:
    if not tensor.is_cuda or tensor.layout != torch.strided or tensor.numel() == 0:
        return None
    find, span = card.library().tcsim_find_unwritten, _span(tensor)
    if not find(tensor.data_ptr(), span, None):
        return None
    if span > _MOST_BYTES:
        card.note(_TOO_LARGE)
        return None
    mask = torch.zeros(span, dtype=torch.bool, device=CPU)
    find(tensor.data_ptr(), span, mask.data_ptr())
    return Gaps(tensor, mask) if _by_element(mask, tensor).any() else None


@dataclass
class Dependence:
    """What in an operator's results changes with the never-written bytes of its inputs."""

    operator: str
    source: int  # The address of the first such byte, for findings.
    has_run: bool = False  # Whether any trial ran without an exception.
    reaches_host: bool = False  # Whether a number or a shape changes.
    changed: list[Any] = field(default_factory=list)  # For each output tensor, a flag a byte.

    @classmethod
    def find(cls, operator: str, source: int, trial: Callable[[int], list[Any]]) -> "Dependence":
        """`trial` runs the operator with a byte in every gap, and returns its results."""
        found, first = cls(operator, source), []
        for byte in _FILLS:
            try:
                with torch.random.fork_rng(devices=[]):
                    results = [_as_bytes(x) if torch.is_tensor(x) else repr(x) for x in trial(byte)]
            except (RuntimeError, IndexError):  # The byte made an index or a probability invalid.
                continue
            if not found.has_run:
                found.has_run, first = True, results
                found.changed = [x != x for x in first if torch.is_tensor(x)]
            if _outline(results) != _outline(first):
                found.reaches_host = True
                break
            pairs = ((a, b) for a, b in zip(first, results, strict=True) if torch.is_tensor(a))
            found.changed = [c | (a != b) for c, (a, b) in zip(found.changed, pairs, strict=True)]
        return found

    def report(self, is_copy: bool = False) -> None:
        __tracebackhide__ = True
        card.library().tcsim_report_unwritten(self.operator.encode(), self.source, is_copy)
        card.check()

    def mark(self, outputs: list[Any]) -> None:
        """Call once the operator's outputs count as written."""
        __tracebackhide__ = True
        if self.reaches_host:
            return self.report()
        for tensor, changed in zip(outputs, self.changed, strict=False):
            if not changed.any():
                continue
            if not tensor.is_cuda:
                self.report(is_copy=True)
                continue
            mask = torch.zeros(_span(tensor), dtype=torch.bool, device=CPU)
            _by_element(mask, tensor).copy_(changed)
            card.library().tcsim_mark_unwritten(
                tensor.data_ptr(), len(mask), mask.data_ptr(), self.operator.encode(), self.source
            )


def _span(tensor: Any) -> int:
    """The number of bytes from a tensor's first to its last."""
    if tensor.is_contiguous():
        return int(tensor.nbytes)
    last = sum(step * (size - 1) for step, size in zip(tensor.stride(), tensor.shape, strict=True))
    return int((last + 1) * tensor.itemsize)


def _by_element(flags: Any, tensor: Any) -> Any:
    """Views a flag for each byte of a tensor's span as [*tensor.shape, bytes in an element]."""
    strides = [step * tensor.itemsize for step in tensor.stride()]
    return flags.as_strided((*tensor.shape, tensor.itemsize), (*strides, 1))


def _as_bytes(tensor: Any) -> Any:
    dense = torch.empty(tensor.numel(), dtype=tensor.dtype, device=CPU)
    dense.view(tensor.shape).copy_(tensor)
    return dense.view(torch.uint8).view(*tensor.shape, tensor.itemsize)


def _outline(results: list[Any]) -> list[Any]:
    return [x.shape if torch.is_tensor(x) else x for x in results]
