"""A kernel with Python's values as its arguments."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from os import PathLike
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from . import _core
from ._native import Array, Tensor, as_numpy, is_torch, to_native

Extent = int | Sequence[int]
_MAP_TYPES = (
    "uint8",
    "uint16",
    "uint32",
    "int32",
    "uint64",
    "int64",
    "float16",
    "float32",
    "float64",
    "bfloat16",
)


@dataclass
class TensorMap:
    """A TMA descriptor. As in a launch file, lists have the innermost dimension first.

    Omitted fields are taken from the tensor. `more` holds any other keys of a launch file's map.
    """

    tensor: Tensor
    box: Sequence[int]
    swizzle: int = 0
    dtype: str | None = None
    dims: Sequence[int] | None = None
    strides: Sequence[int] | None = None
    more: dict[str, Any] = field(default_factory=dict)

    def _describe(self) -> dict[str, Any]:
        array = as_numpy(self.tensor)
        if self.strides is None and array.strides[-1] != array.itemsize:
            raise _core.InputError("a tensor map needs a tensor whose last dimension is contiguous")
        own_type = (
            array.dtype.name if array.dtype.name in _MAP_TYPES else f"uint{8 * array.itemsize}"
        )
        return {
            "dtype": self.dtype or own_type,
            "dims": _integers(array.shape[::-1] if self.dims is None else self.dims),
            "strides": _integers(array.strides[-2::-1] if self.strides is None else self.strides),
            "box": _integers(self.box),
            "swizzle": self.swizzle,
            **self.more,
        }


class Struct:
    """A struct parameter, whose members are laid out in order as C lays them out.

    Each member is an array or None for a pointer, a TensorMap, a NumPy scalar, bytes, or another Struct.
    """

    def __init__(self, *members: Any, **named: Any) -> None:
        self.members = {str(i): member for i, member in enumerate(members)} | named

    def _layout(self, name: str) -> tuple[list[tuple[int, str, Any]], int, int]:
        """Returns the offset, name and value of each leaf member, and the struct's size and alignment."""
        leaves: list[tuple[int, str, Any]] = []
        end, widest = 0, 1
        for key, member in self.members.items():
            path = f"{name}.{key}"
            inner, size, alignment = (
                member._layout(path)
                if isinstance(member, Struct)
                else ([(0, path, member)], *_size_and_alignment(path, member))
            )
            start = end + -end % alignment
            leaves += [(start + at, leaf, value) for at, leaf, value in inner]
            end, widest = start + size, max(widest, alignment)
        return leaves, end + -end % widest, widest


def _size_and_alignment(name: str, member: Any) -> tuple[int, int]:
    if isinstance(member, TensorMap):
        return 128, 64
    if isinstance(member, np.generic):
        return member.itemsize, member.itemsize
    if isinstance(member, bytes):
        return len(member), 1
    if member is None or hasattr(member, "__dlpack__"):
        return 8, 8
    raise _core.InputError(
        f"{name} is {member!r}, whose size is unknown; give a NumPy scalar, such as np.int32(7)"
    )


@dataclass
class Launch:
    """A kernel and its arguments.

    Each argument is an array, a TensorMap, a Struct, a number, None for a null pointer, or bytes.

    The kernel works on the arrays' own memory. With a dict of arguments, its keys name the buffers.
    """

    ptx: str
    args: Sequence[Any] | dict[str, Any] = ()
    grid: Extent = 1
    block: Extent = 32
    shared_bytes: int = 0
    cluster: Extent | None = None
    kernel: str = ""
    arch: str | None = None
    cooperative: bool = False

    def save(self, folder: str | PathLike[str]) -> None:
        """Writes a launch folder, with what the arrays hold now."""
        self._native(lend=False)[0].save(folder)

    def _native(self, lend: bool) -> tuple[_core.Launch, "Memory"]:
        """With `lend`, the native launch has empty buffers, and must run on those of the Memory."""
        args = (
            self.args
            if isinstance(self.args, dict)
            else {f"arg{i}": value for i, value in enumerate(self.args)}
        )
        parameters = _core.parameters(self.ptx, self.kernel)
        if len(args) != len(parameters):
            raise _core.InputError(
                f"the kernel has {len(parameters)} parameters, but is given {len(args)} arguments"
            )
        leaves = dict(args)
        for name, value in args.items():
            if isinstance(value, Struct):
                leaves |= {path: member for _, path, member in value._layout(name)[0]}
        memory = Memory({n: x.tensor if isinstance(x, TensorMap) else x for n, x in leaves.items()})
        description = {
            "version": 1,
            "ptx": "kernel.ptx",
            "kernel": self.kernel,
            "grid": _integers(self.grid),
            "block": _integers(self.block),
            "shared_bytes": int(self.shared_bytes),
            "cooperative": self.cooperative,
            "buffers": {
                name: {"data": name, "scratch": name == "scratch"} for name in memory.buffers
            },
            "args": [
                _describe(name, value, *parameter, memory)
                for (name, value), parameter in zip(args.items(), parameters, strict=True)
            ],
        }
        if self.cluster is not None:
            description["cluster"] = _integers(self.cluster)
        if self.arch is not None:
            description["arch"] = self.arch
        arrays = {name: to_native(np.empty(0) if lend else x) for name, x in memory.buffers.items()}
        return _core.Launch.parse(json.dumps(description), self.ptx, arrays), memory


