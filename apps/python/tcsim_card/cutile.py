"""cuTile. Its cubins keep their PTX with their line info."""

from typing import Any

from . import card
from .hooks import replace

TESTED = "cuda-tile 1.9"

_NO_TMA = "cuTile's kernels are compiled with allow_tma=False, so their TMA copies are not checked"


def adapt(lowering: Any) -> None:
    @replace(lowering.BytecodeContext, "load_store_hints")
    def _(make_hints: Any, context: Any, latency: Any, _allow_tma: Any) -> Any:
        """The tensor maps of a kernel are made by machine code in its cubin, which the driver runs."""
        card.note(_NO_TMA)
        return make_hints(context, latency, False)
