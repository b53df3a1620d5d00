"""Mutates a kernel's PTX: removes or weakens one wait, fence, barrier or count at a time."""

import re
from dataclasses import dataclass

STATEMENT = re.compile(
    r"(?P<guard>@!?%?\w+\s+)?(?P<opcode>(?<![\w.%$])[a-z][\w.:]*)[ \t]*(?P<operands>[^;\n]*);"
)
REMOVED = re.compile(
    r"bar\.(?!warp)|barrier\.|fence\.|wgmma\.(fence|commit|wait)|tcgen05\.(fence|wait|commit)"
    r"|cp\.async(\.bulk)?\.(commit|wait)|mbarrier\.arrive\S* _"
)


@dataclass
class Mutant:
    line: int
    change: str  # Such as "no bar.sync".
    ptx: str


def with_last_operand(guard, opcode, operands, operation):
    rest, last = operands.rsplit(",", 1)
    return f"{{ .reg .b32 changed; {operation.format(last)}; {guard}{opcode} {rest}, changed; }}"


def changes(guard, opcode, operands):
    name = ".".join(opcode.split(".")[: 4 if "bulk" in opcode else 3 if "async" in opcode else 2])
    changed = lambda operation: with_last_operand(guard, opcode, operands, operation)  # noqa: E731
    if REMOVED.match(f"{opcode} {operands}"):
        yield f"no {name}", ""
    if "wait_group" in opcode:
        yield f"weaker {name}", f"{guard}{opcode} {int(operands, 0) + 1};"
    if opcode.startswith("mbarrier.try_wait"):
        yield "no mbarrier.try_wait", f"setp.eq.u32 {operands.split(',')[0]}, 0, 0;"
        yield "other parity", changed("xor.b32 changed, {}, 1")
    for word, step, noun in (("mbarrier.init", 1, "arrivals"), ("expect_tx", 16, "bytes")):
        if word in opcode:
            yield f"fewer {noun}", changed(f"sub.u32 changed, {{}}, {step}")
            yield f"more {noun}", changed(f"add.u32 changed, {{}}, {step}")


def mutants(ptx, kernel):
    start = ptx.index(f".entry {kernel}(" if kernel else ".entry ")
    end = ptx.find(".entry ", start + 1) % (len(ptx) + 1)
    for match in STATEMENT.finditer(ptx, start, end):
        line = ptx.count("\n", 0, match.start()) + 1
        for change, code in changes(match["guard"] or "", match["opcode"], match["operands"]):
            yield Mutant(line, change, ptx[: match.start()] + code + ptx[match.end() :])
