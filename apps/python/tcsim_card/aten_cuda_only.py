"""CPU implementations of the ATen operators that are missing on the CPU, or give other values there."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch

from . import products, scaled_mm

Implementation = Callable[..., Any]


@cache
def implementation(op: Any) -> Implementation:
    """Returns a function that takes the operator's arguments by name, as CPU tensors."""
    name, packet = op._opname, op.overloadpacket
    if name in _WRAPPERS:
        return partial(_WRAPPERS[name], op)
    if name in _WRAPPERS_OF_DEFAULT:
        return _with_out(partial(_WRAPPERS_OF_DEFAULT[name], packet.default))
    if name in _REPLACEMENTS:
        return _with_out(_REPLACEMENTS[name])
    if any(_has_kernel(op, key) for key in ("CPU", "SparseCPU", "SparseCsrCPU")):
        return op  # type: ignore[no-any-return]
    from torch._decomp import decomposition_table

    if op not in decomposition_table:
        raise NotImplementedError(f"{op} exists only as machine code, so tcsim cannot run it")
    return lambda **given: decomposition_table[op](
        *(given.get(p.name, p.default_value) for p in op._schema.arguments if not p.kwarg_only),
        **{p.name: given[p.name] for p in op._schema.arguments if p.kwarg_only and p.name in given},
    )


def _has_kernel(op: Any, key: str) -> bool:
    return bool(torch._C._dispatch_has_computed_kernel_for_dispatch_key(op.name(), key))


def _with_out(function: Implementation) -> Implementation:
    def run(**given: Any) -> Any:
        out = given.pop("out", given.pop("grad_input", None))
        result = function(**given)
        return result if out is None else out.resize_(result.shape).copy_(result)

    return run


def _softmax(op: Any, self: Any, dim: int, half_to_float: bool) -> Any:
    return op(self.float() if half_to_float else self, dim, False)


def _softmax_backward(op: Any, grad_output: Any, output: Any, dim: int, input_dtype: Any) -> Any:
    return op(grad_output, output, dim, grad_output.dtype).to(input_dtype)


def copy_on_device(self: Any, src: Any, non_blocking: bool = False) -> Any:
    """A card's conversions saturate at 32 or 64 bits, and give one NaN."""
    if src.dtype == self.dtype or src.itemsize == 1 or not src.is_floating_point():
        return self.copy_(src)
    if self.dtype in (torch.float16, torch.bfloat16):
        self.copy_(src).view(torch.int16).masked_fill_(src.isnan(), 0x7FFF)
        return self
    if self.dtype not in (torch.int8, torch.uint8, torch.int16, torch.int32, torch.int64):
        return self.copy_(src)
    limits = torch.iinfo(torch.int64 if self.dtype in (torch.uint8, torch.int64) else torch.int32)
    nan = limits.min if limits.bits == 64 or src.dtype == torch.float64 else 0
    wide = src.double()
    whole = wide.long().masked_fill_(wide >= limits.max, limits.max)
    return self.copy_(
        whole.masked_fill_(wide <= limits.min, limits.min).masked_fill_(wide.isnan(), nan)
    )


def divide_by_scalar(op: Any, self: Any, other: Any, out: Any = None, **_mode: Any) -> Any:
    """A card multiplies by the reciprocal of a divisor that is on the host."""
    dtype = torch.result_type(self, other)
    dtype = dtype if dtype.is_floating_point else torch.get_default_dtype()
    wide = torch.promote_types(dtype, torch.float32)
    reciprocal = torch.as_tensor(other, dtype=torch.float64).reciprocal().to(wide)
    result = (self.to(wide) * reciprocal).to(dtype)
    if out is not None:
        return out.resize_(result.shape).copy_(result)
    return self.copy_(result) if op._schema.is_mutable else result


def _integer_division(op: Any, **given: Any) -> Any:
    """Dividing an integer by zero is no error on a card. The result has 32 bits that are all set."""
    try:
        return op(**given)
    except RuntimeError as error:
        if "ZeroDivisionError" not in str(error) or not torch.is_tensor(given["other"]):
            raise
    is_zero = given["other"] == 0
    result = op(**given | {"other": given["other"].masked_fill(is_zero, 1)})
    return result.masked_fill_(is_zero, torch.tensor(0xFFFF_FFFF).to(result.dtype))


def _median(op: Any, **given: Any) -> Any:
    """Of several elements that equal the median, a card gives the index of the first."""
    results = op(**given)
    if "dim" in given and given["self"].dim() != 0:
        dim, (values, indices) = given["dim"], results
        chosen = values if given.get("keepdim") else values.unsqueeze(dim)
        is_median = (given["self"] == chosen) | (given["self"].isnan() & chosen.isnan())
        indices.copy_(is_median.byte().argmax(dim, bool(given.get("keepdim"))))
    return results


def _index_add(op: Any, **given: Any) -> Any:
    """A card adds each element atomically, so that every partial sum is rounded to the type."""
    self, index, source = given["self"], given["index"], given["source"]
    if self.dtype not in (torch.float16, torch.bfloat16) or index.numel() < 2 or "out" in given:
        return op(**given)
    # The CPU sums in a wider type. So each round adds only one of the slices that share an index.
    ordered, order = index.sort(stable=True)
    rounds = torch.arange(len(index)) - torch.searchsorted(ordered, ordered)
    for chosen in order[rounds.argsort(stable=True)].split(rounds.bincount().tolist()):
        part = {
            "self": self,
            "index": index[chosen],
            "source": source.index_select(given["dim"], chosen),
        }
        self = op(**given | part)
    return self


_WRAPPERS: dict[str, Implementation] = {
    **dict.fromkeys(("convolution", "_convolution", "convolution_backward"), products.convolution),
    **dict.fromkeys(("div", "floor_divide", "remainder", "fmod"), _integer_division),
    **dict.fromkeys(("index_add", "index_add_"), _index_add),
    "median": _median,
}
_WRAPPERS_OF_DEFAULT: dict[str, Implementation] = {
    **dict.fromkeys(
        ("mm", "bmm", "addmm", "baddbmm", "addbmm", "mv", "addmv", "dot"), products.product
    ),
    **dict.fromkeys(("_softmax", "_log_softmax"), _softmax),
    **dict.fromkeys(("_softmax_backward_data", "_log_softmax_backward_data"), _softmax_backward),
}
_REPLACEMENTS: dict[str, Implementation] = {
    "_scaled_mm": scaled_mm.by_shapes,
    "_scaled_mm_v2": scaled_mm.by_recipes,
    "_grouped_mm": products.grouped_mm,
    "_convert_weight_to_int4pack": products.pack_int4,
    "_weight_int4pack_mm": products.int4_mm,
}
