"""Kernels in CuTe DSL."""

from cutlass import cute
from cutlass._mlir.dialects import llvm


@cute.kernel
def add_one(x: cute.Tensor):
    thread, _, _ = cute.arch.thread_idx()
    x[thread] = x[thread] + 1


@cute.jit
def increment(x: cute.Tensor):
    add_one(x).launch(grid=[1, 1, 1], block=[32, 1, 1])


@cute.kernel
def trap_in_assembly():
    llvm.inline_asm(None, [], "{\nbar.warp.sync -1;\ntrap;\n}", "", has_side_effects=True)


@cute.jit
def trap():
    trap_in_assembly().launch(grid=[1, 1, 1], block=[32, 1, 1])