class Memory:
    """The buffers behind the arguments. Views of one allocation share a buffer.

    The kernel gets a copy of any allocation that has a read-only view among the arguments.
    """

    def __init__(self, args: dict[str, Any]) -> None:
        self.buffers: dict[str, Array] = {}
        self.pointers: dict[str, dict[str, Any]] = {}
        self._originals: dict[str, Array] = {}
        self._read_only: dict[str, Array] = {}
        names: dict[tuple[int, int], str] = {}
        for name, value in args.items():
            if not hasattr(value, "__dlpack__"):
                continue
            view, whole = as_numpy(value), _allocation_of(value, name)
            first, end = byte_bounds(whole)
            owner = names.setdefault((first, end), name)
            self.buffers.setdefault(
                owner, view if view.flags.c_contiguous and view.nbytes == end - first else whole
            )
            self.pointers[name] = {
                "buffer": owner,
                "offset": view.ctypes.data - first if view.size else 0,
            }
            if isinstance(value, np.ndarray) and not (
                view.flags.writeable and whole.flags.writeable
            ):
                self._originals[owner] = whole
                self._read_only[name] = view
        # A kernel may write bytes that it was also given through a writable array.
        writable = [x for x in args.values() if isinstance(x, np.ndarray) and x.flags.writeable]
        for name, view in list(self._read_only.items()):
            if any(np.shares_memory(view, other) for other in writable):
                del self._read_only[name]
        for owner in self._originals:
            self.buffers[owner] = self.buffers[owner].copy()

    def write_back(self) -> None:
        """Ends a run. Raises InputError, and changes no copied array, if a read-only one was written."""
        for name, view in self._read_only.items():
            owner, offset = self.pointers[name].values()
            before, after = self._originals[owner], _bytes_of(self.buffers[owner])
            if before.flags.writeable:  # Only the view's own elements are protected.
                before, after = (
                    view,
                    np.ndarray(view.shape, view.dtype, after, offset, view.strides),
                )
            if before.tobytes() != after.tobytes():
                raise _core.InputError(f"the kernel writes to {name}, which is a read-only array")
        for owner, whole in self._originals.items():
            if whole.flags.writeable:
                _bytes_of(whole)[:] = _bytes_of(self.buffers[owner])


def _bytes_of(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)


def _allocation_of(value: Tensor, name: str) -> Array:
    """The whole allocation that an array or tensor is a view of, as a C-contiguous array."""
    if is_torch(value):
        storage = value.untyped_storage()
        return as_numpy(
            value.detach().new_empty(0).set_(storage, 0, (storage.nbytes() // value.itemsize,))
        )
    array = as_numpy(value)
    while isinstance(array.base, np.ndarray):
        array = array.base
    array = (
        array.transpose(np.argsort(array.strides)[::-1]) if not array.flags.c_contiguous else array
    )
    if not array.flags.c_contiguous or array.dtype.byteorder == ">":
        raise _core.InputError(f"{name} is big-endian, or not a view of one block of memory")
    return array


def _describe(name: str, value: Any, is_float: bool, size: int, memory: Memory) -> dict[str, Any]:
    if isinstance(value, Struct):
        return _describe_struct(name, value, size, memory)
    if isinstance(value, TensorMap):
        return {"tensormap": memory.pointers[name] | value._describe()}
    if name in memory.pointers:
        return memory.pointers[name]
    if isinstance(value, np.generic | bytes):
        return {"struct": {"hex": (value if isinstance(value, bytes) else value.tobytes()).hex()}}
    if isinstance(value, Real) and is_float:
        return {"struct": {"hex": np.array(value, f"f{size}").tobytes().hex()}}
    if isinstance(value, Integral) or value is None:
        number = int(value or 0)
        return {f"{'s' if number < 0 else 'u'}{8 * size}": number}
    raise _core.InputError(
        f"{name} is {value!r}, but its parameter has {size} bytes and is no float; give an array, an integer, a NumPy scalar or bytes"
    )


def _describe_struct(name: str, struct: Struct, size: int, memory: Memory) -> dict[str, Any]:
    leaves, own_size, _ = struct._layout(name)
    if own_size != size:
        raise _core.InputError(f"{name} has {own_size} bytes, but its parameter has {size}")
    data, fields = bytearray(size), []
    for at, path, member in leaves:
        if path in memory.pointers:
            fields.append({"at": at} | _describe(path, member, False, 8, memory))
        elif member is not None:
            raw = member if isinstance(member, bytes) else member.tobytes()
            data[at : at + len(raw)] = raw
    return {"struct": {"hex": data.hex(), "fields": fields}}


def _integers(extent: Extent) -> list[int]:
    return [int(size) for size in np.atleast_1d(extent)]
