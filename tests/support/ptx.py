"""Small kernels, written in PTX."""

import re

REGISTERS = """.reg .b32 %t, %cta, %s, %r<80>; .reg .b64 %rd<8>; .reg .b16 %h<4>; .reg .pred %p<4>, %first;
mov.u32 %t, %tid.x; mov.u32 %cta, %ctaid.x; mov.u32 %s, smem; setp.eq.u32 %first, %t, 0;"""


def kernel(body, *parameters, target="sm_90a", prelude="", directives="", version="8.8"):
    """Wraps `body` in a kernel named `test`. Each parameter is loaded into a register of the same
    name, and one whose name ends in "map" is a tensor map. %t is the thread's index, %first is true
    in thread 0, and %s is the address of dynamic shared memory."""
    declared, loads = [], []
    for name in parameters:
        is_map = name.endswith("map")
        declared.append(
            f".param .align 64 .b8 p_{name}[128]" if is_map else f".param .u64 p_{name}"
        )
        load = (
            f"cvta.param.u64 %{name}, p_{name}" if is_map else f"ld.param.u64 %{name}, [p_{name}]"
        )
        loads.append(f".reg .b64 %{name}; {load};")
    lines = [
        f".version {version}\n.target {target}\n.address_size 64\n{prelude}",
        ".extern .shared .align 1024 .b8 smem[];",
        f".visible .entry test({', '.join(declared)}) {directives}\n{{",
        REGISTERS,
        *loads,
        re.sub(r"(?m)^ +", "", body.strip()),
        "ret;\n}\n",
    ]
    return "\n".join(lines)


def line_of(ptx, text):
    """The number of the one line that has `text`."""
    (number,) = [i for i, line in enumerate(ptx.split("\n"), 1) if text in line]
    return number


def registers(first, count):
    return "{" + ", ".join(f"%r{i}" for i in range(first, first + count)) + "}"


def wait(barrier, parity):
    return (
        f"{{ again: mbarrier.try_wait.parity.shared.b64 %p3, [{barrier}], {parity};"
        " @!%p3 bra again; }"
    )


def copy_words(pointer, size, *, to_shared):
    """All threads copy `size` bytes between a pointer and the start of shared memory."""
    load, store = "ld.global.b32 %r77, [%rd7];", "st.shared.b32 [%r78], %r77;"
    if not to_shared:
        load, store = "ld.shared.b32 %r77, [%r78];", "st.global.b32 [%rd7], %r77;"
    return f"""{{ shl.b32 %r79, %t, 2; mov.u32 %r76, %ntid.x;
        next: mad.wide.u32 %rd7, %r79, 1, {pointer}; add.u32 %r78, %s, %r79; {load} {store}
        mad.lo.u32 %r79, %r76, 4, %r79; setp.lt.u32 %p3, %r79, {size}; @%p3 bra next; }}"""


def twins(code):
    """Expands each <wrong|right> in `code`. Returns the faulty version, then the correct one."""
    return [re.sub(r"<([^<>|]*)\|([^<>|]*)>", side, code) for side in (r"\1", r"\2")]
