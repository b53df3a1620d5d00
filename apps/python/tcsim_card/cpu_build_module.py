"""torch.cuda in a build of PyTorch that has no CUDA: queries, streams, events and generators."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from math import nan
from types import SimpleNamespace
from typing import Any

import torch

from . import card, cpu_call

_CUDA = torch.device("cuda", 0)
_ATTRIBUTES = {  # By their numbers as cudaDeviceAttr.
    "max_threads_per_block": 1,
    "shared_memory_per_block": 8,
    "warp_size": 10,
    "clock_rate": 13,
    "multi_processor_count": 16,
    "is_integrated": 18,
    "memory_clock_rate": 36,
    "memory_bus_width": 37,
    "L2_cache_size": 38,
    "max_threads_per_multi_processor": 39,
    "major": 75,
    "minor": 76,
    "shared_memory_per_multiprocessor": 81,
    "regs_per_multiprocessor": 82,
    "shared_memory_per_block_optin": 97,
}
_thread = threading.local()


def _output(function: str, kind: Any, *args: Any) -> Any:
    """Calls a CUDA function whose first parameter receives the result, and returns that result."""
    result = kind()
    card.call(function, ctypes.byref(result), *args)
    return result.value


def _memory(_device: Any = None) -> tuple[int, int]:
    total = ctypes.c_size_t()
    return _output("cudaMemGetInfo", ctypes.c_size_t, ctypes.byref(total)), total.value


def _properties(_device: Any = None) -> SimpleNamespace:
    name = _output("cuDeviceGetName", ctypes.c_char * 256, 256, 0).decode()
    values = {
        key: _output("cuDeviceGetAttribute", ctypes.c_int, number, 0)
        for key, number in _ATTRIBUTES.items()
    }
    return SimpleNamespace(name=name, gcnArchName=name, total_memory=_memory()[1], **values)


class Event:
    def __init__(self, *_args: Any, **_options: Any) -> None:
        self.cuda_event = _output("cuEventCreate", ctypes.c_void_p, 0)
        self._as_parameter_ = ctypes.c_void_p(self.cuda_event)

    def record(self, stream: "Stream | None" = None) -> None:
        card.call("cuEventRecord", self, stream or _current_stream())

    def wait(self, stream: "Stream | None" = None) -> None:
        card.call("cuStreamWaitEvent", stream or _current_stream(), self, 0)

    def synchronize(self) -> None:
        card.call("cuEventSynchronize", self)

    def query(self) -> bool:
        self.synchronize()
        return True

    def elapsed_time(self, _end: "Event") -> float:
        return nan


class Stream(torch.Stream):  # type: ignore[misc]
    def __new__(cls, *_args: Any, handle: int | None = None, **_options: Any) -> Any:
        if handle is None:
            handle = _output("cuStreamCreate", ctypes.c_void_p, 1)  # CU_STREAM_NON_BLOCKING
        cuda = int(torch._C._autograd.DeviceType.CUDA)
        return super().__new__(cls, stream_id=handle, device_index=0, device_type=cuda)

    @property
    def cuda_stream(self) -> int:
        return int(self.stream_id)

    @property
    def _as_parameter_(self) -> ctypes.c_void_p:
        return ctypes.c_void_p(self.cuda_stream)

    def __enter__(self) -> "Stream":
        self._outer, _thread.stream = _current_stream(), self
        return self

    def __exit__(self, *_error: object) -> None:
        _thread.stream = self._outer

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        event.wait(self)

    def wait_stream(self, other: "Stream") -> None:
        self.wait_event(other.record_event())

    def synchronize(self) -> None:
        card.call("cuStreamSynchronize", self)

    def query(self) -> bool:
        self.synchronize()
        return True


def _current_stream(_device: Any = None) -> Stream:
    stream: Stream = getattr(_thread, "stream", None) or Stream(handle=0)
    return stream


@contextmanager
def _on_stream(stream: Stream | None) -> Iterator[None]:
    outer = _current_stream()
    _thread.stream = stream or outer
    try:
        yield
    finally:
        _thread.stream = outer


class _CudaGenerator(torch._C.Generator):  # type: ignore[misc]
    """A CPU generator that counts its uses, as a CUDA generator's offset does."""

    device = _CUDA

    def __init__(self) -> None:
        self._offset = 0
        cpu_call.python_generators[self._cdata] = self

    def manual_seed(self, seed: int) -> Any:
        self._offset = 0
        return super().manual_seed(seed)

    def get_offset(self) -> int:
        return self._offset

    def set_offset(self, offset: int) -> None:
        self._offset = offset

    def get_state(self) -> Any:
        words = torch.tensor([self.initial_seed(), self._offset], dtype=torch.uint64, device="cpu")
        return words.view(torch.uint8)

    def set_state(self, state: Any) -> None:
        seed, offset = state.view(torch.uint64).tolist()
        self.manual_seed(seed).set_offset(offset)


class _GeneratorType(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, torch._C.Generator)

    def __call__(cls, device: Any = "cpu") -> Any:
        is_cuda = torch.device(device).type == "cuda"
        return _CudaGenerator() if is_cuda else torch._C.Generator(device)


def register() -> None:
    def nothing(*_args: Any, **_options: Any) -> None:
        return None

    vars(torch._C).update(
        _cuda_getDeviceCount=lambda: 1,
        _cuda_getDevice=lambda: 0,
        _cuda_setDevice=nothing,
        _cuda_emptyCache=nothing,
        _cuda_getArchFlags=nothing,
        _cuda_synchronize=lambda: card.call("cuCtxSynchronize"),
        _cuda_getCurrentRawStream=lambda _device: _current_stream().cuda_stream,
    )
    vars(torch.cuda).update(
        _initialized=True,
        _is_compiled=lambda: True,
        _exchange_device=lambda _device: 0,
        _maybe_exchange_device=lambda _device: 0,
        _get_device_properties=_properties,
        default_generators=(_CudaGenerator(),),
        mem_get_info=_memory,
        is_current_stream_capturing=lambda: False,
        is_bf16_supported=lambda *_args, **_options: _properties().major >= 8,
        Event=Event,
        Stream=Stream,
        stream=_on_stream,
        current_stream=_current_stream,
        default_stream=lambda _device=None: Stream(handle=0),
        set_stream=lambda stream: setattr(_thread, "stream", stream),
    )
    torch.Generator = _GeneratorType("Generator", (), {})
    for seed_later, _ in filter(None, torch.cuda._lazy_seed_tracker.get_calls()):
        seed_later()
