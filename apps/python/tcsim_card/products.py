"""Matrix products on CPU tensors, with the chip's sums.

With a CUDA build of PyTorch, most products reach the stand-in's cuBLAS instead. These serve the
rest: the CPU build, operands with never-written bytes, and products that are machine code.
"""

from typing import Any

import torch

from . import card

_FORMATS = {
    torch.float16: b"f16",
    torch.bfloat16: b"bf16",
    torch.float32: b"f32",
    torch.float64: b"f64",
}
_LEAST_TF32_CHANNELS = 32  # cuDNN uses TF32 for nearly all wider convolutions, and few narrower.


def _uses_tf32(backend: Any) -> bool:
    precision = getattr(backend, "fp32_precision", None)
    allowed = backend.allow_tf32 if precision is None else precision == "tf32"
    return bool(allowed) and torch.cuda.get_device_capability() >= (8, 0)


def sums(a: Any, b: Any) -> Any:
    """a @ b for two matrices or two batches, in the accumulator's type."""
    wide = torch.float64 if a.dtype == torch.float64 else torch.float32
    is_tf32 = a.dtype == torch.float32 and _uses_tf32(torch.backends.cuda.matmul)
    d = torch.zeros((*a.shape[:-1], b.shape[-1]), dtype=wide)
    if d.numel() == 0 or a.numel() == 0:
        return d
    batches = (x.resolve_neg().contiguous().view(-1, *x.shape[-2:]) for x in (a, b, d))
    for x, y, z in zip(*batches, strict=True):
        format = b"tf32" if is_tf32 else _FORMATS[a.dtype]
        addresses = (matrix.data_ptr() for matrix in (x, y, z))
        card.library().tcsim_multiply(format, *addresses, *z.shape, x.shape[1])
    return d


def product(op: Any, out_dtype: Any = None, **given: Any) -> Any:
    """mm, bmm, addmm and baddbmm; and, summed by the CPU in f32, the other products."""
    tensors = {name: value for name, value in given.items() if torch.is_tensor(value)}
    *added, a, b = tensors.values()
    if (
        any(x.dtype != a.dtype for x in (b, *([] if out_dtype else added)))
        or a.dtype not in _FORMATS
    ):
        return op(**given)
    if op._opname not in ("mm", "bmm", "addmm", "baddbmm"):
        wide = torch.promote_types(a.dtype, torch.float32)
        return op(**given | {name: x.to(wide) for name, x in tensors.items()}).to(a.dtype)
    op(**given | {name: x.to("meta", a.dtype) for name, x in tensors.items()})  # Checks the shapes.
    d = sums(a, b).mul_(given.get("alpha", 1))
    if added and given.get("beta", 1) != 0:
        d.add_(added[0], alpha=given.get("beta", 1))
    return d.to(out_dtype or a.dtype)


def grouped_mm(
    self: Any, mat2: Any, offs: Any = None, bias: Any = None, out_dtype: Any = None
) -> Any:
    """`offs` has the end of each group, along the axis that a matrix operand has for the groups."""
    if offs is None:
        return sums(self, mat2).to(out_dtype or self.dtype)
    ends = offs.tolist()
    groups = list(map(slice, [0, *ends], ends))
    if self.dim() == mat2.dim():
        d = torch.stack([sums(self[:, group], mat2[group]) for group in groups])
    else:
        d = torch.zeros(self.shape[-2], mat2.shape[-1])
        for index, group in enumerate(groups):
            if self.dim() == 2:
                d[group] = sums(self[group], mat2[index])
            else:
                d[:, group] = sums(self[index], mat2[:, group])
    return d.to(out_dtype or self.dtype)


def convolution(op: Any, **given: Any) -> Any:
    """Rounds float32 operands to TF32 where cuDNN would. The sums are the CPU's."""
    weight = given["weight"]
    channels = weight.shape[0 if given["transposed"] else 1] if weight.dim() > 1 else 0
    switch = getattr(torch.backends.cudnn, "conv", torch.backends.cudnn)
    if weight.dtype == torch.float32 and channels >= _LEAST_TF32_CHANNELS and _uses_tf32(switch):
        given |= {
            key: _to_tf32(given[key]) for key in ("input", "weight", "grad_output") if key in given
        }
    return op(**given)


def _to_tf32(tensor: Any) -> Any:
    if tensor.dtype != torch.float32:
        return tensor
    bits = tensor.view(torch.int32)
    rounded = (bits + 0xFFF + (bits >> 13 & 1) & ~0x1FFF).view(torch.float32)
    return torch.where(tensor.isnan(), tensor, rounded)


def _int4_order(inner_tiles: int) -> list[int]:
    """For each lane's nibbles in order, the index along K within a tile of the packed weights."""
    return [
        32 * word + 2 * lane + step
        for lane in range(4)
        for word in range(inner_tiles // 2)
        for step in (0, 8, 16, 24, 1, 9, 17, 25)
    ]


def pack_int4(self: Any, innerKTiles: int) -> Any:
    """_convert_weight_to_int4pack: pairs of 4-bit weights, [N, K / 2], as mma.sync's B fragments."""
    codes = torch.stack([self >> 4, self & 15], -1).flatten(1)
    codes = torch.nn.functional.pad(codes, (0, 0, 0, -len(codes) % 8))
    tiles = codes.view(len(codes) // 8, 8, -1, 16 * innerKTiles).transpose(1, 2)
    nibbles = tiles[..., _int4_order(innerKTiles)].reshape(*tiles.shape[:2], 32, -1)
    return (nibbles[..., 0::2] | nibbles[..., 1::2] << 4).contiguous().view(torch.int32)


def int4_mm(self: Any, mat2: Any, qGroupSize: int, qScaleAndZeros: Any) -> Any:
    pairs = mat2.contiguous().view(torch.uint8)
    nibbles = torch.stack([pairs & 15, pairs >> 4], -1).view(*mat2.shape[:2], 8, -1)
    order = torch.tensor(_int4_order(2 * mat2.shape[3])).argsort()
    codes = nibbles[..., order].transpose(1, 2).reshape(8 * len(mat2), -1)
    scales, zeros = qScaleAndZeros.float().repeat_interleave(qGroupSize, 0).unbind(-1)
    weights = ((codes.t() - 8.0) * scales + zeros).to(self.dtype)
    return sums(self, weights).to(self.dtype)
