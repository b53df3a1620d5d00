"""Runs NVIDIA tensor-core kernels on a CPU, and gives the GPU's exact bits."""

from . import packing
from ._core import Error, InputError, UnsupportedError
from ._launch import Launch, TensorMap
from ._layouts import Layout, layout, tile
from ._products import compare, dot, gemm
from ._results import Explanation, Finding, KernelError, Result, Site
from ._run import run, why

__all__ = [
    "Error",
    "Explanation",
    "Finding",
    "InputError",
    "KernelError",
    "Launch",
    "Layout",
    "Result",
    "Site",
    "TensorMap",
    "UnsupportedError",
    "compare",
    "dot",
    "gemm",
    "layout",
    "packing",
    "run",
    "tile",
    "why",
]
