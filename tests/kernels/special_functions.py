"""Every input of each one-operand f32 form, with a hash for each chunk of 2^20.

python -m tests.kernels.special_functions DIR [FORM...]   writes the launch of all 4,096 chunks

The default forms are the approximations. For the others, traces/every_f32.json has sums_by_form().
"""

import sys
from pathlib import Path

import numpy as np

from tests.support.launch import Launch

CHUNKS = 4096
FORMS = [
    *(
        f"{name}.approx{ftz}.f32"
        for name in ("rcp", "rsqrt", "sqrt", "lg2", "ex2", "sin", "cos")
        for ftz in ("", ".ftz")
    ),
    "tanh.approx.f32",
]
HALVES = ["ex2.approx.f16x2", "ex2.approx.ftz.bf16x2", "tanh.approx.f16x2", "tanh.approx.bf16x2"]
UNROLLED = 8


def apply(form):
    """Code that sets %y from %x. The second source of a pair is %x with every bit flipped."""
    if form.startswith("testp"):
        return f"{form} %more, %x; selp.b32 %y, 1, 0, %more;"
    result = form.split(".")[-2] if form.startswith("cvt") else "f32"
    before, sources = ("not.b32 %y, %x; ", "%x, %y") if result.endswith("x2") else ("", "%x")
    if result.endswith("64"):
        return (
            f"{form} %wide, %x; mov.b64 {{%y, %high}}, %wide; mad.lo.u32 %y, %high, 0x85ebca6b, %y;"
        )
    if result in ("f16", "bf16", "e4m3x2", "e5m2x2"):
        return f"{before}{form} %half, {sources}; cvt.u32.u16 %y, %half;"
    return f"{before}{form} %y, {sources};"


def hashes(chunks, forms=FORMS):
    def loop(i, form):
        step = f"""
  {apply(form)} xor.b32 %hash, %hash, %y; mul.lo.u32 %hash, %hash, 0x9e3779b1;
  shf.l.wrap.b32 %hash, %hash, %hash, 13; add.u32 %x, %x, 32;"""
        return f"""
  mov.b32 %x, %first; mov.b32 %hash, 0; mov.b32 %left, 1 << 15;
loop{i}:{UNROLLED * step}
  sub.u32 %left, %left, {UNROLLED}; setp.ne.u32 %more, %left, 0; @%more bra loop{i};
  red.global.add.u32 [%out+{4 * i}], %hash;"""

    ptx = f""".version 8.1
.target sm_90
.address_size 64
.entry hashes(.param .u64 chunks, .param .u64 out) {{
  .reg .b32 %x, %y, %high, %first, %left, %hash; .reg .b64 %chunk, %out, %wide;
  .reg .b16 %half; .reg .pred %more;
  ld.param.u64 %chunk, [chunks]; ld.param.u64 %out, [out]; mov.u32 %x, %ctaid.x;
  mad.wide.u32 %chunk, %x, 4, %chunk; mad.wide.u32 %out, %x, {4 * len(forms)}, %out;
  ld.global.u32 %first, [%chunk]; mov.u32 %x, %tid.x;
  mad.lo.u32 %first, %first, 1 << 20, %x;{"".join(map(loop, range(len(forms)), forms))}
}}
"""
    buffers = {"chunks": np.uint32(chunks), "out": np.zeros((len(chunks), len(forms)), np.uint32)}
    return Launch(ptx, buffers, grid=(len(chunks), 1, 1))


def sums_by_form(forms, by_chunk):
    """For each form, the sum of its hashes over each eighth of the inputs."""
    sums = by_chunk.reshape(8, -1, len(forms)).sum(axis=1, dtype=np.uint32)
    return {
        form: " ".join(f"{x:08x}" for x in column)
        for form, column in zip(forms, sums.T, strict=True)
    }


if __name__ == "__main__":
    hashes(np.arange(CHUNKS), sys.argv[2:] or FORMS).save(Path(sys.argv[1]))
