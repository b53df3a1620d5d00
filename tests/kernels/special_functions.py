"""Every input of each one-operand approximation, with a hash for each chunk of 2^20.

python -m tests.kernels.special_functions DIR   writes the launch of all 4,096 chunks
"""

import sys
from pathlib import Path

import numpy as np

from tests.support.launch import Launch

FORMS = [
    *(
        f"{name}.approx{ftz}.f32"
        for name in ("rcp", "rsqrt", "sqrt", "lg2", "ex2", "sin", "cos")
        for ftz in ("", ".ftz")
    ),
    "tanh.approx.f32",
]
HALVES = ["ex2.approx.f16x2", "ex2.approx.ftz.bf16x2", "tanh.approx.f16x2", "tanh.approx.bf16x2"]


def hashes(chunks, forms=FORMS):
    loops = "".join(
        f"""
  mov.b32 %x, %first; mov.b32 %hash, 0; mov.b32 %left, 1 << 15;
loop{i}:
  {form} %y, %x; xor.b32 %hash, %hash, %y; mul.lo.u32 %hash, %hash, 0x9e3779b1;
  shf.l.wrap.b32 %hash, %hash, %hash, 13;
  add.u32 %x, %x, 32; sub.u32 %left, %left, 1; setp.ne.u32 %more, %left, 0; @%more bra loop{i};
  red.global.add.u32 [%out+{4 * i}], %hash;"""
        for i, form in enumerate(forms)
    )
    ptx = f""".version 8.0
.target sm_90
.address_size 64
.entry hashes(.param .u64 chunks, .param .u64 out) {{
  .reg .b32 %x, %y, %first, %left, %hash; .reg .b64 %chunk, %out; .reg .pred %more;
  ld.param.u64 %chunk, [chunks]; ld.param.u64 %out, [out]; mov.u32 %x, %ctaid.x;
  mad.wide.u32 %chunk, %x, 4, %chunk; mad.wide.u32 %out, %x, {4 * len(forms)}, %out;
  ld.global.u32 %first, [%chunk]; mov.u32 %x, %tid.x;
  mad.lo.u32 %first, %first, 1 << 20, %x;{loops}
}}
"""
    buffers = {"chunks": np.uint32(chunks), "out": np.zeros((len(chunks), len(forms)), np.uint32)}
    return Launch(ptx, buffers, grid=(len(chunks), 1, 1))


if __name__ == "__main__":
    hashes(np.arange(4096)).save(Path(sys.argv[1]))
