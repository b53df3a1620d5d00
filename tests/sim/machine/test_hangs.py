"""A deadlock is reported only when it is proved. A kernel that is merely long meets a limit."""

import pytest

from tests.sim.check.test_races import BARRIER, launch_of
from tests.support import ptx

INIT = (
    f"@%first mbarrier.init.shared.b64 [{BARRIER}], 1; @%first st.shared.b32 [%s], 0; bar.sync 0;"
)
POLL = "ld.volatile.global.b32 %r0, [%out]; setp.eq.u32 %p0, %r0, 0;"
TRY = f"mbarrier.try_wait.parity.shared.b64 %p0, [{BARRIER}], 0;"
CLEAR = "mov.b32 %r0, 0; mov.b32 %r1, 0; mov.b32 %r2, 0;"
COUNT = "add.u32 %r1, %r1, 1;"
GRID = {"ctas": 3, "cluster": 1}

# The rule, the code and the launch.
HANGS = {
    "an empty loop": ("deadlock/endless-loop", "spin: bra spin;"),
    "a step of zero, with stores and a counter": (
        "deadlock/endless-loop",
        f"""mad.wide.u32 %rd0, %t, 4, %out; spin: {COUNT} st.global.b32 [%rd0], %r1; bar.sync 0;
        add.u32 %r0, %r0, %cta; setp.lt.u32 %p0, %r0, 9; @%p0 bra spin;""",
    ),
    "an outer loop around one that ends": (
        "deadlock/endless-loop",
        f"outer: mov.u32 %r1, 0; inner: {COUNT} setp.lt.u32 %p0, %r1, 50; @%p0 bra inner; bra outer;",
    ),
    "a flag, with a back-off and a counter": (
        "deadlock/global-flag",
        f"spin: {COUNT} nanosleep.u32 %r1; {POLL} @%p0 bra spin;",
        GRID,
    ),
    "a flag that is polled with a plain load": (
        "deadlock/global-flag",
        "spin: ld.global.b32 %r0, [%out]; setp.eq.u32 %p0, %r0, 0; @%p0 bra spin;",
    ),
    "a flag that one thread passes on through shared memory": (
        "deadlock/global-flag",
        """spin: @%first ld.volatile.global.b32 %r0, [%out]; @%first st.shared.b32 [%s], %r0; bar.sync 0;
        ld.shared.b32 %r0, [%s]; bar.sync 0; setp.eq.u32 %p0, %r0, 0; @%p0 bra spin;""",
        GRID,
    ),
    "a lock that is never released": (
        "deadlock/global-flag",
        "spin: atom.global.exch.b32 %r0, [%out], 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra spin;",
        GRID,
    ),
    "a shared flag whose writer waits at a barrier": (
        "deadlock/shared-flag",
        f"""{INIT} setp.lt.u32 %p1, %t, 32; @%p1 bra on;
        spin: ld.volatile.shared.b32 %r0, [%s]; setp.eq.u32 %p0, %r0, 0; @%p0 bra spin;
        on: bar.sync 0; st.volatile.shared.b32 [%s], 1;""",
    ),
    "a wait whose time-out only traps": (
        "deadlock/no-arrival",
        f"""{INIT} spin: {TRY} @%p0 ret; mov.u64 %rd0, %globaltimer;
        setp.lt.u64 %p1, %rd0, 100000000000; @%p1 bra spin; trap;""",
    ),
}


@pytest.mark.parametrize("name", HANGS)
def test_a_hang_is_proved_long_before_the_budget(tcsim, name):
    rule, code, *shape = HANGS[name]
    assert tcsim.finding(launch_of(CLEAR + code, **dict(*shape)), "--max-steps=4e7")["rule"] == rule


UNTIL = "setp.lt.u32 %p1, %r1, 30000;"
ENDS = {
    "a poll that gives up": f"spin: {COUNT} {POLL} {UNTIL} and.pred %p0, %p0, %p1; @%p0 bra spin;",
    "a wait that gives up": f"{INIT} spin: {TRY} @%p0 ret; {COUNT} {UNTIL} @%p1 bra spin;",
    "a poll that gives up by the clock": f"spin: {POLL} @!%p0 ret; mov.u32 %r1, %clock; {UNTIL} @%p1 bra spin;",
    "a counter in shared memory": f"""{INIT} @!%first ret; spin: {POLL} @!%p0 ret;
        ld.shared.b32 %r1, [%s]; {COUNT} st.shared.b32 [%s], %r1; {UNTIL} @%p1 bra spin;""",
    "a counter in local memory": f""".local .b32 n; st.local.b32 [n], 0; spin: {POLL} @!%p0 ret;
        ld.local.b32 %r1, [n]; {COUNT} st.local.b32 [n], %r1; {UNTIL} @%p1 bra spin;""",
    "a counter whose carry ends the loop": f"""spin: {POLL} @!%p0 ret;
        add.cc.u32 %r1, %r1, 0x20000; addc.u32 %r2, %r2, 0; setp.eq.u32 %p1, %r2, 0; @%p1 bra spin;""",
    "a poller that counts up to its own signal": f"""spin: {COUNT} {UNTIL}
        @!%p1 st.volatile.global.b32 [%out], 1; {POLL} @%p0 bra spin;""",
}


@pytest.mark.parametrize("name", ENDS)
def test_a_loop_that_ends_is_no_deadlock(tcsim, name):
    assert "deadlock" not in tcsim.run(launch_of(CLEAR + ENDS[name], 32))


@pytest.mark.parametrize(
    "code",
    [
        f"spin: {COUNT} setp.ne.u32 %p0, %r1, 0; @%p0 bra spin;",
        f"spin: {COUNT} {POLL} setp.ne.and.u32 %p0, %r1, 0, %p0; @%p0 bra spin;",
    ],
    ids=["computing", "polling"],
)
def test_running_out_of_steps_is_a_limit_and_no_finding(tcsim, code):
    launch = launch_of(code, **GRID).save(tcsim.folder / "long")
    report = tcsim.report("run", launch, "--max-steps=1e7", status=3)
    assert (report["ok"], report["findings"]) == (False, [])
    assert report["unchecked"][0].endswith("[step-limit]")


@pytest.mark.slow
def test_endless_printing_is_a_limit(tcsim):
    prelude = """.extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 arguments);
        .global .b8 wide[8] = {37, 57, 48, 48, 48, 100, 0, 0};"""  # "%9000d"
    launch = launch_of("", 1)
    code = "cvta.global.u64 %rd0, wide; again: call (%r0), vprintf, (%rd0, %out); bra again;"
    launch.ptx = ptx.kernel(code, "out", prelude=prelude)
    report = tcsim.report("run", launch.save(tcsim.folder / "loud"), status=3)
    assert report["unchecked"][0].endswith("[printf-limit]")
