"""The launch that Triton's own launcher would make."""

from collections.abc import Iterator, Sequence
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from triton.runtime import _allocation
from triton.runtime.cache import get_cache_manager

from ._core import UnsupportedError
from ._launch import Launch, TensorMap
from ._native import DTYPES, as_numpy

# The element types of tensor maps, indexed by CUtensorMapDataType.
_MAP_TYPES = "uint8 uint16 uint32 int32 uint64 int64 float16 float32 float32_ftz float64 bfloat16 tfloat32 tfloat32_ftz 16u4_align8b 16u4_align16b 16u6_align16b"
_FLOATS = {"fp16": "f16", "fp32": "f32", "f32": "f32", "fp64": "f64"}


def launch_of(
    source: Any, metadata: Any, grid: tuple[int, int, int], values: Sequence[Any], arch: str
) -> Launch:
    files = get_cache_manager(metadata.hash).get_group(f"{source.name[:150]}.json")
    (ptx,) = (Path(path).read_text() for name, path in files.items() if name.endswith(".ptx"))
    maps = iter(metadata.tensordesc_meta or ())
    args: dict[str, Any] = {}
    for (name, kind), value in zip(source.signature.items(), values, strict=True):
        args.update(_expand(str(name), kind, value, maps))
    ctas = metadata.num_ctas
    for name, size in (
        ("scratch", metadata.global_scratch_size),
        ("profile", metadata.profile_scratch_size),
    ):
        args[name + "_" * (name in args)] = (
            np.zeros(size * ctas * prod(grid), np.uint8) if size else None
        )
    return Launch(
        ptx,
        args,
        (grid[0] * ctas, *grid[1:]),
        32 * metadata.num_warps,
        metadata.shared,
        ctas if ctas > 1 else None,
        metadata.name,
        arch,
        metadata.launch_cooperative_grid,
    )


def lacks_allocator(metadata: Any) -> bool:
    """Triton's launcher takes a kernel's scratch memory from the user's allocator."""
    allocator = _allocation._allocator.get()
    return metadata.global_scratch_size > 0 and isinstance(allocator, _allocation.NullAllocator)


def _expand(
    name: str, kind: Any, value: Any, maps: Iterator[dict[str, Any]]
) -> Iterator[tuple[str, Any]]:
    """The parameters that one argument stands for."""
    if isinstance(kind, tuple):
        for i, (part_kind, part) in enumerate(zip(kind, value, strict=True)):
            yield from _expand(f"{name}.{i}", part_kind, part, maps)
    elif kind.startswith("tensordesc"):
        sizes = [*value.shape, *value.strides]
        layout = next(maps, None)
        parts = [_tensor_map(value, layout), *sizes] if layout else _without_tma(value, sizes)
        yield from ((f"{name}.{i}" if i else name, part) for i, part in enumerate(parts))
    elif kind == "bf16":  # Triton's launcher truncates a float to bf16, and does not round.
        yield name, np.array(value, np.float32).tobytes()[2:]
    elif kind in _FLOATS:
        yield name, np.array(value, DTYPES[_FLOATS[kind]]).tobytes()
    elif kind != "constexpr":
        yield name, _unwrapped(value)


def _unwrapped(value: Any) -> Any:
    """The array inside a tcsim.triton.Tensor or a triton.reinterpret(); any other value as it is."""
    if hasattr(value, "__dlpack__") or not hasattr(value, "data_ptr"):
        return value
    return value.array if hasattr(value, "array") else _unwrapped(value.base)


def _without_tma(descriptor: Any, sizes: list[int]) -> list[Any]:
    flags = [descriptor.padding == "nan"]
    if hasattr(descriptor, "round_f32_to_tf32"):
        flags.append(descriptor.round_f32_to_tf32)
    return [_unwrapped(descriptor.base), *sizes, *flags, *sizes]


def _tensor_map(descriptor: Any, layout: dict[str, Any]) -> TensorMap:
    if layout.get("is_im2col"):
        raise UnsupportedError("an im2col descriptor needs a cuda tensor, under tcsim.simulate")
    tensor = _unwrapped(descriptor.base)
    dims = list(descriptor.shape)[::-1]
    dims[0] *= 2 if layout["fp4_padded"] else 1
    rounds = getattr(descriptor, "round_f32_to_tf32", False)
    return TensorMap(
        tensor,
        list(layout["block_size"])[::-1],
        (0, 32, 64, 128)[layout["swizzle"]],
        "tfloat32" if rounds else _MAP_TYPES.split()[layout["elem_type"]],
        dims,
        [stride * as_numpy(tensor).itemsize for stride in descriptor.strides[-2::-1]],
        {"oob_fill": "nan" if descriptor.padding == "nan" else "zero"},
    )
