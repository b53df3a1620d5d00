"""Checks the catalogue against ptxas, which decides which spellings are legal on which target."""

import csv
import re
import subprocess
from itertools import product

import pytest

from tests.support import compilers, ptx
from tests.support.launch import Launch

BITS = {
    "f64": 64,
    "f32": 32,
    "s32": 32,
    "tf32": 32,
    "f16": 16,
    "bf16": 16,
    "s4": 4,
    "u4": 4,
    "b1": 1,
}
NARROW = ["e4m3", "e5m2", "e3m2", "e2m3", "e2m1"]
LAYOUTS = [".row.col", ".row.row", ".col.col", ".col.row"]
PAIRS = [(t, t) for t in ("f16", "bf16", "tf32", "f64", "b1")] + [
    pair for types in (NARROW, ["s8", "u8"], ["s4", "u4"]) for pair in product(types, types)
]
SCALES = [
    (f".kind::{kind}.block_scale.scale_vec::{count}X", f".{scale}")
    for kind, count, scale in product(
        ("mxf8f6f4", "mxf4", "mxf4nvf4"), (1, 2, 4), ("ue8m0", "ue4m3")
    )
]


def vector(elements, kind, bits=None):
    """The PTX vector of one lane's registers, for an operand of `elements` values in a warp."""
    bits = bits or BITS.get(kind, 8)
    count = elements // 32 if bits == 64 else elements * bits // 1024
    return "{" + ",".join(f"%{'q' if bits == 64 else 'r'}{i}" for i in range(max(count, 1))) + "}"


def accumulators(a):
    if a == "f64":
        return [("f64", "f64")]
    return (
        [("s32", "s32")] if a[0] in "su" or a == "b1" else list(product(("f16", "f32"), repeat=2))
    )


def extras(a):
    """The extra modifiers to try for input type `a`, as pairs of (before the types, after them)."""
    if a in NARROW:
        return [("", ""), (".kind::f8f6f4", ""), *SCALES]
    if a == "b1":
        return [("", ".and.popc"), ("", ".xor.popc")]
    if a == "f64":
        return [("", mode) for mode in ("", ".rn", ".rz", ".rm", ".rp")]
    return [("", ""), (".satfinite", "")] if a[0] in "su" else [("", "")]


