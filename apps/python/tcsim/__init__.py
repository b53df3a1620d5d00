"""Runs NVIDIA tensor-core kernels on a CPU, and gives the GPU's exact bits."""

from . import packing
from ._core import Error, InputError, UnsupportedError
from ._launch import Launch, Struct, TensorMap
from ._layouts import Layout, layout, tile
from ._products import compare, dot, gemm, matmul
from ._results import Explanation, Finding, KernelError, Result, Site
from ._run import run, why
from ._session import Session
from ._simulate import simulate

__all__ = [
    "Error",
    "Explanation",
    "Finding",
    "InputError",
    "KernelError",
    "Launch",
    "Layout",
    "Result",
    "Session",
    "Site",
    "Struct",
    "TensorMap",
    "UnsupportedError",
    "compare",
    "dot",
    "gemm",
    "layout",
    "matmul",
    "packing",
    "run",
    "simulate",
    "tile",
    "why",
]
