"""The one simulated card of this process: the stand-in library, and the session that it reports to."""

import ctypes
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_int, c_uint64, c_void_p, py_object
from functools import cache
from pathlib import Path
from typing import Any, Literal, NoReturn, Protocol


class Session(Protocol):
    config: (
        int | Literal["all"] | Mapping[str, Any]
    )  # Selects the configuration of each autotuned kernel.

    def check(self) -> None:
        """Raises what the launches so far have found."""

    def note(self, text: str) -> None: ...

    def refuse(self, reason: str) -> NoReturn:
        """Raises the error for a bad option."""


session: Session | None = None  # None under `tcsim exec`, which reads the log itself.
settings: dict[str, Any] = {}  # As in apps/cuda/settings.h.
on_new_chip: list[Callable[[], None]] = []  # Callbacks that drop a framework's caches.

_TakesText = CFUNCTYPE(None, c_char_p)
_TakesBytes = CFUNCTYPE(None, c_void_p, c_uint64)
_SIGNATURES: dict[str, tuple[Any, ...]] = {  # The result, then the parameters.
    "tcsim_configure": (c_int, c_char_p),
    "tcsim_note": (None, c_char_p),
    "tcsim_redirect": (None, c_void_p, c_void_p),
    "tcsim_host_address": (c_void_p, c_uint64),
    "tcsim_submit_accesses": (c_int, c_void_p, c_char_p, c_void_p, c_uint64, c_void_p),
    "tcsim_multiply": (None, c_char_p, *[c_void_p] * 3, *[c_uint64] * 3),
    "tcsim_end_profile": (None, _TakesText),
    "tcsim_cached_statistics": (POINTER(c_uint64 * 4),),
    "tcsim_is_allocated": (c_bool, c_uint64),
    "tcsim_is_in_flight": (c_bool, c_uint64),
    "tcsim_find_unwritten": (c_bool, c_uint64, c_uint64, c_void_p),
    "tcsim_mark_unwritten": (None, c_uint64, c_uint64, c_void_p, c_char_p, c_uint64),
    "tcsim_report_unwritten": (None, c_char_p, c_uint64, c_bool),
    "tcsim_cached_malloc": (c_int, POINTER(c_uint64), c_uint64, c_void_p),
    "tcsim_cached_free": (None, c_uint64),
    "tcsim_record_stream": (None, c_uint64, c_void_p),
    "tcsim_name_allocation": (None, c_uint64, c_char_p),
    "tcsim_fat_binary": (None, c_char_p, c_char_p, c_uint64, _TakesBytes),
    "tcsim_create_ledger": (c_void_p, c_char_p, _TakesText),
    "tcsim_read_ledger": (None, c_void_p, c_bool, _TakesText),
}


class Ledger:
    """The reading end of sim/session/ledger.h. Only the process that creates it reads it."""

    def __init__(self, file: Path) -> None:
        self._owner = os.getpid()
        self._received: list[bytes] = []
        self._receive = _TakesText(self._received.append)
        self._handle = library().tcsim_create_ledger(os.fsencode(file), self._receive)
        if self._handle is None:
            raise OSError(os.fsdecode(self._received[0]))

    def read(self, last: bool = False) -> list[dict[str, Any]]:
        """The new entries. The `last` read closes the ledger, and adds any unfinished work."""
        if self._handle is not None and os.getpid() == self._owner:
            handle, self._handle = self._handle, None if last else self._handle
            library().tcsim_read_ledger(handle, last, self._receive)
        lines = self._received.pop().splitlines() if self._received else []
        return [json.loads(line) for line in lines]


def is_loaded() -> bool:
    return hasattr(ctypes.CDLL(None), "tcsim_configure")


def is_present() -> bool:
    """Whether a card is visible. Between sessions none is, though tensors keep their memory."""
    return bool(settings.get("log"))


def load(folder: Path) -> None:
    for name in ("libcudart.so.13", "libcudart.so.12", "libcuda.so.1"):
        ctypes.CDLL(str(folder / name), ctypes.RTLD_GLOBAL)
    library().tcsim_redirect_loaded()


@cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL("libtcsim_cuda.so")
    for name, (result, *parameters) in _SIGNATURES.items():
        getattr(loaded, name).restype = result
        getattr(loaded, name).argtypes = parameters
    return loaded


def folder() -> Path:
    """Where the stand-in's libraries are."""
    found = (c_char_p * 4)()  # A Dl_info, which begins with the file's name.
    ctypes.CDLL(None).dladdr(library().tcsim_configure, found)
    return Path(os.fsdecode(found[0] or b"")).parent


@contextmanager
def opened(new_session: Session, new_settings: dict[str, Any]) -> Iterator[None]:
    global session
    outer_session, outer_settings = session, settings
    was_present = is_present()
    try:
        session = new_session
        _configure(new_settings)
        yield
    finally:
        session = outer_session
        _configure(outer_settings if was_present else new_settings | {"log": ""})


def _configure(new: dict[str, Any]) -> None:
    global settings
    old, settings = settings, new
    library().tcsim_configure(json.dumps(new).encode())
    if any(old.get(key) != new[key] for key in ("arch", "multiprocessors")):
        for forget in on_new_chip:
            forget()


def check() -> None:
    if session is not None:
        session.check()


def finish() -> None:
    """Runs any kernel that was put off, because it waits for the host, to its end."""
    library().tcsim_finish()


def end_profile() -> list[str]:
    """The kernels that have run since tcsim_begin_profile."""
    received: list[bytes] = []
    library().tcsim_end_profile(_TakesText(received.append))
    return received[0].decode().splitlines()


def note(text: str) -> None:
    """Records a limit on the verdict. Each note is reported, and printed once at the end."""
    if session is not None:
        session.note(text)
    elif is_present():
        library().tcsim_note(text.encode())


def give_up(reason: str) -> None:
    """Ends the program with status 3, or under `simulate` raises UnsupportedError."""
    library().tcsim_give_up(reason.encode())
    check()


def runtime_function(name: str, cuda_version: str) -> Any:
    """The stand-in's function that this version of CUDA's headers means by the name, or None."""
    major = cuda_version.partition(".")[0]
    if (name, major) == ("cudaGetDeviceProperties", "12"):
        name += "_v2"
    return getattr(_runtime(major), name, None)


@cache
def _runtime(major: str) -> ctypes.CDLL:
    return ctypes.CDLL(str(folder() / f"libcudart.so.{major}"))


def call(function: str, *args: Any) -> None:
    status = getattr(library(), function)(*args)
    if status != 0:
        check()
        raise RuntimeError(f"CUDA error {status} in {function}")


def cached_malloc(size: int, stream: int) -> int:
    """Allocates as a framework's caching allocator would. Free with `tcsim_cached_free`."""
    address = c_uint64()
    call("tcsim_cached_malloc", address, size, stream)
    return address.value


def capsule_pointer(capsule: object) -> Any:
    name = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)
    return pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name(capsule))


def fat_binary(ptx: str, cubin: bytes) -> bytes:
    """Packs PTX, which the stand-in runs, with the cubin from which it reads the register count."""
    made = []
    receive = _TakesBytes(lambda start, size: made.append(ctypes.string_at(start, size)))
    library().tcsim_fat_binary(ptx.encode(), cubin, len(cubin), receive)
    check()
    return made[0]
