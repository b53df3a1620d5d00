"""NVIDIA Warp. Its library launches kernels through the driver, but manages memory and graphs with
a stripped static runtime, which cannot be redirected. So those functions are replaced here. Any
other function that needs that runtime, such as a sort or a mesh, ends the program with status 3."""

import ctypes
import itertools
from collections.abc import Callable
from ctypes import byref, c_float, c_int, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

from . import card
from .hooks import replace

TESTED = "Warp 1.20"

_CURRENT_STREAM = 2**64 - 1
_REGULAR_ARRAY = 0
_ANY_DIRECTION = 4  # cudaMemcpyDefault.
_FREE_ON_LAUNCH = 1  # cudaGraphInstantiateFlagAutoFreeOnLaunch.


def adapt(warp: Any) -> None:
    # Line info keeps the PTX in the cubin. It is part of the key of Warp's cache.
    warp.config.lineinfo = True
    context = warp._src.context

    @replace(context.Runtime, "load_dll")
    def _(load: Any, runtime: Any, path: str) -> Any:
        library = load(runtime, path)
        if Path(path).name == "warp.so":
            _Native(library, warp._src.types.array_t).install()
        return library


def _word(value: Any) -> int:
    """Any argument of a ctypes call, as an integer."""
    if isinstance(value, ctypes._SimpleCData):
        value = value.value
    return ctypes.cast(value, c_void_p).value or 0


def _cuda(name: str, *args: Any) -> bool:
    """Calls the stand-in's runtime, and returns whether it succeeded."""
    return bool(card.runtime_function(name, "13")(*(c_void_p(_word(x)) for x in args)) == 0)


def _allocate(name: str, *args: int) -> int | None:
    address = c_void_p()
    _cuda(name, byref(address), *args)
    return address.value


@cache
def _repeated(value: bytes, count: int) -> Any:
    """The source of a fill. It is kept, since a graph may read it at any later time."""
    return ctypes.create_string_buffer(value * count)


