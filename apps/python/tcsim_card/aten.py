"""ATen's operators on `cuda` tensors: the CPU's kernels, run on the simulated card's memory."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any
from weakref import WeakValueDictionary

import torch

from . import aten_cuda_only, card, unwritten
from .tensors import CPU, host_view, is_pinned, submit_accesses, to_device

# Operators that keep their own CUDA implementation, because it launches no kernel. So do views.
_NATIVE = {"empty", "empty_strided", "_efficientzerotensor", "record_stream", "is_set_to"}
# Operators with one implementation for all devices, which itself calls CUDA's machine code.
_SHARED = ["copy_", "convolution", "_convolution", "convolution_backward"]
_NOT_ON_CPU = ["aten::_scaled_mm_v2", "aten::mm.dtype", "aten::bmm.dtype", "aten::addmm.dtype"]
_TAKE_HOST_TENSORS = {"copy_", "_foreach_copy_", "_ctc_loss", "_ctc_loss_backward"}
# Operators that overwrite `self` without reading it. They need no trials for its unwritten bytes.
_OVERWRITE_SELF = {"copy_", "fill_", "zero_", "normal_", "uniform_", "random_", "bernoulli_"}
_LIBRARY = torch.library.Library("aten", "IMPL")

# The CPU build's `cuda` generators. The dispatcher passes on only the CPU generator inside one.
python_generators: WeakValueDictionary[int, Any] = WeakValueDictionary()


def register() -> None:
    if torch.version.cuda is None:
        names = [*torch._C._dispatch_get_registrations_for_dispatch_key("CPU"), *_NOT_ON_CPU]
    else:
        names = torch._C._dispatch_get_registrations_for_dispatch_key("CUDA")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # PyTorch warns of each kernel that is overridden.
        for name in {*(n[6:] for n in names if n.startswith("aten::")), *_SHARED}:
            packet, _, overload = name.partition(".")
            op = getattr(getattr(torch.ops.aten, packet), overload or "default")
            if not (packet in _NATIVE or op.is_view or torch.Tag.inplace_view in op.tags):
                _LIBRARY.impl(op, _kernel_for(op), "CUDA")
        for key in ("CUDA", "AutogradCUDA"):
            _LIBRARY.impl("scaled_dot_product_attention", aten_cuda_only.attention, key)


def _kernel_for(op: Any) -> Callable[..., Any]:
    def kernel(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        card.check()
        with torch._C.DisableTorchFunction():
            names = (parameter.name for parameter in op._schema.arguments)
            return _run(op, dict(zip(names, args, strict=False)) | kwargs)

    _hide_from_dynamo(kernel.__code__)
    return kernel


@cache
def _hide_from_dynamo(code: Any) -> None:
    """At a graph break, torch.compile would trace the kernel as if it were the user's code."""
    frames = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(code, frames._FrameExecStrategy(skip, skip))


def _run(op: Any, given: dict[str, Any]) -> Any:
    __tracebackhide__ = True
    if torch.cuda.is_current_stream_capturing():
        raise NotImplementedError(f"tcsim runs {op} on the CPU, so a CUDA graph cannot capture it")
    parameters = [p for p in op._schema.arguments if p.name in given]
    crosses = _check_devices(op, parameters, given)
    on_host = {p.name: _host_argument(op, p, given) for p in parameters}
    seeded = torch.Tag.nondeterministic_seeded in op.tags
    with _seeded_by(given.get("generator")) if seeded else nullcontext():
        dependence = _dependence(op, parameters, given, on_host)
        try:
            results = aten_cuda_only.implementation(op)(**on_host)
        except (RuntimeError, IndexError):
            if dependence is not None and dependence.has_run:  # The poison is what failed it.
                dependence.report()
            raise

    written = list(filter(_is_written, parameters))
    for name in (p.name for p in written if p.is_out):
        for tensor, result in zip(_tensors(given[name]), _tensors(on_host[name]), strict=True):
            if tensor.shape != result.shape:
                tensor.resize_(result.shape)
            host_view(tensor).copy_(result)
    outputs = [tensor for p in written for tensor in _tensors(given[p.name])]

    def returned(declared: Any, result: Any) -> Any:
        if declared.alias_info is not None:
            aliases = declared.alias_info.before_set
            return next(given[p.name] for p in written if p.alias_info.before_set == aliases)
        made = _map(to_device, result)
        outputs.extend(_tensors(made))
        return made

    values = tuple(returned(*pair) for pair in _each_result(op, results))
    inputs = [tensor for p in parameters if p not in written for tensor in _tensors(given[p.name])]
    submit_accesses(op.name(), inputs, outputs)
    if _waits(op, given, crosses):
        torch.cuda.current_stream(0).synchronize()
    if dependence is not None:
        dependence.mark(outputs)
    return values[0] if len(values) == 1 else values or None


def _is_written(parameter: Any) -> bool:
    return parameter.alias_info is not None and parameter.alias_info.is_write


