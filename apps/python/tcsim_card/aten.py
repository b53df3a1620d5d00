"""ATen's operators on `cuda` tensors.

PyTorch's own CUDA code first checks each call, in a dry run. A matrix product then runs that code in
earnest, and so reaches the stand-in's cuBLAS. Any other operator runs on the CPU.
"""

import re
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import torch

from . import card, composites, dry_run, unwritten
from .cpu_call import CpuCall, wrapped_number
from .tensors import tensors_in

# Operators that keep their own CUDA implementation, because it launches no kernel. So do views.
_NATIVE = {"empty", "empty_strided", "_efficientzerotensor", "record_stream", "is_set_to"}
_NATIVE |= {"_fused_sdp_choice", "_use_cudnn_ctc_loss", *composites.OPERATORS}
# Sparse operators that only handle the indices and values through other operators.
_NATIVE_SPARSE = re.compile(
    r"_sparse_\w+_with_dims\w*|_nnz|_dim[IV]|\w+_dim|is_coalesced|_coalesced_|empty_like|clone"
    r"|\w*resize\w*|copy_\w*|zero_"
)
# Operators with one implementation for all devices, which itself calls CUDA's machine code.
_SHARED = ["copy_", "convolution", "_convolution", "convolution_backward"]
_NOT_ON_CPU = ["aten::_scaled_mm_v2", "aten::mm.dtype", "aten::bmm.dtype", "aten::addmm.dtype"]
_THROUGH_CUBLAS = {"mm", "bmm", "addmm", "addmm_", "baddbmm", "baddbmm_", "_addmm_activation"}
_THROUGH_CUBLAS |= {"_int_mm", "_scaled_mm", "_scaled_mm_v2"}
_LIBRARY = torch.library.Library("aten", "IMPL")


def register() -> None:
    registered = torch._C._dispatch_get_registrations_for_dispatch_key
    if torch.version.cuda is None:
        names = {"CUDA": [*registered("CPU"), *_NOT_ON_CPU]}
    else:
        names = {key: registered(key) for key in ("CUDA", "SparseCUDA", "SparseCsrCUDA")}
    names["CUDA"] += [f"aten::{name}" for name in _SHARED]
    card.on_new_chip.append(dry_run.forget)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # PyTorch warns of each kernel that is overridden.
        for key, listed in names.items():
            for name in {n[6:] for n in listed if n.startswith("aten::")}:
                packet, _, overload = name.partition(".")
                op = getattr(getattr(torch.ops.aten, packet), overload or "default")
                if key != "CUDA" and _NATIVE_SPARSE.fullmatch(packet):
                    continue
                if not (packet in _NATIVE or op.is_view or torch.Tag.inplace_view in op.tags):
                    _LIBRARY.impl(op, _kernel_for(op, key), key)
        for name, function in composites.OPERATORS.items():
            for key in ("CUDA", "AutogradCUDA"):
                _LIBRARY.impl(name, function, key)


def _kernel_for(op: Any, key: str) -> Callable[..., Any]:
    native = dry_run.native_kernel(op) if key == "CUDA" else None

    def kernel(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        with torch._C.DisableTorchFunction():
            given = dict(zip(_parameter_names(op), args, strict=False)) | kwargs
            if dry_run.is_active():
                return dry_run.nested(native, _with_tensors_for_numbers(op, given))
            card.check()
            return _run(op, native, given)

    _hide_from_dynamo(kernel.__code__)
    return kernel


@cache
def _hide_from_dynamo(code: Any) -> None:
    """At a graph break, torch.compile would trace the kernel as if it were the user's code."""
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(code, frames._FrameExecStrategy(skip, skip))


@cache
def _parameter_names(op: Any) -> list[str]:
    return [parameter.name for parameter in op._schema.arguments]


@cache
def _tensor_parameters(op: Any) -> list[str]:
    return [p.name for p in op._schema.arguments if str(p.type) == "Tensor"]


def _with_tensors_for_numbers(op: Any, given: dict[str, Any]) -> dict[str, Any]:
    return given | {
        name: wrapped_number(given[name], given)
        for name in _tensor_parameters(op)
        if isinstance(given.get(name), int | float | complex)
    }


def _run(op: Any, native: Any, given: dict[str, Any]) -> Any:
    __tracebackhide__ = True
    arguments = _with_tensors_for_numbers(op, given)
    answer = None if op._opname == "copy_" else dry_run.ask(op, native, arguments)
    if answer is None or op._opname not in _THROUGH_CUBLAS:
        return CpuCall(op, given, answer).run()
    if answer.launches_kernels and op._opname in ("addmm", "baddbmm"):
        # PyTorch broadcasts the addend into the result with a kernel, but copies a dense one.
        arguments["self"] = given["self"].expand(answer.layouts[0][1]).contiguous()
        answer = dry_run.ask(op, native, arguments) or answer
    inputs = tensors_in([value for name, value in given.items() if name != "out"])
    if answer.launches_kernels or any(map(unwritten.gaps_in, inputs)):
        return CpuCall(op, given, answer).run()
    try:
        return native(arguments)
    finally:
        card.check()
