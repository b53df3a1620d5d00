"""torch._scaled_mm and functional.scaled_mm as a reference: scale in f32, multiply, round once."""

from collections.abc import Sequence
from typing import Any

import torch

_E2M1 = [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0]
_BLOCK_1X128 = 4  # A value of torch.nn.functional.ScalingType.
_BLOCK_128X128 = 5


def by_shapes(
    self: Any,
    mat2: Any,
    scale_a: Any,
    scale_b: Any,
    bias: Any = None,
    scale_result: Any = None,
    out_dtype: Any = None,
    use_fast_accum: bool = False,
) -> Any:
    is_matrix = scale_b.dtype == torch.float32 and scale_b.dim() == 2
    a = _scaled(self, [scale_a])
    b = _scaled(mat2.t(), [scale_b.t() if is_matrix else scale_b])
    return _multiply(a, b, bias, out_dtype or self.dtype)


def by_recipes(
    self: Any,
    mat2: Any,
    scale_a: Sequence[Any],
    recipe_a: Sequence[int],
    scale_b: Sequence[Any],
    recipe_b: Sequence[int],
    bias: Any,
    out_dtype: Any,
    contraction_dim: Sequence[int] = (),
    **_hints: Any,
) -> Any:
    if list(contraction_dim) not in ([], [1, 0], [-1, -2]):
        raise NotImplementedError(f"scaled_mm with contraction_dim={contraction_dim}")

    def by_rows(scale: Any, recipe: int) -> Any:
        if scale.dtype != torch.float32 or recipe == _BLOCK_1X128:
            return scale
        return scale.t() if recipe == _BLOCK_128X128 else scale.reshape(-1, 1)

    a = _scaled(self, list(map(by_rows, scale_a, recipe_a)))
    b = _scaled(mat2.t(), list(map(by_rows, scale_b, recipe_b)))
    return _multiply(a, b, bias, out_dtype or self.dtype)


def _multiply(a: Any, b: Any, bias: Any, dtype: Any) -> Any:
    result = a @ b.t() if bias is None else a @ b.t() + bias.float()
    if dtype.itemsize == 1:  # The conversion to fp8 saturates.
        result = result.clamp(torch.finfo(dtype).min, torch.finfo(dtype).max)
    return result.to(dtype)


def _scaled(operand: Any, scales: Sequence[Any]) -> Any:
    """K is the operand's second dimension."""
    values = _unpack_fp4(operand) if operand.dtype == torch.float4_e2m1fn_x2 else operand.float()
    rows, k = values.shape
    for scale in scales:
        if scale.dtype == torch.float32:
            values = values * _spread(scale, rows, k)
        else:
            block = 32 if scale.dtype == torch.float8_e8m0fnu else 16
            factors = _from_tiles(scale, rows, -(-k // block))
            values = values * factors.repeat_interleave(block, 1)[:rows, :k]
    return values


def _unpack_fp4(packed: Any) -> Any:
    pairs = packed.view(torch.uint8).long()
    codes = torch.stack([pairs & 15, pairs >> 4], -1).flatten(1)
    return torch.tensor(_E2M1 + [-value for value in _E2M1], dtype=torch.float32)[codes]


def _spread(scale: Any, rows: int, k: int) -> Any:
    """Along each axis there is one scale, one for each element, or one for each 128."""
    if scale.numel() == 1:
        return scale.reshape(())
    if scale.dim() != 2:
        raise RuntimeError(f"scaled_mm: scales of shape {list(scale.shape)} are not a matrix")
    for axis, size in enumerate((rows, k)):
        if scale.shape[axis] not in (1, size):
            scale = scale.repeat_interleave(128, axis).narrow(axis, 0, size)
    return scale


def _from_tiles(scale: Any, rows: int, columns: int) -> Any:
    """Block scales are stored in tiles of 128 rows by 4, with rows 32 apart side by side."""
    down, across = -(-rows // 128), -(-columns // 4)
    if scale.numel() != down * across * 512:
        raise RuntimeError(
            f"scaled_mm: {rows} rows of {columns} blocks need {down * across * 512} scales, "
            f"padded to tiles of 128 by 4, but there are {scale.numel()}"
        )
    tiles = scale.float().reshape(down, across, 32, 4, 4)
    return tiles.permute(0, 3, 2, 1, 4).reshape(down * 128, across * 4)
