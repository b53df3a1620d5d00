"""A finding names the cause, and its help is true of the kernel."""

import re

import pytest

from tests.sim.check.test_races import (
    ALLOCATE,
    BARRIER,
    COMMIT,
    FENCE,
    FREE,
    HAND_OVER,
    READY,
    STORE,
    TMEM_LOAD,
    WAIT,
    ZERO,
    errors,
    expect,
    launch_of,
    load,
    wgmma,
)
from tests.support import ptx

OTHER = "%s+8200"
INIT = f"""@%first mbarrier.init.shared.b64 [{BARRIER}], 1; @%first mbarrier.init.shared.b64 [{OTHER}], 1; {READY}"""
KEEP = f"ld.shared.b32 %r0, [%s]; {STORE}"

# Words of the first error's message or help, the code and the launch.
CASES = {
    "a wgmma that is awaited, with no barrier after the wait": (
        "do wait.*put a barrier",
        f"""{ZERO} {READY} {FENCE} {wgmma()} {COMMIT} {WAIT} 0; {STORE} st.shared.b32 [%r60], 0x3c00;""",
        {"threads": 256},
    ),
    "a cp.async that only its own thread awaits": (
        "do wait.*put a barrier",
        f"""@%first cp.async.ca.shared.global [%s], [%out+4096], 16; cp.async.commit_group;
        cp.async.wait_group 0; setp.lt.u32 %p0, %t, 32; @%p0 ret; {KEEP}""",
    ),
    "a wait for the wrong copy": (
        "signals the mbarrier at 0x2400, but .* was on the mbarrier at 0x2408",
        f"""{INIT} {expect(16, OTHER)} {load("%s+16", 16, OTHER)} {expect(16)} {load("%s", 16)}
        {ptx.wait(OTHER, 0)} ld.shared.b32 %r0, [%s]; {ptx.wait(BARRIER, 0)} {STORE}""",
        {"threads": 1},
    ),
    "a copy that is issued too early": (
        "issued too early",
        f"{INIT} {expect(16)} {load('%s', 16)} st.shared.b32 [%s], 1; {ptx.wait(BARRIER, 0)}",
        {"threads": 1},
    ),
    "a counter that never reaches the turn": (
        "byte 8 of buffer 'out' holds 2, and the loop compares that with 3",
        """red.global.add.u32 [%out+8], 2; add.u32 %r1, %cta, 3;
        spin: ld.acquire.gpu.global.b32 %r0, [%out+8]; setp.ne.u32 %p0, %r0, %r1; @%p0 bra spin;""",
        {"threads": 1},
    ),
    "a tile that has only the result of tcgen05.alloc": (
        "never written",
        ALLOCATE.replace("[%s+8200]", "[%s]").replace("fence.proxy.async;", "")
        + f"""@%first tcgen05.mma.cta_group::1.kind::f16 [%r70], 0x401000080040, 0x401000080040, 0x8020010, 0;
        @%first tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [{BARRIER}];
        {ptx.wait(BARRIER, 0)} tcgen05.fence::after_thread_sync; {TMEM_LOAD} {STORE} {HAND_OVER} {FREE}""",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_help_is_true(tcsim, name):
    words, code, *shape = CASES[name]
    finding = errors(tcsim, launch_of(code, **dict(*shape)))[0]
    assert re.search(words, f"{finding['message']}; {finding['help']}")


def test_the_wait_that_passes_twice_is_blamed_and_the_hang_follows_from_it(tcsim):
    """The consumer flips its parity for a tile that the producer skips."""
    code = f"""{INIT} setp.eq.u32 %p0, %t, 32; @%p0 bra consumer; @!%first ret; mov.u32 %r2, 1;
        produce: {ptx.wait(OTHER, "%r2")} mbarrier.arrive.shared.b64 _, [{BARRIER}];
        xor.b32 %r2, %r2, 1; add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 4; @%p1 bra produce; ret;
        consumer: setp.eq.u32 %p1, %r1, 2; @%p1 bra skip;
        ^{ptx.wait(BARRIER, "%r2")}
        mbarrier.arrive.shared.b64 _, [{OTHER}];
        skip: xor.b32 %r2, %r2, 1; add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 5; @%p1 bra consumer;"""
    launch = launch_of(code, 64)
    cause, *_, hang = errors(tcsim, launch)
    assert cause["sites"][0]["ptx_line"] == ptx.line_of(launch.ptx, "/* here */")
    assert "may follow from the earlier error [race/stale-phase]" in hang["help"]
