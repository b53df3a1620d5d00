"""Runs Triton and Gluon kernels in tcsim, on CPU tensors.

with tcsim.triton.simulate("sm_100a"):
    kernel[grid](a, b, out)
"""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime.autotuner import Autotuner

from . import _core
from ._native import DTYPES, Array
from ._results import Finding
from ._run import run
from ._triton_launch import launch_of

Choice = int | Mapping[str, Any]


@dataclass
class Session:
    """`findings` has the warnings of the launches so far, each once."""

    arch: str
    capture: str | PathLike[str] | None
    options: dict[str, Any]
    findings: list[Finding] = field(default_factory=list)


@contextmanager
def simulate(
    arch: str, *, config: Choice = 0, capture: str | PathLike[str] | None = None, **options: Any
) -> Iterator[Session]:
    """Kernels are compiled for the chip and run by `tcsim.run`, which takes the `options`.

    An autotuned kernel is not timed. It takes the configuration with the number `config` among
    those that it would try, or the first that has the values of a dict. With `capture`, each launch
    is first saved in that folder.
    """
    session = Session(arch, capture, options)
    with (
        mock.patch.object(triton.runtime.driver, "_active", _Driver(session)),
        mock.patch.object(Autotuner, "run", _untimed(Autotuner.run, config)),
    ):
        yield session


class Tensor:
    """Gives a NumPy array what Triton asks of a tensor, for use with no PyTorch."""

    def __init__(self, array: Array) -> None:
        names = {"bf16": "bfloat16", "e4m3": "float8e4nv", "e5m2": "float8e5", "b1": "int1"}
        name = next((n for key, n in names.items() if DTYPES[key] == array.dtype), array.dtype.name)
        self.array = array
        self.dtype = getattr(triton.language, name)
        self.shape = array.shape

    def data_ptr(self) -> int:
        return int(self.array.ctypes.data)

    def stride(self, axis: int | None = None) -> Any:
        strides = tuple(step // self.array.itemsize for step in self.array.strides)
        return strides if axis is None else strides[axis]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.array, dtype, copy=copy)


def _untimed(tune: Callable[..., Any], choice: Choice) -> Callable[..., Any]:
    def run_one(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        tuner.nargs = dict(zip(tuner.arg_names, args, strict=False))
        configs = tuner.prune_configs(kwargs) if len(tuner.configs) > 1 else tuner.configs
        if isinstance(choice, int):
            chosen = configs[choice:][:1]
        else:
            chosen = [
                c
                for c in configs
                if all(c.all_kwargs().get(key, value) == value for key, value in choice.items())
            ][:1]
            chosen = chosen if any(key in configs[0].all_kwargs() for key in choice) else []
        if not chosen:
            listed = "".join(f"\n  {i}: {config}" for i, config in enumerate(configs))
            raise _core.InputError(
                f"{tuner.base_fn.__name__} has no configuration {choice}:{listed}"
            )
        with mock.patch.object(tuner, "configs", chosen):
            return tune(tuner, *args, **kwargs)

    return run_one


class _Driver:
    """What Triton asks of its active driver, and of that driver's `utils`."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.capability, self.multiprocessors, self.shared_bytes = _core.chip(session.arch)
        self.utils = self

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", self.capability, 32)

    def get_current_device(self) -> str:
        """Triton keeps compiled kernels by device, so this is no real card's."""
        return f"tcsim:{self.capability}"

    def get_current_stream(self, device: object) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        return sys.modules["torch"].device("cpu")

    def get_device_properties(self, device: object) -> dict[str, int]:
        return {
            "max_shared_mem": self.shared_bytes,
            "multiprocessor_count": self.multiprocessors,
            "max_num_regs": 65536,
            "warpSize": 32,
        }

    def get_benchmarker(self) -> Callable[..., Any]:
        raise _core.UnsupportedError("tcsim models no timing")

    def load_binary(self, *args: object) -> tuple[None, int, int, int, int]:
        """The module, the function, its registers and spills, and its most threads."""
        return None, 0, 32, 0, 1024

    def launcher_cls(self, source: Any, metadata: Any) -> Callable[..., None]:
        def launch(x: int, y: int, z: int, *rest: Any) -> None:
            if x * y * z == 0:
                return
            session = triton.runtime.driver.active.session  # The kernel outlives this driver.
            prepared = launch_of(source, metadata, (x, y, z), rest[6:], session.arch)
            if session.capture is not None:
                earlier = len(list(Path(session.capture).glob("*")))
                prepared.save(Path(session.capture) / f"{earlier + 1:04}-{metadata.name:.80}")
            result = run(prepared, **session.options)
            print(result.printed, end="")
            session.findings += [
                found for found in result.findings if found not in session.findings
            ]

        return launch