def mma_candidates():
    forms = product(
        ("", ".sp", ".sp::ordered_metadata"), (8, 16), (4, 8, 16, 32, 64, 128, 256), PAIRS
    )
    for sparsity, m, k, (a, b) in forms:
        if not 64 <= k * BITS.get(a, 8) <= 1024:
            continue
        layouts = LAYOUTS if a in ("f16", "s8") else LAYOUTS[:1]
        for layout, (d, c), (before, after) in product(layouts, accumulators(a), extras(a)):
            scaled = "block_scale" in before
            if scaled and (m, d, c) != (16, "f32", "f32"):
                continue
            bits = 4 if "kind::mxf4" in before else None
            products = 4 if (m, a) == (8, "f16") else 1
            operands = [
                vector(products * m * 8, d),
                vector(products * m * k // (2 if sparsity else 1), a, bits),
                vector(products * 8 * k, b, bits),
                vector(products * m * 8, c),
                *(["%r0", "0"] if sparsity else []),
                *(["%r0", "{0,0}"] * 2 if scaled else []),
            ]
            head = f"mma{sparsity}.sync.aligned.m{m}n8k{k}{layout}"
            yield f"{head}{before}.{d}.{a}.{b}.{c}{after}", ",".join(operands)


WMMA_SHAPES = [
    (16, 16, 16),
    (32, 8, 16),
    (8, 32, 16),
    (16, 16, 8),
    (8, 8, 4),
    (8, 8, 32),
    (8, 8, 128),
]
WMMA_INPUTS = ["f16", "bf16", "tf32", "f64", "s8", "u8", "s4", "u4", "b1"]


def wmma_input(elements, kind):
    return vector(512 if kind == "f16" else elements, kind)


def wmma_candidates():
    for (m, n, k), a, layout in product(WMMA_SHAPES, WMMA_INPUTS, LAYOUTS):
        for (d, c), (before, after) in product(accumulators(a), extras(a)):
            popc, rounding = (after, "") if a == "b1" else ("", after)
            types = f"{d}.{c}" if a == "f16" else f"{d}.{a}.{a}.{c}"
            operands = [
                vector(m * n, d),
                wmma_input(m * k, a),
                wmma_input(n * k, a),
                vector(m * n, c),
            ]
            head = f"wmma.mma{popc}.sync.aligned{layout}.m{m}n{n}k{k}"
            yield f"{head}{rounding}.{types}{before}", ",".join(operands)


def move_candidates():
    for (m, n, k), major in product(WMMA_SHAPES, ("row", "col")):
        tail = f"sync.aligned.{major}.m{m}n{n}k{k}"
        for kind in WMMA_INPUTS:
            yield f"wmma.load.a.{tail}.{kind}", f"{wmma_input(m * k, kind)},[%q0]"
            yield f"wmma.load.b.{tail}.{kind}", f"{wmma_input(n * k, kind)},[%q0]"
        for kind in ("f16", "f32", "s32", "f64"):
            yield f"wmma.load.c.{tail}.{kind}", f"{vector(m * n, kind)},[%q0]"
            yield f"wmma.store.d.{tail}.{kind}", f"[%q0],{vector(m * n, kind)}"
    kinds = ("b16", "b8", "b8x16.b6x16_p32", "b8x16.b4x16_p64", "s8.s4")
    for shape, count, turn, kind in product(
        ("m8n8", "m16n16", "m8n16", "m16n8"), (1, 2, 4), ("", ".trans"), kinds
    ):
        words = vector(32 * count * (2 if shape == "m16n16" else 1), "f32")
        yield f"ldmatrix.sync.aligned.{shape}.x{count}{turn}.{kind}", f"{words},[%q0]"
        yield f"stmatrix.sync.aligned.{shape}.x{count}{turn}.{kind}", f"[%q0],{words}"
    yield "movmatrix.sync.aligned.m8n8.trans.b16", "%r0,%r1"


def wgmma_candidates():
    for sparsity, n, (a, b) in product(("", ".sp"), range(8, 272, 8), PAIRS):
        bits = BITS.get(a, 8)
        for d, (before, after) in product({d for d, _ in accumulators(a)}, extras(a)):
            if "kind" in before or bits == 64:
                continue
            constants = [] if d == "s32" else ["1,1,0,0" if bits == 16 else "1,1"]
            operands = [
                vector(16 * n, d),
                "%q0,%q1",
                *(["%r0,0"] if sparsity else []),
                "1",
                *constants,
            ]
            shape = f"m64n{n}k{(512 if sparsity else 256) // bits}"
            yield (
                f"wgmma.mma_async{sparsity}.sync.aligned.{shape}{before}.{d}.{a}.{b}{after}",
                ",".join(operands),
            )


# ptxas accepts these spellings, but the ISA gives them no meaning.
MEANINGLESS = re.compile(r"wmma.*(k(4|8|16).s32.[su]4|m16n16k\d+(.r.)?.f64|m8n8k(32|128).f32)")


class Ptxas:
    def __init__(self, arch, file):
        self.arch, self.file = arch, file

    def errors(self, lines):
        """The indices of the lines that ptxas rejects, or None if it accepts them all."""
        version = "8.8" if self.arch == "sm_70" else "9.4"
        header = f".version {version}\n.target {self.arch}\n.address_size 64\n"
        # ptxas does not check dead code, so keep each result alive.
        keep = "st.volatile.b32 [%q31], %r0; st.volatile.b64 [%q31], %q0;"
        # Use many small kernels, since ptxas's time grows faster than a kernel's length.
        begin = "}} .entry k{}() {{ .reg .b32 %r<160>; .reg .b64 %q<32>; "
        body = "".join(
            f"{'' if number % 8 else begin.format(number)}{name} {operands}; {keep}\n"
            for number, (name, operands) in enumerate(lines)
        )
        self.file.write_text(f"{header}.entry k() {{\n{body}}}")
        command = [
            compilers.ptxas_for(self.arch, header),
            f"-arch={self.arch}",
            self.file,
            "-o",
            "/dev/null",
        ]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode == 0:
            return None
        blamed = re.findall(r"line (\d+); (?:error|fatal)", done.stderr)
        return {int(number) - 5 for number in blamed}

    def accepted(self, lines):
        errors = self.errors(lines) or set()
        return self.bisect([line for number, line in enumerate(lines) if number not in errors])

    def bisect(self, lines):
        """The accepted lines, by bisection: some errors are masked by others, or name a wrong
        line."""
        if self.errors(lines) is None:
            return lines
        half = len(lines) // 2
        return self.bisect(lines[:half]) + self.bisect(lines[half:]) if half else []


@pytest.mark.release
@pytest.mark.parametrize(
    "arch",
    [
        "sm_70",
        "sm_90a",
        "sm_120a",
        *(
            pytest.param(arch, marks=pytest.mark.slow)
            for arch in ("sm_75", "sm_80", "sm_86", "sm_89", "sm_100a", "sm_103a", "sm_107a")
        ),
    ],
)
def test_the_catalogue_has_what_ptxas_accepts(tcsim, tmp_path, arch):
    ptxas = Ptxas(arch, tmp_path / "candidates.ptx")
    legal = set()
    for candidates in (mma_candidates, wmma_candidates, move_candidates, wgmma_candidates):
        legal |= {name for name, _ in ptxas.accepted(list(candidates()))}
    legal = {name for name in legal if not MEANINGLESS.match(name)}
    rows = csv.DictReader(tcsim("support", "--arch", arch, "--format", "csv").splitlines())
    # tcgen05's shapes and types are in a run-time descriptor, where ptxas cannot check them.
    listed = {
        row["instruction"]
        for row in rows
        if not re.search("tcgen05|approx|full", row["instruction"])
    }
    assert (sorted(listed - legal)[:20], sorted(legal - listed)[:20]) == ([], [])


def tcgen05_candidates():
    """Every opcode of tcgen05.mma, with its operands."""
    kinds = ["f16", "tf32", "i8", "ti16", "f8f6f4", "mxf8f6f4", "mxf4", "mxf4nvf4"]
    blocks = ["block16", "block32", *(f"scale_vec::{count}X" for count in (1, 2, 4))]
    for ws, sp, group, kind, lut in product(
        ("", ".ws"), ("", ".sp"), (1, 2), kinds, ("", ".decompress::lut::b")
    ):
        scaled = kind.startswith("mx")
        operands = ["[%r0],%q0,%q1", *(["[%r1]"] if sp or lut else []), "%r2"]
        operands += ["[%r3],[%r4],1" if scaled else "1"]
        for scaling in [f".block_scale.{block}" for block in blocks] if scaled else [""]:
            opcode = f"tcgen05.mma{ws}{sp}.cta_group::{group}.kind::{kind}{scaling}{lut}"
            yield opcode, ",".join(operands)


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["sm_100a", "sm_103a", "sm_107a"])
def test_tcgen05_has_the_opcodes_that_ptxas_accepts(tcsim, tmp_path, arch):
    """The catalogue spells a block's size in one of the two ways, and the decoder takes both."""
    ptxas, legal = Ptxas(arch, tmp_path / "candidates.ptx"), set()
    candidates = list(tcgen05_candidates())
    for group in ("cta_group::1", "cta_group::2"):
        legal |= {name for name, _ in ptxas.accepted([c for c in candidates if group in c[0]])}
    for index, (name, operands) in enumerate(candidates):
        code = f".reg .b64 %q<2>; ret; {name} {operands};"
        Launch(ptx.kernel(code, target=arch, version="9.4")).save(tmp_path / f"all/{index:04}")
    cases = tcsim.report("run", tmp_path / "all", status=2)["cases"]
    passed = [int(case["name"][-4:]) for case in cases if case["status"] == "passed"]
    assert {candidates[index][0] for index in passed} == legal

    rows = csv.DictReader(tcsim("support", "--arch", arch, "--format", "csv").splitlines())
    names = {row["instruction"] for row in rows if row["instruction"].startswith("tcgen05")}
    listed = {re.sub(r"\.m\d+n\d+k.*", "", name) for name in names}
    assert listed <= legal

    def unscaled(opcodes):
        return {re.sub(r"\.(block\d+|scale_vec::\dX)", "", each) for each in opcodes}

    assert unscaled(listed) == unscaled(legal)
