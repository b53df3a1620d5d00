"""Mutates a launch's layouts: one descriptor field, swizzle, stride, transpose flag, lane formula
or scale address at a time. Each change is made once to a single instruction, and once to all
instructions with that opcode."""

import copy
import json
import re
import shutil
import subprocess
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

STATEMENT = re.compile(
    r"(?P<guard>@!?%?\w+\s+)?(?P<opcode>(?<![\w.%$])[a-z][\w.:]*)[ \t]*(?P<operands>[^;\n]*);"
)
Edit = Callable[[str, list[str]], tuple[str, str, list[str]]]
# A pattern for the help text that undoes a change of addresses. The fix may be offered at the
# tile's writer or at its reader, since either makes them agree.
ADDRESSES = r"address at the|Swizzle<|tile written with|[SL]BO = |start = "


@dataclass
class Mutant:
    change: str
    fix: str
    lines: list[int]
    ptx: str
    description: dict


def operands_of(text: str) -> list[str]:
    return re.findall(r"\{[^}]*\}|\[[^]]*\]|[^,\s]+", text)


def field(first: int, operation: str) -> str:
    """Applies an operation to the 14 bits of a descriptor from `first` up."""
    return f"bfe.u64 part, wide, {first}, 14; {operation}; bfi.b64 wide, part, wide, {first}, 14;"


DESCRIPTOR_CHANGES = {
    "half the SBO": (field(32, "shr.u64 part, part, 1"), "SBO = "),
    "twice the SBO": (field(32, "shl.b64 part, part, 1"), "SBO = "),
    "half the LBO": (field(16, "shr.u64 part, part, 1"), "LBO = "),
    "a longer LBO": (field(16, "add.u64 part, part, 8"), "LBO = "),
    "start + 32": ("add.u64 wide, wide, 2;", "start = "),
    "start + 1024": ("add.u64 wide, wide, 64;", "start = "),
    "another swizzle": (f"xor.b64 wide, wide, {3 << 62};", "swizzle in place of"),
    "no swizzle": (f"and.b64 wide, wide, {2**61 - 1};", "swizzle in place of no"),
    "base offset 1": (f"or.b64 wide, wide, {1 << 49};", "base offset = 0"),
}
SHUFFLE = "mov.u32 other, %laneid; {}; shfl.sync.idx.b32 word, word, other, 31, -1;"
LANE_CHANGES = {
    "lane ^ 8": SHUFFLE.format("xor.b32 other, other, 8"),
    "lane ^ 1": SHUFFLE.format("xor.b32 other, other, 1"),
    "lane % 16": SHUFFLE.format("and.b32 other, other, 15"),
    "lane bits 3 and 4 exchanged": SHUFFLE.format(
        "bfe.u32 spare, other, 3, 2; brev.b32 spare, spare; shr.u32 spare, spare, 30;"
        " bfi.b32 other, spare, other, 3, 2"
    ),
    "another swizzle": "shr.u32 other, word, 3; and.b32 other, other, 48; xor.b32 word, word, other;",
}


def edit_descriptor(position: int, code: str, opcode: str, operands: list[str]):
    before = f".reg .b64 wide, part; mov.b64 wide, {operands[position]}; {code}"
    return before, opcode, [*operands[:position], "wide", *operands[position + 1 :]]


def edit_word(position: int, code: str, opcode: str, operands: list[str]):
    """Applies `code` to a 32-bit operand or an address, just before the instruction uses it."""
    base, _, offset = operands[position].strip("[] ").partition("+")
    before = f".reg .b32 word, other, spare; mov.b32 word, {base}; add.u32 word, word, {offset or 0}; {code}"
    word = "[word]" if operands[position].startswith("[") else "word"
    return before, opcode, [*operands[:position], word, *operands[position + 1 :]]


def flip_flag(position: int, opcode: str, operands: list[str]):
    changed = list(operands)
    changed[position] = str(1 - int(operands[position]))
    return "", opcode, changed


def flip_trans(opcode: str, operands: list[str]):
    flipped = (
        opcode.replace(".trans", "")
        if ".trans" in opcode
        else opcode.replace(".shared", ".trans.shared")
    )
    return "", flipped, operands


def mma_edits(opcode: str, operands: list[str]) -> Iterator[tuple[str, str, Edit]]:
    for position, name in ((1, "A"), (2, "B")):
        if operands[position][0] not in "{[":
            for change, (code, fix) in DESCRIPTOR_CHANGES.items():
                yield f"{name}: {change}", fix, partial(edit_descriptor, position, code)
    if opcode.startswith("wgmma") and opcode.endswith("f16"):
        for position in (-1,) if operands[1][0] == "{" else (-2, -1):
            yield f"transpose flag {position}", "transpose flag", partial(flip_flag, position)
    if "kind::f16" in opcode:
        for bit in (15, 16):
            code = f"xor.b32 word, word, {1 << bit};"
            yield f"transpose bit {bit}", "transpose flag", partial(edit_word, 3, code)
    if opcode.startswith("tcgen05") and "block_scale" in opcode:
        for position, name, bit in ((4, "SFA", 29), (5, "SFB", 4)):
            for step in (1, -4, 4):
                code = f"add.s32 word, word, {step};"
                yield f"{name} column {step:+}", "TMEM column", partial(edit_word, position, code)
            if "mxf8" in opcode:
                for change, code in (
                    ("^ 1", f"xor.b32 word, word, {1 << bit};"),
                    ("0", f"and.b32 word, word, {~(3 << bit)};"),
                ):
                    yield f"{name} id {change}", "scale id", partial(edit_word, 3, code)


