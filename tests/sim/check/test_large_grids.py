"""Verdicts that must not change with the number of CTAs or flags."""

import numpy as np
import pytest

from tests.support import ptx
from tests.support.launch import Launch

OWN = "mad.wide.u32 %rd0, %cta, 4, %flags; mad.wide.u32 %rd1, %cta, 4, %data; mov.u32 %r9, %nctaid.x; sub.u32 %r9, %r9, 1;"
STORE, RELEASE = "st.global.b32 [%rd1], 1;", "st.release.gpu.global.b32 [%rd0], 1;"


def launch_of(code, ctas, threads=1):
    buffers = {name: np.zeros(ctas * threads, np.uint32) for name in ("flags", "data")}
    return Launch(
        ptx.kernel(OWN + code, *buffers), buffers, grid=(ctas, 1, 1), block=(threads, 1, 1)
    )


def poll(address, order="acquire"):
    return f"{{ spin: ld.{order}.gpu.global.b32 %r0, [{address}]; setp.eq.u32 %p3, %r0, 0; @%p3 bra spin; }}"


def for_each_other(body):
    return f"""{{ mov.u32 %r1, 0; next: mad.wide.u32 %rd2, %r1, 4, %flags; mad.wide.u32 %rd3, %r1, 4, %data;
        {body} add.u32 %r1, %r1, 1; setp.lt.u32 %p2, %r1, %r9; @%p2 bra next; }}"""


SUM = (
    "mov.b32 %r3, 0;"
    + for_each_other("ld.global.b32 %r2, [%rd3]; add.u32 %r3, %r3, %r2;")
    + "st.global.b32 [%rd1], %r3;"
)

# Each <wrong|right> affects one CTA of thousands.
RACES = {
    "the last CTA gathers every flag": f"""setp.eq.u32 %p0, %cta, %r9; @%p0 bra last;
        setp.eq.u32 %p1, %cta, <4500|-1>; @%p1 {RELEASE} {STORE} @!%p1 {RELEASE} ret;
        last: {for_each_other(poll("%rd2"))} {SUM}""",
    "order passes along a chain of flags": f"""setp.eq.u32 %p0, %cta, 0; @%p0 bra on;
        setp.eq.u32 %p1, %cta, <4500|-1>; @%p1 bra relaxed; {poll("%rd0+-4")} bra on;
        relaxed: {poll("%rd0+-4", "relaxed")}
        on: {STORE} {RELEASE} setp.ne.u32 %p0, %cta, %r9; @%p0 ret;
        ld.global.b32 %r2, [%data]; st.global.b32 [%rd1], %r2;""",
    "every CTA stores one value in scattered words": """mul.lo.u32 %r0, %cta, 2654435761; shr.u32 %r0, %r0, 25;
        mad.wide.u32 %rd2, %r0, 4, %data; setp.eq.u32 %p1, %cta, <4500|-1>; selp.b32 %r1, 2, 1, %p1;
        st.global.b32 [%rd2], %r1;""",
    "every CTA reads a word that the last one writes": """ld.global.b32 %r0, [%data]; st.global.b32 [%rd0], %r0;
        setp.eq.u32 %p0, %cta, %r9; @%p0 st.global.b32 [%data+<0|4>], 1;""",
}


@pytest.mark.parametrize("name", RACES)
def test_a_race_among_thousands_of_ctas(tcsim, name):
    wrong, right = (launch_of(code, 6000) for code in ptx.twins(RACES[name]))
    assert tcsim.finding(wrong)["kind"] == "race"
    assert "not checked" not in tcsim.run(right, "--warnings=error")


def test_a_lane_acquires_only_the_flags_that_it_polled(tcsim):
    """The 32 lanes of the last CTA each wait for one of the others."""
    code = f"""setp.eq.u32 %p0, %cta, 32; @%p0 bra last; @!%first ret; {STORE} {RELEASE} ret;
        last: mad.wide.u32 %rd2, %t, 4, %flags; {poll("%rd2")}
        xor.b32 %r1, %t, <1|0>; mad.wide.u32 %rd3, %r1, 4, %data; ld.global.b32 %r2, [%rd3]; st.global.b32 [%rd2+256], %r2;"""
    wrong, right = (launch_of(text, 33, 32) for text in ptx.twins(code))
    assert "[race]" in tcsim.run(wrong, status=(0, 1))
    tcsim.run(right, "--warnings=error")
