"""CuTe DSL. The stand-in redirects its runtime library as that loads, so only PTX is missing."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from . import card, timing
from .hooks import replace

TESTED = "nvidia-cutlass-dsl 4.9"


def adapt(_cute: Any) -> None:
    from cutlass._mlir import ir
    from cutlass._mlir.dialects import llvm
    from cutlass.base_dsl.compiler import Compiler
    from cutlass.cutlass_dsl import CuTeDSL

    settings = CuTeDSL._get_dsl().envar
    # This setting is part of the cache's key, so cubins that lack PTX are not reused.
    settings.lineinfo = True
    card.on_new_chip.append(lambda: delattr(settings, "arch"))

    @replace(llvm, "inline_asm")
    def _(inline_asm: Any, *args: Any, loc: Any = None, **kwargs: Any) -> Any:
        """With no location, the assembly would get the first line of the host function."""
        caller = sys._getframe(2)
        loc = loc or ir.Location.file(caller.f_code.co_filename, caller.f_lineno, 0)
        return inline_asm(*args, loc=loc, **kwargs)

    @replace(Compiler, "compile")
    def _(lower: Any, compiler: Any, module: Any, pipeline: str, *args: Any, **kwargs: Any) -> Any:
        with TemporaryDirectory(prefix="tcsim-") as scratch:
            asked = re.search(r"dump-ptx-path=['\"]?([^\s'\"}]+)", pipeline)
            stem = Path(asked[1] if asked else f"{scratch}/kernels")
            if not asked:
                pipeline = pipeline.replace(
                    "cubin-format=", f"dump-ptx-path='{stem}' cubin-format=", 1
                )
            lowered = lower(compiler, module, pipeline, *args, **kwargs)
            _add_ptx(module, list(stem.parent.glob(f"{stem.name}.*ptx")))
        return lowered


def adapt_benchmarks(testing: Any) -> None:
    @replace(testing, "benchmark")
    def _(_original: Any, callable: Any, **options: Any) -> Any:
        given = options.get("kernel_arguments") or options["workspace_generator"]()
        return timing.run_once(lambda: callable(*given.args, **given.kwargs))

    @replace(testing, "_benchmark_for_autotune")
    def _(_original: Any, *_args: Any, **_kwargs: Any) -> float:
        card.note(timing.ONE_CONFIGURATION)
        return 0.0  # With equal times, the autotuner keeps the first configuration.


def _add_ptx(module: Any, files: list[Path]) -> None:
    """Replaces a module's cubin by a fat binary with the PTX, which a real card can load too.

    Does nothing if there are several cubins. The stand-in then uses the copy of the PTX that line
    info leaves in each cubin, which lacks only the source lines.
    """
    from cutlass._mlir import ir

    binaries = list(_binaries(module))
    if len(binaries) != 1 or len(files) != 1:
        return
    (binary,) = binaries
    old = ir.StringAttr(binary["value"]).value_bytes
    new = card.fat_binary(files[0].read_text().rstrip("\0"), old[old.index(b"\x7fELF") :])
    with module.context:
        binary["value"] = ir.StringAttr.get(new)
        binary["global_type"] = ir.TypeAttr.get(ir.Type.parse(f"!llvm.array<{len(new)} x i8>"))


def _binaries(module: Any) -> Iterator[Any]:
    """The attributes of each constant that holds device code."""
    for op in module.body.operations:
        is_global = op.operation.name == "llvm.mlir.global"
        if is_global and op.attributes["sym_name"].value.endswith("_binary"):
            yield op.attributes
