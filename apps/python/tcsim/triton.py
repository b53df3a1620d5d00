"""Runs Triton and Gluon kernels in tcsim, on CPU tensors.

```python
with tcsim.triton.simulate("sm_100a"):
    kernel[grid](a, b, out)
```
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import PathLike
from typing import Any
from unittest import mock

import numpy as np
import triton
from tcsim_card import card, triton_timing
from triton.backends.compiler import GPUTarget

from . import _core
from ._native import DTYPES, Array
from ._session import Choice, Session

__all__ = ["Choice", "Session", "Tensor", "simulate"]


@contextmanager
def simulate(
    arch: str, *, config: Choice = 0, capture: str | PathLike[str] | None = None, **options: Any
) -> Iterator[Session]:
    """Kernels are compiled for the chip and run by `tcsim.run`, which takes the `options`.

    An autotuned kernel is not timed. It takes the configuration with the number `config` among
    those that it would try, or the first that has the values of a dict. With `capture`, each launch
    is first saved in that folder.
    """
    session = Session(arch, capture, options, config)
    with host_driver(session), triton_timing.install(), mock.patch.object(card, "session", session):
        yield session


def host_driver(session: Session) -> Any:
    """A context in which Triton needs neither CUDA nor PyTorch."""
    return mock.patch.object(triton.runtime.driver, "_active", _Driver(session))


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


class _Driver:
    """What Triton asks of its active driver, and of that driver's `utils`."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.capability, self.multiprocessors, self.shared_bytes = _core.chip(session.arch)
        self.utils = self

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", self.capability, 32)

    def get_current_device(self) -> str:
        """Triton keeps compiled kernels by device, so this name must differ from a real card's."""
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
        return triton_timing.do_bench

    def load_binary(self, *args: object) -> tuple[None, int, int, int, int]:
        """Returns the module, the function, its registers and spills, and its most threads."""
        return None, 0, 32, 0, 1024

    def launcher_cls(self, source: Any, metadata: Any) -> Callable[..., None]:
        def launch(x: int, y: int, z: int, *rest: Any) -> None:
            __tracebackhide__ = True
            session = triton.runtime.driver.active.session  # The kernel outlives this driver.
            session.launch_on_host(source, metadata, (x, y, z), rest[6:])

        return launch
