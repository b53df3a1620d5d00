"""Cases at the edges of the interpreter's shortcuts."""

import numpy as np
import pytest

from tests.support import ptx
from tests.support.launch import Launch

TABLE = np.arange(100, 164, dtype=np.uint32)
STORE = "mad.wide.u32 %rd7, %t, 4, %out; st.global.u32 [%rd7], %r0;"
LANES = np.arange(32)


def launch_of(code, expected=LANES, **kernel):
    buffers = {"table": TABLE, "out": np.zeros(32, np.uint32)}
    expected = np.broadcast_to(expected, 32).astype(np.uint32)
    return Launch(ptx.kernel(code + STORE, *buffers, **kernel), buffers, expect={"out": expected})


LOADS = {
    "the base moves between two loads": (
        "mov.b64 %rd0, %table; ld.global.u32 %r1, [%rd0]; mad.wide.u32 %rd0, %t, 4, %rd0;"
        "ld.global.u32 %r0, [%rd0+4];",
        101 + LANES,
    ),
    "only some lanes made the first": (
        "mad.wide.u32 %rd0, %t, 4, %table; @%first ld.global.u32 %r1, [%rd0];"
        "ld.global.u32 %r0, [%rd0+8];",
        102 + LANES,
    ),
    "only some lanes make the second": (
        "ld.global.u32 %r0, [%table]; @%first ld.global.u32 %r0, [%table+12];",
        np.where(LANES == 0, 103, 100),
    ),
    "the base is before the buffer": (
        "sub.u64 %rd0, %table, 64; ld.global.u32 %r1, [%rd0+64];"
        "ld.global.v2.u32 {%r1, %r0}, [%rd0+72];",
        103,
    ),
    "a narrow load fills a wide register": (
        "mov.b64 %rd1, -1; ld.global.s8 %rd1, [%table]; ld.global.s8 %rd1, [%table+240];"
        "mov.b64 {%r1, %r0}, %rd1;",
        0xFFFFFFFF,
    ),
}


@pytest.mark.parametrize("case", LOADS)
@pytest.mark.parametrize("flags", [(), ("--no-check",)])
def test_loads_from_one_base(tcsim, case, flags):
    assert "as expected" in tcsim.run(launch_of(*LOADS[case]), *flags)


@pytest.mark.parametrize(
    ("offset", "kind"), [(256, "out-of-bounds"), (-4, "out-of-bounds"), (2, "misaligned")]
)
def test_a_later_load_from_one_base_is_checked_too(tcsim, offset, kind):
    code = f"ld.global.u32 %r1, [%table]; ld.global.u32 %r0, [%table+{offset}];"
    assert tcsim.finding(launch_of(code), "--no-check")["kind"] == kind


def test_a_parameter_that_is_set_once_is_no_constant(tcsim):
    prelude = """.func (.reg .b32 %y) f(.reg .b32 %x) {
        mov.b32 %y, %x; mov.b32 %x, 7; add.u32 %y, %y, %x; ret; }"""
    launch = launch_of("call (%r0), f, (%t);", LANES + 7, prelude=prelude)
    assert "as expected" in tcsim.run(launch)


def test_a_store_that_repeats_races_once_its_value_differs(tcsim):
    """Both warps store 0 to one word, until the second stores 1 in its ninth round."""
    code = """mov.b32 %r1, 0; setp.eq.u32 %p1, %t, 32; setp.eq.or.u32 %p2, %t, 0, %p1;
        @!%p2 ret; again: setp.eq.and.u32 %p0, %r1, LAST, %p1; selp.b32 %r2, 1, 0, %p0;
        st.shared.b32 [%s], %r2; add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 9; @%p0 bra again;"""

    def launch(last):
        kernel = ptx.kernel(code.replace("LAST", str(last)))
        return Launch(kernel, block=(64, 1, 1), more={"shared_bytes": 4})

    assert "[race]" not in tcsim.run(launch(9))
    assert tcsim.finding(launch(8))["kind"] == "race"


def test_a_load_that_repeats_is_checked_again_after_a_barrier(tcsim):
    """Warp 1 overwrites the word after the first barrier, while warp 0 goes on loading it."""
    code = """setp.eq.u32 %p1, %t, 32; @%p1 st.shared.b32 [%s], 1; bar.sync 0; mov.b32 %r0, 0; mov.b32 %r1, 0;
        again: @%first ld.shared.b32 %r2, [%s]; add.u32 %r0, %r0, %r2; add.u32 %r1, %r1, 1;
        setp.ne.u32 %p0, %r1, 5; @%p0 bra on; bar.sync 0; @%p1 st.shared.b32 [%s], 2;
        on: setp.lt.u32 %p0, %r1, ROUNDS; @%p0 bra again; @%first st.global.b32 [%out], %r0;"""

    def launch(rounds):
        kernel = ptx.kernel(code.replace("ROUNDS", str(rounds)), "out")
        return Launch(kernel, {"out": np.uint32([0])}, block=(64, 1, 1), more={"shared_bytes": 4})

    assert "[race]" not in tcsim.run(launch(5))
    assert tcsim.finding(launch(6))["kind"] == "race"


@pytest.mark.parametrize("bits", [16, 32, 64])
def test_a_call_passes_and_returns_vector_registers(tcsim, bits):
    prelude = f""".func (.reg .v2 .b{bits} out) swap(.reg .b32 unused, .reg .v2 .b{bits} in) {{
        mov.b{bits} out.x, in.y; mov.b{bits} out.y, in.x; ret; }}"""
    code = f""".reg .v2 .b{bits} a, b; .reg .b{bits} x, y; cvt.u{bits}.u32 x, %t; mov.b{bits} y, 7;
        mov.v2.b{bits} a, {{x, y}}; call (b), swap, (%t, a); mov.v2.b{bits} {{x, y}}, b;
        mad.lo.u{bits} x, x, 100, y; cvt.u32.u{bits} %r0, x;"""
    assert "as expected" in tcsim.run(launch_of(code, LANES + 700, prelude=prelude))
