"""Recovers the tables of the special-function unit from this machine's card.

    python gpu/fit_special_functions.py build/bin/tcsim > ref/number/special_tables.h

An argument's high bits choose a segment, and its low 17 are an offset x. The unit computes
c0 + c1 x + c2 square(x), and truncates that to a float. So each output bounds the sum from both
sides. A segment's thousands of bounds determine c1 and c2, and leave a few equivalent values of c0.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
BINADE = 1 << 23
OFFSET_BITS = 17
OFFSETS = np.arange(1 << OFFSET_BITS)
SQUARES = np.sum([(OFFSETS >> i & 1) * (OFFSETS >> (18 - i)) for i in range(OFFSET_BITS)], 0) >> 1
TANH_SEGMENT_BITS = np.array([0, 0, 0, 1, 1, 2, 2, 2, 3, 4, 3])  # For the exponents -8 to 2.

KERNEL = """.version 8.0
.target sm_75
.address_size 64
.entry apply(.param .u64 values) {{
  .reg .b32 %r<2>; .reg .b64 %p, %i;
  ld.param.u64 %p, [values]; mov.u32 %r0, %ctaid.x; mov.u32 %r1, %tid.x;
  mad.lo.u32 %r0, %r0, 256, %r1; mul.wide.u32 %i, %r0, 4; add.u64 %p, %p, %i;
  ld.global.b32 %r0, [%p]; {0}.approx.f32 %r0, %r0; st.global.b32 [%p], %r0;
}}"""


def values_of(bits: Integers) -> NDArray[np.float64]:
    return bits.astype(np.uint32).view(np.float32).astype(np.float64)


def exponents_of(bits: Integers) -> Integers:
    return (bits >> 23) - 127


def sine_argument(bits: Integers) -> Integers:
    """The angle in units of 2^-25 turns, folded into the first quadrant."""
    turns = values_of(bits) * float(np.float32(0.5 / np.pi))
    cut = (turns.view(np.int64) >> 29 << 29).view(np.float64)
    angle = (cut * 2**25).astype(np.int64)
    folded: Integers = np.where(angle & BINADE, ~angle, angle) % BINADE
    return folded


def tanh_argument(bits: Integers) -> Integers:
    binade = exponents_of(bits) + 8
    first = np.cumsum(1 << TANH_SEGMENT_BITS) - (1 << TANH_SEGMENT_BITS)
    argument: Integers = (first[binade] << OFFSET_BITS) + (
        bits % BINADE >> (6 - TANH_SEGMENT_BITS[binade])
    )
    return argument


@dataclass
class Function:
    mnemonic: str
    exponents: list[int]  # The exponents of the binades to measure.
    argument: Callable[[Integers], Integers]
    scale: Callable[[Integers], Integers | int]  # The sum counts units of 2^-scale.
    dropped_bits: int = 0  # Low bits of the sum that are dropped, however small the sum is.


FUNCTIONS = {
    "kReciprocal": Function("rcp", [0], lambda x: x % BINADE << 1, lambda _: 40),
    "kReciprocalRoot": Function("rsqrt", [0, 1], lambda x: x - (127 << 23), lambda _: 40),
    "kRoot": Function("sqrt", [0, 1], lambda x: x - (127 << 23), lambda _: 40),
    "kLogarithm": Function("lg2", [0, -1], lambda x: x % BINADE, lambda _: 38, dropped_bits=2),
    "kPower": Function("ex2", [0], lambda x: x % BINADE, lambda _: 37),
    "kSine": Function("sin", [-12, -8, -4, -2, -1, 0, 2, 3], sine_argument, lambda _: 37),
    "kTanh": Function(
        "tanh", list(range(-8, 3)), tanh_argument, lambda x: 41 - np.minimum(exponents_of(x), 0)
    ),
}


def measure(tcsim: str, mnemonic: str, exponent: int) -> tuple[Integers, Integers]:
    """Runs every float of one binade on the GPU. Returns the inputs' and results' bits."""
    inputs = np.arange(BINADE) + (exponent + 127 << 23)
    launch = {
        "version": 1,
        "ptx": "kernel.ptx",
        "grid": [BINADE // 256],
        "block": [256],
        "buffers": {"x": {"data": "x.npy"}},
        "args": [{"buffer": "x"}],
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.save(folder / "x.npy", inputs.astype(np.uint32))
        (folder / "kernel.ptx").write_text(KERNEL.format(mnemonic))
        (folder / "launch.json").write_text(json.dumps(launch))
        subprocess.run(
            [tcsim, "record", folder, "--runs=1", "--out", folder / "trace"],
            check=True,
            stdout=sys.stderr,
        )
        return inputs, np.load(folder / "trace/x.expect.npy").astype(np.int64)


def bounds(function: Function, inputs: Integers, outputs: Integers) -> Integers:
    """Three rows: the table argument, and the sum's inclusive lower and exclusive upper bound."""
    scale = function.scale(inputs)
    low, high = (
        np.ldexp(values_of((outputs + step) % 2**31), scale).astype(np.int64) for step in (0, 1)
    )
    high = np.maximum(high, low + (1 << function.dropped_bits))
    if function.mnemonic == "lg2":  # Below 1, the result is the sum's complement.
        low, high = np.where(exponents_of(inputs) < 0, [2**38 - high, 2**38 - low], [low, high])
    ordinary = inputs != 127 << 23 if function.mnemonic in ("rsqrt", "lg2") else inputs != 0
    return np.stack([function.argument(inputs), low, high])[:, ordinary]


