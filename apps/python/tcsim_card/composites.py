"""Fused CUDA operators, written with plainer ones on `cuda` tensors, so that autograd follows them."""

from typing import Any

import torch

_MATH, _EFFICIENT = 0, 2  # Values of SDPBackend.


def attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    **options: Any,
) -> Any:
    """The math backend's values, with the refusals and the strides of the card's backend."""
    if not query.dtype == key.dtype == value.dtype:
        raise RuntimeError(
            "Expected query, key, and value to have the same dtype, but got "
            f"{query.dtype}, {key.dtype} and {value.dtype}"
        )
    if attn_mask is not None and attn_mask.dtype not in (torch.bool, torch.float32, query.dtype):
        raise RuntimeError(
            "Expected attn_mask dtype to be bool or float or to match query dtype, but got "
            f"{attn_mask.dtype}"
        )
    backend = _MATH
    if torch.version.cuda is not None:
        backend = torch._fused_sdp_choice(
            query, key, value, attn_mask, dropout_p, is_causal, **options
        )
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = query.new_zeros(attn_mask.shape).masked_fill(~attn_mask, -torch.inf)
    if attn_mask is not None and is_causal and backend != _MATH:
        later = query.new_full((query.shape[-2], key.shape[-2]), -torch.inf).triu(1)
        attn_mask, is_causal = attn_mask + later, False
    plain = torch.ops.aten._scaled_dot_product_attention_math
    output = plain(query, key, value, attn_mask, dropout_p, is_causal, **options)[0]
    if backend == _MATH:
        return output
    by_stride = sorted(range(3), key=lambda axis: -query.stride(axis))
    order = [*([0, 2, 1] if backend == _EFFICIENT else by_stride), 3]
    return output.permute(order).contiguous().permute([order.index(axis) for axis in range(4)])


def _biased(gates: Any, bias: Any) -> Any:
    return gates if bias is None else gates + bias


def lstm_cell(
    inputs: Any, hidden: Any, cell: Any, input_bias: Any = None, hidden_bias: Any = None
) -> Any:
    gates = _biased(inputs, input_bias) + _biased(hidden, hidden_bias)
    enter, forget, candidate, leave = gates.chunk(4, 1)
    cell = forget.sigmoid() * cell + enter.sigmoid() * candidate.tanh()
    return leave.sigmoid() * cell.tanh(), cell, gates.detach()


def gru_cell(
    inputs: Any, hidden: Any, state: Any, input_bias: Any = None, hidden_bias: Any = None
) -> Any:
    x, h = _biased(inputs, input_bias).chunk(3, 1), _biased(hidden, hidden_bias).chunk(3, 1)
    candidate = (x[2] + (x[0] + h[0]).sigmoid() * h[2]).tanh()
    return candidate + (x[1] + h[1]).sigmoid() * (state - candidate), candidate.detach()


OPERATORS = {
    "scaled_dot_product_attention": attention,
    "_thnn_fused_lstm_cell": lstm_cell,
    "_thnn_fused_gru_cell": gru_cell,
}