def _each_result(op: Any, results: Any) -> Iterator[tuple[Any, Any]]:
    """Pairs each of an operator's results with its declaration in the schema."""
    returns = op._schema.returns
    return zip(returns, [results] if len(returns) == 1 else results or (), strict=False)


def _dependence(
    op: Any, parameters: list[Any], given: dict[str, Any], on_host: dict[str, Any]
) -> unwritten.Dependence | None:
    """Finds which results depend on never-written bytes. Returns None if the inputs have none."""
    read = [
        p
        for p in parameters
        if not (p.is_out or (p.name == "self" and op._opname in _OVERWRITE_SELF))
    ]
    gaps = {
        id(t): found
        for p in read
        for t in _tensors(given[p.name])
        if (found := unwritten.gaps_in(t))
    }
    if not gaps:
        return None

    def argument(parameter: Any, byte: int) -> Any:
        def stand_in(tensor: Any) -> Any:
            if id(tensor) in gaps:
                return gaps[id(tensor)].filled(byte)
            return host_view(tensor).clone() if _is_written(parameter) else host_view(tensor)

        value = given[parameter.name]
        return _map(stand_in, value) if _tensors(value) else on_host[parameter.name]

    def trial(byte: int) -> list[Any]:
        """Returns the results, with the tensors in the order of `outputs` in `_run`."""
        arguments = {p.name: argument(p, byte) for p in parameters}
        results = aten_cuda_only.implementation(op)(**arguments)
        made = [arguments[p.name] for p in parameters if _is_written(p)]
        made += [
            result for declared, result in _each_result(op, results) if declared.alias_info is None
        ]
        return [leaf for value in made for leaf in _tensors(value) or [value]]

    return unwritten.Dependence.find(op.name(), next(iter(gaps.values())).first_address(), trial)


def _check_devices(op: Any, parameters: list[Any], given: dict[str, Any]) -> bool:
    """Refuses a CPU tensor where a card would. Returns whether data crosses between host and device."""
    for parameter in parameters:
        if any(not t.is_cuda and t.dim() > 0 for t in _tensors(given[parameter.name])):
            if op._opname not in _TAKE_HOST_TENSORS and parameter.name != "indices":
                raise RuntimeError(
                    "Expected all tensors to be on the same device, but found at least two "
                    f"devices, cuda:0 and cpu! (argument {parameter.name} of {op})"
                )
            return True
    return op._opname == "copy_" and not given["self"].is_cuda


def _waits(op: Any, given: dict[str, Any], crosses: bool) -> bool:
    """Whether the operator synchronises the current stream on a real card."""
    needs_values = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
    if op._opname == "copy_" and not (given["self"].is_cuda or is_pinned(given["self"])):
        return True  # A copy to pageable memory blocks, whatever `non_blocking` says.
    return (crosses and not given.get("non_blocking")) or not needs_values.isdisjoint(op.tags)


def _host_argument(op: Any, parameter: Any, given: dict[str, Any]) -> Any:
    value = given[parameter.name]
    if isinstance(value, torch.device):
        return CPU
    if isinstance(value, torch.Generator):
        return None
    if isinstance(value, int | float | complex) and str(parameter.type) == "Tensor":
        return _wrapped_number(op, value, given)
    view = _map(host_view, value)
    return _map(torch.clone, view) if parameter.is_out else view  # `out` may be resized.


def _wrapped_number(op: Any, number: Any, given: dict[str, Any]) -> Any:
    """Rewraps a scalar. ATen unwraps scalar tensors for Python, but few operators accept bare numbers."""
    if torch._C._should_allow_numbers_as_tensors(op._opname):
        return number
    others = [t for name, t in given.items() if torch.is_tensor(t) and name != "condition"]
    # An integer that does not fit the type must wrap around, which only a tensor conversion does.
    value = torch.tensor(number) if isinstance(number, int) else number
    return torch.as_tensor(value, dtype=torch.result_type(others[0], number) if others else None)


@contextmanager
def _seeded_by(generator: Any) -> Iterator[None]:
    """Seeds the CPU's generator from the CUDA generator's seed and offset. A card's values differ."""
    if generator is None:
        generator = torch.cuda.default_generators[0]
    generator = python_generators.get(generator._cdata, generator)
    if generator.device.type != "cuda":
        raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
    offset = generator.get_offset()
    generator.set_offset(offset + 4)
    state = torch.default_generator.get_state()
    torch.default_generator.manual_seed(hash((generator.initial_seed(), offset)))
    try:
        yield
    finally:
        torch.default_generator.set_state(state)


def _map(function: Callable[[Any], Any], value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_map(function, part) for part in value]
    return function(value) if torch.is_tensor(value) else value


def _tensors(value: Any) -> list[Any]:
    return [
        t for t in (value if isinstance(value, list | tuple) else [value]) if torch.is_tensor(t)
    ]