def roundest(low: int, high: int) -> int:
    """The number in [low, high) with the most trailing zero bits."""
    return next(value for bits in range(48, -1, -1) if (value := -(-low >> bits) << bits) < high)


def fit_segment(offsets: Integers, low: Integers, high: Integers) -> tuple[int, int, int]:
    squares = SQUARES[offsets]
    terms = np.stack([np.ones(len(offsets)), offsets, squares], 1)
    _, slope, curve = np.linalg.lstsq(terms, (low + high) / 2 - low[0], rcond=None)[0]
    near = sorted(product(range(-2, 3), range(-8, 9)), key=lambda d: 4 * abs(d[0]) + abs(d[1]))
    for slope_change, curve_change in near:
        c1, c2 = round(slope) + slope_change, round(curve) + curve_change
        rest = c1 * offsets + c2 * squares
        least, limit = int(np.max(low - rest)), int(np.min(high - rest))
        if least < limit:
            return roundest(least, limit), c1, c2
    raise SystemExit("no quadratic fits a segment: this card's unit is of another kind")


def fit(tcsim: str, function: Function) -> list[tuple[int, int, int]]:
    known = np.hstack(
        [
            bounds(function, *measure(tcsim, function.mnemonic, exponent))
            for exponent in function.exponents
        ]
    )
    known = known[:, np.argsort(known[0], kind="stable")]
    starts = np.flatnonzero(np.diff(known[0] >> OFFSET_BITS)) + 1
    return [
        fit_segment(argument % len(OFFSETS), low, high)
        for argument, low, high in np.split(known, starts, axis=1)
    ]


def main(tcsim: str) -> None:
    print("// Measured on an H100, and written by gpu/fit_special_functions.py.\n#pragma once\n")
    print('#include <array>\n\n#include "base/base.h"\n\nnamespace tcsim::ref::special {\n')
    print("struct Segment {\n  s64 c0;\n  s32 c1;\n  s32 c2;\n};\n\n// clang-format off")
    for name, function in FUNCTIONS.items():
        rows = [f"{{{c0:#x}, {c1}, {c2}}}," for c0, c1, c2 in fit(tcsim, function)]
        print(f"inline constexpr std::array<Segment, {len(rows)}> {name}{{{{")
        for first in range(0, len(rows), 3):
            print(" ", *rows[first : first + 3])
        print("}};")
    print("// clang-format on\n\n}  // namespace tcsim::ref::special")


if __name__ == "__main__":
    main(sys.argv[1])
