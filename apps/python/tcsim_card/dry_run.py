"""Asks PyTorch's own CUDA code what it makes of a call, with all of its kernels dropped.

So a card's checks of types, devices, strides and determinism need no copy here, and hold for every
version of PyTorch. The values still come from the CPU, or from cuBLAS.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from . import card
from .tensors import SEQUENCES, tensors_in

Native = Callable[..., Any]
Layout = tuple[Any, ...]  # A dtype, a shape and strides.

# Operators that call cuSOLVER, MAGMA, cuFFT or cuDNN, which do not survive a refusal.
_IN_CLOSED_LIBRARIES = (
    "linalg_",
    "_linalg",
    "cholesky",
    "_cholesky",
    "lu_",
    "geqrf",
    "ormqr",
    "triangular_solve",
    "_fft",
    "cudnn",
    "_cudnn",
    "_cslt",
)
_MOST_ANSWERS = 1 << 14
_thread = threading.local()


@dataclass(frozen=True)
class Answer:
    """How a card carries out a call that it accepts."""

    launches_kernels: bool  # Whether it needs machine code, besides that of the operators it calls.
    layouts: tuple[Layout, ...]  # The layout of each tensor that the call returns.


_answers: dict[Any, Answer | None] = {}
_unanswered: set[Any] = set()  # Operators and types whose dry run needs real work.


def forget() -> None:
    _answers.clear()


def native_kernel(op: Any) -> Native | None:
    """Call before the operator is overridden."""
    get_kernel = getattr(torch.library, "get_kernel", None)
    if torch.version.cuda is None or get_kernel is None:
        return None
    if op._opname.startswith(_IN_CLOSED_LIBRARIES):
        return None
    kernel, keys = get_kernel(op, "CUDA"), torch._C.DispatchKeySet(torch._C.DispatchKey.CUDA)
    return lambda given: kernel.call_boxed(keys, **given)


def is_active() -> bool:
    return bool(getattr(_thread, "counts", None))


@contextmanager
def _dropping_kernels() -> Iterator[list[int]]:
    """Gives a list that ends up with the counts from the stand-in. -1 marks a run cut short."""
    library, outer, counts = card.library(), getattr(_thread, "counts", None), [0]
    if outer:
        outer.append(library.tcsim_end_dry_run())
    _thread.counts = counts
    library.tcsim_begin_dry_run()
    try:
        yield counts
    finally:
        counts.append(library.tcsim_end_dry_run())
        _thread.counts = outer
        if outer:
            outer.append(min(counts))
            library.tcsim_begin_dry_run()


def nested(native: Native | None, given: dict[str, Any]) -> Any:
    """Runs an operator that another one calls during its dry run."""
    with _dropping_kernels() as counts:
        if native is None:
            counts.append(-1)
            raise NotImplementedError
        return native(given)


def ask(op: Any, native: Native | None, given: dict[str, Any]) -> Answer | None:
    """Raises what a card raises. Returns None if only real work could tell."""
    __tracebackhide__ = True
    if native is None:
        return None
    call = (op, _signature(list(given.values())), _switches())
    if call in _answers:
        return _answers[call]
    types = (op, *(tensor.dtype for tensor in tensors_in(list(given.values()))))
    if types in _unanswered:
        return None
    try:
        with _dropping_kernels() as counts:
            results = native(given)
    except Exception as error:
        # CUB remembers a failure, and so can repeat it with no new call to the stand-in.
        # An internal assertion is about the Python kernels here, and not about the call.
        if any(
            text in str(error) for text in (": the operation is not supported", "INTERNAL ASSERT")
        ):
            counts.append(-1)
        if min(counts) >= 0:
            raise
    if min(counts) < 0:
        _unanswered.add(types)
        return None
    if len(_answers) == _MOST_ANSWERS:
        forget()
    answer = Answer(sum(counts) != 0, tuple(map(_layout, tensors_in(results))))
    # A call that resizes its output, or whose arguments overlap, is not told apart by its signature.
    if not op._schema.is_mutable:
        _answers[call] = answer
    return answer


def _layout(tensor: Any) -> Layout:
    return tensor.dtype, tensor.shape, tensor.stride() if tensor.layout == torch.strided else None


def _signature(value: Any) -> Any:
    if isinstance(value, SEQUENCES):
        return tuple(map(_signature, value))
    if not isinstance(value, torch.Tensor):
        return type(value), value
    alignment = value.storage_offset() % 16 if value.layout == torch.strided else value.layout
    return *_layout(value), value.is_cuda, alignment


def _switches() -> tuple[bool, bool]:
    return (
        torch.are_deterministic_algorithms_enabled(),
        torch.is_deterministic_algorithms_warn_only_enabled(),
    )