def edits(opcode: str, operands: list[str]) -> Iterator[tuple[str, str, Edit]]:
    if opcode.startswith(("wgmma.mma_async", "tcgen05.mma")):
        yield from mma_edits(opcode, operands)
    if opcode.startswith("tcgen05.cp"):
        for change in ("half the SBO", "twice the SBO"):
            code, fix = DESCRIPTOR_CHANGES[change]
            yield change, fix, partial(edit_descriptor, 1, code)
    if opcode.startswith(("ldmatrix", "stmatrix")):
        yield ".trans", r"\.trans on", flip_trans
    if opcode.startswith(("ldmatrix", "stmatrix", "cp.async.cg", "st.shared.v", "ld.shared.v")):
        for change, code in LANE_CHANGES.items():
            yield change, ADDRESSES, partial(edit_word, int(opcode.startswith("ld")), code)


def tensor_maps(value) -> Iterator[dict]:
    if isinstance(value, dict) and "tensormap" in value:
        yield value["tensormap"]
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from tensor_maps(item)


def mutants(folder: Path) -> Iterator[Mutant]:
    description = json.loads((folder / "launch.json").read_text())
    ptx = (folder / description["ptx"]).read_text()
    start = ptx.index(f".entry {description.get('kernel', '')}" + "(" * ("kernel" in description))
    groups = defaultdict(list)
    for match in STATEMENT.finditer(ptx, start, ptx.find(".entry ", start + 1) % (len(ptx) + 1)):
        groups[match["opcode"]].append(match)

    def line_of(match: re.Match) -> int:
        return ptx.count("\n", 0, match.start()) + 1

    for opcode, matches in groups.items():
        scopes = (
            {"all": matches, "one": [matches[len(matches) // 2]]}
            if matches[1:]
            else {"all": matches}
        )
        for change, fix, edit in edits(opcode, operands_of(matches[0]["operands"])):
            for scope, chosen in scopes.items():
                text = ptx
                for match in chosen[::-1]:
                    before, name, operands = edit(opcode, operands_of(match["operands"]))
                    code = f"{{ {before} {match['guard'] or ''}{name} {', '.join(operands)}; }}"
                    text = text[: match.start()] + code + text[match.end() :]
                yield Mutant(
                    f"{opcode:.24}, {scope}: {change}",
                    fix,
                    [*map(line_of, chosen)],
                    text,
                    description,
                )

    copies = [
        line_of(match) for opcode in groups if "bulk.tensor" in opcode for match in groups[opcode]
    ]
    for index, given in enumerate(tensor_maps(description)):
        if given.get("swizzle"):
            changed = copy.deepcopy(description)
            [*tensor_maps(changed)][index]["swizzle"] = 0
            fix = f"the {given['swizzle']}-byte swizzle in the tensor map"
            yield Mutant(f"tensor map {index}: no swizzle", fix, copies, ptx, changed)


def verdict(binary: Path, folder: Path, mutant: Mutant, scratch: Path) -> tuple[str, list[dict]]:
    """Runs a mutant, and returns its outcome and its layout warnings.

    The outcome is "same" (the output is still right), "stopped" (by an error that a GPU has too),
    "fixed" (a warning names the line and the right fix), "named" (only the line) or "missed"."""
    shutil.rmtree(scratch, ignore_errors=True)
    shutil.copytree(folder, scratch)
    (scratch / "mutant.ptx").write_text(mutant.ptx)
    (scratch / "launch.json").write_text(json.dumps(mutant.description | {"ptx": "mutant.ptx"}))
    command = [binary, "run", scratch, "--threads=1", "--report", scratch / "report.json"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert done.returncode in (0, 1), done.stderr
    report = json.loads((scratch / "report.json").read_text())
    warnings = [finding for finding in report["findings"] if finding["kind"] == "layout"]
    if not report["finished"]:
        return "stopped", warnings
    if not report["mismatches"]:
        return "same", warnings
    named = [w for w in warnings if any(site["ptx_line"] in mutant.lines for site in w["sites"])]
    is_fixed = any("pairs up" in w["help"] and re.search(mutant.fix, w["help"]) for w in named)
    return "fixed" if is_fixed else "named" if named else "missed", warnings
