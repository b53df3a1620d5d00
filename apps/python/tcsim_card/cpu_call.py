"""One call of an ATen operator on `cuda` tensors, computed by the CPU in the simulated card's memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from itertools import count
from typing import Any
from weakref import WeakValueDictionary

import torch

from . import aten_cuda_only, dry_run, unwritten
from .tensors import CPU, host_view, is_pinned, map_tensors, submit_accesses, tensors_in, to_device

_TAKE_HOST_TENSORS = {"copy_", "_foreach_copy_", "_ctc_loss", "_ctc_loss_backward"}
# Operators that overwrite `self` without reading it. They need no trials for its unwritten bytes.
_OVERWRITE_SELF = {"copy_", "fill_", "zero_", "normal_", "uniform_", "random_", "bernoulli_"}
_WIDER = {
    torch.float16: torch.float32,
    torch.bfloat16: torch.float32,
    torch.complex32: torch.complex64,
}
_WIDER_WHOLE = dict.fromkeys((torch.bool, torch.int32, torch.int64), torch.float64)
_HALF_FFT_RESULTS = {torch.float32: torch.float16, torch.complex64: torch.complex32}

# The CPU build's `cuda` generators. The dispatcher passes on only the CPU generator inside one.
python_generators: WeakValueDictionary[int, Any] = WeakValueDictionary()


@dataclass(frozen=True)
class _Schema:
    name: str
    tensors: frozenset[str]  # The parameters whose type is Tensor.
    written: tuple[str, ...]
    outs: frozenset[str]
    results: tuple[str | None, ...]  # For each result, the parameter that it is, or None if new.
    is_seeded: bool
    needs_values: bool  # Whether the host waits for the device, to learn a value or a shape.


@cache
def _schema_of(op: Any) -> _Schema:
    parameters = op._schema.arguments
    written = [p for p in parameters if p.alias_info is not None and p.alias_info.is_write]
    return _Schema(
        op._opname,
        frozenset(p.name for p in parameters if str(p.type) == "Tensor"),
        tuple(p.name for p in written),
        frozenset(p.name for p in written if p.is_out),
        tuple(
            r.alias_info
            and next(p.name for p in written if p.alias_info.before_set == r.alias_info.before_set)
            for r in op._schema.returns
        ),
        torch.Tag.nondeterministic_seeded in op.tags,
        bool({torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*op.tags}),
    )


class CpuCall:
    def __init__(self, op: Any, given: dict[str, Any], answer: dry_run.Answer | None) -> None:
        self.op, self.given, self.schema = op, given, _schema_of(op)
        self.layouts = answer.layouts if answer is not None else ()
        self.tensors = {name: tensors_in(value) for name, value in given.items()}
        self.crosses = self._check_devices(is_checked=answer is not None)
        self.implementation = self._implementation()
        self.on_host = {name: self._host_argument(name, value) for name, value in given.items()}
        self.written = [name for name in self.schema.written if name in given]

    def run(self) -> Any:
        __tracebackhide__ = True
        if torch.cuda.is_current_stream_capturing():
            return self._capture()
        with _seeded(self._seed()) if self.schema.is_seeded else nullcontext():
            dependence = self._dependence()
            try:
                results = self._compute(self.on_host)
            except (RuntimeError, IndexError):
                if dependence is not None and dependence.has_run:  # The poison is what failed it.
                    dependence.report()
                raise
        self._store_outs(self.on_host)
        made = self._to_device(results)
        outputs = self._submit(made)
        if self._waits():
            torch.cuda.current_stream(0).synchronize()
        if dependence is not None:
            dependence.mark(outputs)
        return self._returned(made)

    def _capture(self) -> Any:
        """Adds the call to a CUDA graph, each launch of which computes it into the same tensors."""
        if self._waits():
            torch.cuda.current_stream(0).synchronize()  # Raises, as it does on a card.
        scratch = {name: map_tensors(torch.clone, self.on_host[name]) for name in self.written}
        if self.layouts and not any(self.schema.results):
            blanks = [torch.empty_strided(*layout[1:], dtype=layout[0]) for layout in self.layouts]
            results = blanks if len(blanks) == len(self.schema.results) else None
        else:
            results = [None] if self.schema.results == ("self",) else None
        if results is None:  # Only a trial, on whatever the memory holds, gives the shapes.
            results = self._compute(self.on_host | scratch)
            self._store_outs(scratch)
        made = self._to_device(results)
        new = [host_view(tensor) for tensor in tensors_in(made)]
        outs = {name: map_tensors(host_view, self.given[name]) for name in self.schema.outs}
        launches = count()

        def compute() -> None:
            seed = hash((id(self), next(launches)))
            with torch._C._AutoDispatchBelowADInplaceOrView(), _seeded(seed):
                results = self._compute(self.on_host | outs)
                for to, result in zip(new, tensors_in(self._new(results)), strict=True):
                    to.copy_(result)

        self._submit(made, compute)
        returned, self.given, self.tensors = (
            self._returned(made),
            {},
            {},
        )  # A graph keeps no tensor alive.
        return returned

    def _implementation(self) -> Callable[..., Any]:
        name, given = self.schema.name, self.given
        if name == "copy_" and given["self"].is_cuda and given["src"].is_cuda:
            return aten_cuda_only.copy_on_device
        if name in ("div", "div_") and given.get("rounding_mode") is None:
            self_, other = given["self"], given["other"]
            is_on_host = torch.is_tensor(self_) and not getattr(other, "is_cuda", False)
            if is_on_host and not torch.result_type(self_, other).is_complex:
                return partial(aten_cuda_only.divide_by_scalar, self.op)
        for tensors in self.tensors.values():
            for tensor in tensors:
                if tensor.layout != torch.strided:
                    return self.op  # type: ignore[no-any-return]
        return aten_cuda_only.implementation(self.op)

    def _compute(self, arguments: dict[str, Any]) -> list[Any]:
        """Gives a value for each of the schema's results, with the types that a card gives."""
        try:
            results = self._as_list(self.implementation(**arguments))
            types = [tensor.dtype for tensor in tensors_in(results)]
            if len(types) != len(self.layouts) or types == [layout[0] for layout in self.layouts]:
                return results
            if self.written:  # It cannot run twice.
                return self._with_card_types(results)
            wider = _WIDER
        except RuntimeError as error:
            # A card takes types that the CPU lacks.
            is_exact = not any(t.dtype in _WIDER for t in tensors_in(list(arguments.values())))
            wider = _WIDER_WHOLE if is_exact and isinstance(error, NotImplementedError) else _WIDER
            is_half_fft = self.schema.name.startswith("_fft") and "BFloat16" not in str(error)
            if not (self.layouts or is_half_fft):
                raise
        return self._compute_wider(arguments, wider)

    def _compute_wider(self, arguments: dict[str, Any], wider: dict[Any, Any]) -> list[Any]:
        wide = {
            name: map_tensors(lambda t: t.to(wider.get(t.dtype, t.dtype)), value)
            for name, value in arguments.items()
        }
        results = self._as_list(self.implementation(**wide))
        for name in self.written:
            for to, result in zip(tensors_in(arguments[name]), tensors_in(wide[name]), strict=True):
                (to.resize_(result.shape) if name in self.schema.outs else to).copy_(result)
        return self._with_card_types(results)

    def _with_card_types(self, results: list[Any]) -> list[Any]:
        types = iter([layout[0] for layout in self.layouts])
        return map_tensors(  # type: ignore[no-any-return]
            lambda t: t.to(next(types, _HALF_FFT_RESULTS.get(t.dtype, t.dtype))), results
        )

    def _as_list(self, results: Any) -> list[Any]:
        return [results] if len(self.schema.results) == 1 else list(results or ())

    def _new(self, results: list[Any]) -> list[Any]:
        """The results that are not among the arguments."""
        return [x for x, name in zip(results, self.schema.results, strict=False) if name is None]

    def _to_device(self, results: list[Any]) -> list[Any]:
        """The new results as `cuda` tensors, with a card's strides."""
        new = self._new(results)
        # A convolution's strides are cuDNN's choice, which the CPU's match and the dry run's do not.
        fits = len(tensors_in(new)) == len(self.layouts) and "convolution" not in self.schema.name
        strides = iter(self.layouts if fits else ())

        def place(result: Any) -> Any:
            _, shape, stride = next(strides, (None, None, None))
            return to_device(result, stride if shape == result.shape else None)

        return map_tensors(place, new)  # type: ignore[no-any-return]

    def _store_outs(self, arguments: dict[str, Any]) -> None:
        for name in self.written:
            if getattr(self.given[name], "layout", torch.strided) != torch.strided:
                self.given[name].copy_(to_device(arguments[name]))  # It may have new indices.
                continue
            if name not in self.schema.outs:
                continue
            pairs = zip(tensors_in(self.given[name]), tensors_in(arguments[name]), strict=True)
            for tensor, result in pairs:
                if tensor.shape != result.shape:
                    tensor.resize_(result.shape)
                host_view(tensor).copy_(result)

    def _submit(self, made: list[Any], compute: Callable[[], None] | None = None) -> list[Any]:
        """Reports the call's accesses, and returns all the tensors that it writes."""
        outputs = tensors_in([*(self.given[name] for name in self.written), made])
        inputs = [
            t for name, each in self.tensors.items() if name not in self.written for t in each
        ]
        submit_accesses(self.op.name(), inputs, outputs, compute)
        return outputs

    def _returned(self, made: list[Any]) -> Any:
        new = iter(made)
        values = tuple(self.given[name] if name else next(new) for name in self.schema.results)
        return values[0] if len(values) == 1 else values or None

    def _dependence(self) -> unwritten.Dependence | None:
        """Finds which results depend on never-written bytes. Returns None if the inputs have none."""
        schema = self.schema
        gaps = {
            id(tensor): found
            for name, tensors in self.tensors.items()
            if not (name in schema.outs or (name == "self" and schema.name in _OVERWRITE_SELF))
            for tensor in tensors
            if (found := unwritten.gaps_in(tensor))
        }
        if not gaps:
            return None

        def argument(name: str, byte: int) -> Any:
            def stand_in(tensor: Any) -> Any:
                if id(tensor) in gaps:
                    return gaps[id(tensor)].filled(byte)
                return host_view(tensor).clone() if name in self.written else host_view(tensor)

            value = self.given[name]
            return map_tensors(stand_in, value) if tensors_in(value) else self.on_host[name]

        def trial(byte: int) -> list[Any]:
            """Returns the results, with the tensors in the order that `_submit` gives."""
            arguments = {name: argument(name, byte) for name in self.given}
            new = self._new(self._compute(arguments))
            made = [*(arguments[name] for name in self.written), *new]
            return [leaf for value in made for leaf in tensors_in(value) or [value]]

        first = next(iter(gaps.values())).first_address()
        return unwritten.Dependence.find(self.op.name(), first, trial)

    def _check_devices(self, is_checked: bool) -> bool:
        """Refuses a CPU tensor where a card would. Returns whether data crosses to or from the host."""
        for name, tensors in self.tensors.items():
            for tensor in tensors:
                if tensor.is_cuda or tensor.dim() == 0:
                    continue
                if not (is_checked or self.schema.name in _TAKE_HOST_TENSORS or name == "indices"):
                    raise RuntimeError(
                        "Expected all tensors to be on the same device, but found at least two "
                        f"devices, cuda:0 and cpu! (argument {name} of {self.op})"
                    )
                return True
        return self.schema.name == "copy_" and not self.given["self"].is_cuda

    def _waits(self) -> bool:
        """Whether the operator synchronises the current stream on a real card."""
        given = self.given
        if self.schema.name == "copy_" and not (given["self"].is_cuda or is_pinned(given["self"])):
            return True  # A copy to pageable memory blocks, whatever `non_blocking` says.
        if self.schema.name == "index" and not self.crosses:
            return any(t.dtype in (torch.bool, torch.uint8) for t in tensors_in(given["indices"]))
        return (self.crosses and not given.get("non_blocking")) or self.schema.needs_values

    def _host_argument(self, name: str, value: Any) -> Any:
        if isinstance(value, torch.Tensor) and name not in self.schema.written:
            return host_view(value, is_only_read=True)
        if isinstance(value, torch.device):
            return CPU
        if isinstance(value, torch.Generator):
            return None
        if isinstance(value, int | float | complex) and name in self.schema.tensors:
            takes_numbers = torch._C._should_allow_numbers_as_tensors(self.schema.name)
            return value if takes_numbers else wrapped_number(value, self.given)
        view = map_tensors(host_view, value)
        return (
            map_tensors(torch.clone, view) if name in self.schema.outs else view
        )  # It may be resized.

    def _seed(self) -> int:
        """A seed from the CUDA generator's seed and offset. A card's values differ."""
        generator = self.given.get("generator") or torch.cuda.default_generators[0]
        generator = python_generators.get(generator._cdata, generator)
        if generator.device.type != "cuda":
            raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        offset = generator.get_offset()
        generator.set_offset(offset + 4)
        return hash((generator.initial_seed(), offset))


def wrapped_number(number: Any, given: dict[str, Any]) -> Any:
    """Rewraps a scalar. ATen unwraps scalar tensors for Python, but few operators accept bare numbers."""
    others = [t for name, t in given.items() if torch.is_tensor(t) and name != "condition"]
    # An integer that does not fit the type must wrap around, which only a tensor conversion does.
    value = torch.tensor(number) if isinstance(number, int) and number < 1 << 63 else number
    return torch.as_tensor(value, dtype=torch.result_type(others[0], number) if others else None)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    state = torch.default_generator.get_state()
    torch.default_generator.manual_seed(seed)
    try:
        yield
    finally:
        torch.default_generator.set_state(state)
