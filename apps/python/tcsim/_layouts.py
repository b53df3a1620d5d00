"""Who holds each element of an operand."""

import html
import io
from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from . import _core
from ._native import Array

Major = Literal["k", "mn"]


class Layout:
    """The owners of each element, which may be several or none. Jupyter draws a Layout as a chart."""

    def __init__(self, chart: _core.Chart, audit: str = "", problems: Sequence[str] = ()) -> None:
        self._chart = chart
        self.shape = chart.shape
        self.audit = audit
        self.problems = list(problems)

    @cached_property
    def owners(self) -> Array:
        """A record for each owner, with the fields of the CSV, such as lane, register, bit, row, col."""
        return np.atleast_1d(
            np.genfromtxt(io.StringIO(self.format("csv")), int, delimiter=",", names=True)
        )

    def owners_of(self, row: int, col: int) -> Array:
        found: Array = self.owners[(self.owners["row"] == row) & (self.owners["col"] == col)]
        return found

    def format(self, kind: Literal["table", "csv", "json", "markdown", "svg"]) -> str:
        return self._chart.text(kind)

    def __str__(self) -> str:
        return self.format("table") + self.audit

    def __repr__(self) -> str:
        return f"<Layout of {self._chart.title}>"

    def _repr_html_(self) -> str:
        page = html.escape(self._chart.page(self.audit))
        return f'<iframe sandbox="allow-scripts" style="width:100%;height:32em;border:0" srcdoc="{page}"></iframe>'


def layout(
    instruction: str,
    operand: str,
    *,
    arch: str,
    descriptor: int | None = None,
    swizzle: int = 0,
    major: Major = "k",
    selector: int = 0,
) -> Layout:
    """As `tcsim layout`. The instruction is spelled as PTX or CuTe names it."""
    return Layout(
        _core.layout(
            instruction, arch, operand.lower(), descriptor, swizzle, _is_mn(major), selector
        )
    )


def tile(
    instruction: str,
    operand: str,
    *,
    arch: str,
    atoms: str = "",
    tile: str = "",
    block: str = "",
    tv: str = "",
    shared: str = "",
    swizzle: str = "",
    copy: str = "",
    major: Major = "k",
) -> Layout:
    """As `tcsim tile`: one operand of a CuTe TiledMMA, with its audit."""
    if operand.lower() not in ("a", "b", "c", "d"):
        raise _core.InputError(f"a tiling has no operand {operand!r}; it has a, b and c")
    layouts = {
        "atoms": atoms,
        "tile": tile,
        "block": block,
        "tv": tv,
        "shared": shared,
        "swizzle": swizzle,
        "copy": copy,
    }
    return Layout(
        *_core.tile(instruction, arch, "abcd".index(operand.lower()), layouts, _is_mn(major))
    )


def _is_mn(major: str) -> bool:
    if major.lower() not in ("k", "mn"):
        raise _core.InputError(f"major is {major!r}, but must be 'k' or 'mn'")
    return major.lower() == "mn"