class _Native:
    """Each `wp_` method takes the place of the library's function, and gets words as arguments."""

    def __init__(self, library: Any, array_type: Any) -> None:
        self.library, self.array_type = library, array_type
        self.captures = 0
        self.late_frees: list[tuple[Any, ...]] = []
        self.graph_memory: set[int | None] = set()

    def install(self) -> None:
        def taking_words(method: Callable[..., Any]) -> Callable[..., Any]:
            return lambda *args: method(*map(_word, args))

        for name in dir(self):
            if name.startswith("wp_"):
                setattr(self.library, name, taking_words(getattr(self, name)))

        @replace(self.library, "wp_init")
        def _(initialize: Any, version: bytes) -> Any:
            """If the device has pools, Warp allocates from one as soon as it has a context."""
            card.library().tcsim_hide_memory_pools(True)
            status = initialize(version)
            card.library().tcsim_hide_memory_pools(False)
            return status

    def _stream(self, context: int, stream: int = _CURRENT_STREAM) -> int:
        if stream != _CURRENT_STREAM:
            return stream
        return self.library.wp_cuda_context_get_stream(context) or 0

    def _free(self, *call: Any) -> None:
        self.late_frees.append(call)
        while self.late_frees and self.captures == 0:
            _cuda(*self.late_frees.pop())

    # Memory.

    def wp_cuda_device_is_mempool_supported(self, _ordinal: int) -> int:
        return 1

    def wp_alloc_pinned(self, size: int, _tag: int) -> int | None:
        return _allocate("cudaMallocHost", size)

    def wp_alloc_device_default(self, _context: int, size: int, _tag: int) -> int | None:
        return _allocate("cudaMalloc", size)

    def wp_alloc_device_managed(self, _context: int, size: int, _tag: int) -> int | None:
        return _allocate("cudaMallocManaged", size, 1)

    def wp_alloc_device_async(self, context: int, size: int, stream: int, _tag: int) -> int | None:
        stream = self._stream(context, stream)
        address = _allocate("cudaMallocAsync", size, stream)
        if self.wp_cuda_stream_is_capturing(stream):
            self.graph_memory.add(address)
        return address

    def wp_free_pinned(self, address: int) -> None:
        self._free("cudaFreeHost", address)

    def wp_free_device_default(self, _context: int, address: int) -> None:
        self._free("cudaFree", address)

    def wp_free_device_async(self, _context: int, address: int, _node: int) -> None:
        if address not in self.graph_memory:
            self._free("cudaFreeAsync", address, 0)

    def wp_memcpy_d2d(self, context: int, to: int, source: int, size: int, stream: int) -> bool:
        stream = self._stream(context, stream)
        return _cuda("cudaMemcpyAsync", to, source, size, _ANY_DIRECTION, stream)

    wp_memcpy_h2d = wp_memcpy_d2h = wp_memcpy_d2d

    def wp_memset_device(self, context: int, to: int, byte: int, size: int, stream: int) -> bool:
        return _cuda("cudaMemsetAsync", to, byte, size, self._stream(context, stream))

    def wp_memtile_device(self, context: int, to: int, value: int, size: int, count: int) -> None:
        source = _word(_repeated(ctypes.string_at(value, size), count))
        self.wp_memcpy_d2d(context, to, source, size * count, _CURRENT_STREAM)

    def wp_array_fill_device(self, context: int, to: int, kind: int, value: int, size: int) -> None:
        array = self.array_type.from_address(to)
        source = self.array_type.from_buffer_copy(array)
        if kind == _REGULAR_ARRAY:
            last = array.ndim - 1
            source.data = _word(_repeated(ctypes.string_at(value, size), array.shape[last]))
            source.strides[: array.ndim] = [0] * last + [size]
        self.wp_array_copy_device(context, to, ctypes.addressof(source), kind, kind, size)

    def wp_array_copy_device(
        self, context: int, to: int, source: int, to_kind: int, source_kind: int, size: int
    ) -> bool:
        if {to_kind, source_kind} != {_REGULAR_ARRAY}:
            card.give_up("Warp copies and fills indexed arrays with kernels that are machine code")
            return False
        arrays = [self.array_type.from_address(address) for address in (to, source)]
        shape = arrays[0].shape[: arrays[0].ndim]
        pitches = [array.strides[len(shape) - 1] for array in arrays]
        # One copy takes the whole last axis, unless that is broadcast.
        rows, pitches = (shape.pop(), pitches) if min(pitches) >= size else (1, [size, size])
        stream = self._stream(context)
        for index in itertools.product(*map(range, shape)):
            to, source = (x.data + sum(map(int.__mul__, index, x.strides)) for x in arrays)
            sides = to, pitches[0], source, pitches[1]
            if not _cuda("cudaMemcpy2DAsync", *sides, size, rows, _ANY_DIRECTION, stream):
                return False
        return True

    # Streams, events and graphs.

    def wp_cuda_context_check(self, _context: int) -> int:
        if self.captures == 0:
            _cuda("cudaDeviceSynchronize")
        return int(card.library().cudaGetLastError())

    def wp_cuda_stream_is_capturing(self, stream: int) -> int:
        _cuda("cudaStreamIsCapturing", stream, byref(status := c_int()))
        return status.value != 0

    def wp_cuda_stream_is_blocking(self, stream: int) -> int:
        _cuda("cudaStreamGetFlags", stream, byref(flags := c_int()))
        return flags.value == 0

    def wp_cuda_event_elapsed_time(self, start: int, end: int) -> float:
        _cuda("cudaEventElapsedTime", byref(time := c_float()), start, end)
        return time.value

    def wp_cuda_thread_exchange_capture_mode(self, mode: int) -> int:
        _cuda("cudaThreadExchangeStreamCaptureMode", byref(exchanged := c_int(mode)))
        return exchanged.value

    def wp_cuda_graph_begin_capture(
        self, _context: int, stream: int, is_external: int, mode: int
    ) -> bool:
        if is_external:
            card.give_up("Warp cannot join another library's stream capture here")
            return False
        has_begun = _cuda("cudaStreamBeginCapture", stream, mode)
        self.captures += has_begun
        return has_begun

    def wp_cuda_graph_end_capture(self, _context: int, stream: int, graph: int) -> bool:
        self.captures -= 1
        return _cuda("cudaStreamEndCapture", stream, graph)

    def wp_cuda_graph_create_exec(self, _context: int, _stream: int, graph: int, made: int) -> bool:
        return _cuda("cudaGraphInstantiateWithFlags", made, graph, _FREE_ON_LAUNCH)

    def wp_cuda_graph_launch(self, executable: int, stream: int) -> bool:
        return _cuda("cudaGraphLaunch", executable, stream)

    def wp_cuda_graph_destroy(self, _context: int, graph: int) -> bool:
        return _cuda("cudaGraphDestroy", graph)

    def wp_cuda_graph_exec_destroy(self, _context: int, executable: int) -> bool:
        return _cuda("cudaGraphExecDestroy", executable)
