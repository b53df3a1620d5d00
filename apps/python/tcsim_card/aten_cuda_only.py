"""CPU implementations of the ATen operators that are missing on the CPU, or behave differently there."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch

from . import scaled_mm

_HALVES = (torch.float16, torch.bfloat16)
_PRODUCTS = {"mm", "bmm", "addmm", "baddbmm", "addbmm", "mv", "addmv", "dot"}


@cache
def implementation(op: Any) -> Callable[..., Any]:
    """Returns a function that takes the operator's arguments by name, as CPU tensors."""
    name = op._opname
    if name in _PRODUCTS:
        return _with_out(partial(_product, op.overloadpacket.default))
    if name in ("_softmax", "_log_softmax"):
        return _with_out(partial(_softmax, op.overloadpacket.default))
    if name in ("_softmax_backward_data", "_log_softmax_backward_data"):
        return _with_out(partial(_softmax_backward, op.overloadpacket.default))
    if name == "_scaled_mm":
        return _with_out(scaled_mm.by_shapes)
    if name == "_scaled_mm_v2":
        return _with_out(scaled_mm.by_recipes)
    if torch._C._dispatch_has_computed_kernel_for_dispatch_key(op.name(), "CPU"):
        return op  # type: ignore[no-any-return]
    from torch._decomp import decomposition_table

    if op not in decomposition_table:
        raise NotImplementedError(f"{op} exists only as machine code, so tcsim cannot run it")
    return lambda **given: decomposition_table[op](
        *(given.get(p.name, p.default_value) for p in op._schema.arguments if not p.kwarg_only),
        **{p.name: given[p.name] for p in op._schema.arguments if p.kwarg_only and p.name in given},
    )


def _with_out(function: Callable[..., Any]) -> Callable[..., Any]:
    def run(**given: Any) -> Any:
        out = given.pop("out", given.pop("grad_input", None))
        result = function(**given)
        return result if out is None else out.resize_(result.shape).copy_(result)

    return run


def _product(op: Any, out_dtype: Any = None, **given: Any) -> Any:
    """cuBLAS sums half-precision products in f32, and rounds once."""
    tensors = {name: value for name, value in given.items() if torch.is_tensor(value)}
    *_, first, second = (tensor.dtype for tensor in tensors.values())
    if first != second or first not in _HALVES:
        return op(**given)
    widened = {name: tensor.float() for name, tensor in tensors.items()}
    return op(**given | widened).to(out_dtype or first)


def _softmax(op: Any, self: Any, dim: int, half_to_float: bool) -> Any:
    return op(self.float() if half_to_float else self, dim, False)


def _softmax_backward(op: Any, grad_output: Any, output: Any, dim: int, input_dtype: Any) -> Any:
    return op(grad_output, output, dim, grad_output.dtype).to(input_dtype)


def attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    **options: Any,
) -> Any:
    """scaled_dot_product_attention by the math backend, whichever fused backend was asked for."""
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = query.new_zeros(attn_mask.shape).masked_fill(~attn_mask, -torch.inf)
    plain = torch.ops.aten._scaled_dot_product_attention_math
    return plain(query, key, value, attn_mask, dropout_p, is_causal, **options)[0]
