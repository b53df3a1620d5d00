"""A doubtful read is an error if its value can change an output, and only then."""

import numpy as np
import pytest

from tests.sim.check.test_races import COMMIT, FENCE, READY, WAIT, expect, launch_of, wgmma
from tests.support import ptx
from tests.support.launch import Launch, pointers

OWN = "mad.wide.u32 %rd0, %t, 4, %out;"
OUTPUT = f"{OWN} st.global.b32 [%rd0], %r0;"
OWN_WORD = "mad.lo.u32 %r60, %t, 4, %s;"
FILL = f"{OWN_WORD} st.shared.b32 [%r60], 5; bar.sync 0;"
NEIGHBOUR = "xor.b32 %r61, %t, 32; mad.lo.u32 %r61, %r61, 4, %s;"
LOCAL = ".local .align 16 .b8 depot[64]; mov.u32 %r62, depot;"

# The rule, the code and the threads. In <used|unused>, the same access is made on both sides.
READS = {
    "a load that only some warps use": (
        "race/between-warps",
        """ld.global.b32 %r0, [%out]; add.u32 %r0, %r0, 1; @%first st.global.b32 [%out], %r0;
        setp.eq.u32 %p0, %t, <32|1000>; @%p0 st.global.b32 [%out+4], %r0;""",
        64,
    ),
    "a load that only some lanes use": (
        "race/between-lanes",
        """@%first st.global.b32 [%out], 3; ld.global.b32 %r0, [%out];
        setp.eq.u32 %p0, %t, <1|0>; @%p0 st.global.b32 [%out+4], %r0;""",
        32,
    ),
    "one word of a vector": (
        "race/between-warps",
        f"""{FILL} ld.shared.v2.b32 {{%r1, %r2}}, [%s]; setp.eq.u32 %p0, %t, 32;
        @%p0 st.shared.b32 [%s+4], 6; mov.b32 %r0, <%r2|%r1>; {OUTPUT}""",
        64,
    ),
    "a flag that branches on the new value alone": (
        "race/between-warps",
        f"""{FILL} ld.shared.b32 %r1, [%s]; setp.eq.u32 %p0, %t, 32; @%p0 st.shared.b32 [%s], 1234;
        setp.eq.u32 %p1, %r1, <1234|4321>; selp.b32 %r0, 1, 2, %p1; {OUTPUT}""",
        64,
    ),
    "a flag that branches on the old value alone": (
        "race/between-warps",
        f"""{FILL} setp.lt.u32 %p0, %t, 32; @%p0 bra write; nanosleep.u32 1; bar.warp.sync -1;
        again: ld.volatile.shared.b32 %r2, [%s+4]; setp.eq.u32 %p1, %r2, 5; @%p1 bra again;
        ld.shared.b32 %r1, [%s]; setp.eq.u32 %p1, %r1, <5|4321>; selp.b32 %r0, 1, 2, %p1; {OUTPUT} ret;
        write: @%first st.shared.b32 [%s], 1234; @%first st.volatile.shared.b32 [%s+4], 1;""",
        64,
    ),
    "an earlier load that a later one hides": (
        "race/between-warps",
        f"""{FILL} {NEIGHBOUR} mov.b32 %r0, 0; mov.b32 %r1, 0; mov.b32 %r3, 0;
        again: add.u32 %r0, %r0, %r1; bar.warp.sync -1; ld.shared.b32 %r1, [%r61];
        add.u32 %r3, %r3, 1; setp.lt.u32 %p0, %r3, <2|1>; @%p0 bra again;
        setp.ge.u32 %p0, %t, 32; @%p0 st.shared.b32 [%r60], 6; @%p0 ret; {OUTPUT}""",
        64,
    ),
    "rows of a wgmma that are thrown away": (
        "race/store-after-wgmma-read",
        f"""shl.b32 %r60, %t, 4; add.u32 %r60, %r60, %s; st.shared.v4.b32 [%r60], {{0, 0, 0, 0}}; {READY}
        {FENCE} {wgmma()} {COMMIT} @%first st.shared.b32 [%s+1024], 1; {WAIT} 0;
        setp.lt.u32 %p0, %t, <128|64>; {OWN} @%p0 st.global.b32 [%rd0], %r2;""",
        128,
    ),
    "a local array": (
        "uninitialized/never-written",
        f"""{LOCAL} st.local.b32 [%r62], 7; ld.local.v2.b32 {{%r1, %r2}}, [%r62];
        mov.b32 %r0, <%r2|%r1>; {OUTPUT}""",
        32,
    ),
    "a register that only some lanes set": (
        "uninitialized/register",
        f"""setp.lt.u32 %p0, %t, 20; @%p0 mov.b32 %r1, %t; shfl.sync.down.b32 %r2, %r1, 4, 31, -1;
        add.u32 %r0, %r2, 1; setp.ge.u32 %p1, %t, <17|16>; @%p1 ret; {OUTPUT}""",
        32,
    ),
    "the accumulators of a first wgmma": (
        "uninitialized/register",
        f"""shl.b32 %r60, %t, 4; add.u32 %r60, %r60, %s; st.shared.v4.b32 [%r60], {{0, 0, 0, 0}}; {READY}
        {FENCE} {wgmma().replace("0, 1, 1", "<1|0>, 1, 1")} {wgmma().replace("0, 1, 1", "1, 1, 1")}
        {COMMIT} {WAIT} 0; {OUTPUT}""",
        128,
    ),
    "a local byte that only some lanes write": (
        "uninitialized/never-written",
        f"""{LOCAL} and.b32 %r3, %t, <1|0>; add.u32 %r3, %r3, %r62; st.local.b8 [%r3], 7;
        ld.local.u8 %r0, [%r62]; {OUTPUT}""",
        32,
    ),
}


def rules(report, severity):
    return [each["rule"] for each in report["findings"] if each["severity"] == severity]


@pytest.mark.parametrize("name", READS)
def test_a_read_is_an_error_only_if_its_value_is_used(tcsim, name):
    rule, code, threads = READS[name]
    used, unused = (
        launch_of(side, threads).save(tcsim.folder / f"side{i}")
        for i, side in enumerate(ptx.twins(code))
    )
    for seed in range(3):
        errors = rules(tcsim.report("run", used, f"--seed={seed}", status=1), "error")
        assert errors == [rule] or seed != 0  # Which access comes first can change the rule.
        assert rules(tcsim.report("run", unused, f"--seed={seed}"), "error") == []


def test_a_harmless_race_is_a_warning_unless_other_threads_use_the_load(tcsim):
    for name, warnings in {
        "rows of a wgmma that are thrown away": ["race/unused-value"],
        "a load that only some warps use": [],
    }.items():
        _, code, threads = READS[name]
        launch = launch_of(ptx.twins(code)[1], threads).save(tcsim.folder / "launch")
        assert rules(tcsim.report("run", launch), "warning") == warnings


def test_a_harmless_race_is_dropped_beside_one_that_matters(tcsim):
    code = f"""{FILL} {NEIGHBOUR} ld.shared.b32 %r1, [%r61]; st.shared.b32 [%r60], 6;
        st.shared.b32 [%r60+512], 6; bar.sync 0;
        ^ld.shared.b32 %r0, [%r61+512];
        st.shared.b32 [%r60+512], 7; {OUTPUT}"""
    launch = launch_of(code, 64)
    report = tcsim.report("run", launch.save(tcsim.folder / "both"), status=1)
    (error,) = [each for each in report["findings"] if each["severity"] == "error"]
    assert ptx.line_of(launch.ptx, "/* here */") in [site["ptx_line"] for site in error["sites"]]
    assert rules(report, "warning") == ["race/unused-value"]


def test_a_race_hides_only_the_undefined_reads_that_it_explains(tcsim):
    early = f"{OWN_WORD} {NEIGHBOUR} ld.shared.b32 %r0, [%r61]; st.shared.b32 [%r60], 6;"
    other = "\nld.shared.b32 %r1, [%r60+512]; add.u32 %r0, %r0, %r1;"
    for more, errors in ("", []), (other, ["uninitialized/never-written"]):
        launch = launch_of(early + more + OUTPUT, 64).save(tcsim.folder / "launch")
        report = tcsim.report("run", launch, "--allow=race", status=len(errors))
        assert rules(report, "error") == errors


def test_a_pointer_to_either_of_two_shared_arrays_must_stay_within_both(tcsim):
    code = """.shared .align 4 .b8 ping[128], pong[128], sums[128]; mov.u32 %r1, ping; mov.u32 %r2, pong;
        setp.lt.u32 %p0, %t, 16; selp.b32 %r0, %r1, %r2, %p0; and.b32 %r3, %t, 15; mad.lo.u32 %r0, %r3, 8, %r0;
        st.shared.b32 [%r0+<8|0>], %t; @%first st.shared.b32 [sums+8], 0;"""
    wrong, right = (launch_of(side, 32) for side in ptx.twins(code))
    assert "offset 128 of the shared variable 'p" in tcsim.finding(wrong)["message"]
    assert tcsim.report("run", right.save(tcsim.folder / "right"))["findings"] == []


def overrun(word, size):
    """A bulk copy reads 32 bytes from the last 20 of a buffer, and one of those words is stored."""
    code = f"""mbarrier.init.shared.b64 [%s+64], 1; fence.proxy.async; {expect(32, "%s+64")}
        cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%s], [%in+{size - 20}], 32, [%s+64];
        {ptx.wait("%s+64", 0)} ld.shared.b32 %r0, [%s+{4 * word}]; st.global.b32 [%out], %r0;"""
    buffers = {"in": np.arange(size // 4, dtype="u4"), "out": np.zeros(1, "u4")}
    return Launch(
        ptx.kernel(code, "in", "out"),
        buffers,
        block=(1, 1, 1),
        expect={"out": buffers["in"][-1:]} if word == 4 else {},
        more={"shared_bytes": 128},
    )


def test_a_copy_may_read_a_little_past_its_buffer_if_nothing_uses_that(tcsim):
    assert tcsim.report("run", overrun(4, 36).save(tcsim.folder / "unused"))["findings"] == []
    assert tcsim.finding(overrun(5, 36))["rule"] == "out-of-bounds/used-overrun"


@pytest.mark.parametrize("threads", [1, 2, 8])
def test_a_float_sum_that_was_never_cleared_is_found_on_any_threads(tcsim, threads):
    code = """cvt.rn.f32.u32 %r0, %cta; sin.approx.f32 %r0, %r0; mad.wide.u32 %rd0, %t, 4, %sums;
        ld.global.b32 %r1, [%sums+128]; again: red.global.add.f32 [%rd0], %r0;
        add.u32 %r2, %r2, 1; setp.lt.u32 %p0, %r2, 20; @%p0 bra again;"""
    launch = Launch(
        ptx.kernel(f"mov.b32 %r2, 0; {code}", "sums"),
        {"sums": np.zeros(33, "f4")},
        pointers("sums"),
        grid=(256, 1, 1),
    )
    for unwritten, errors in ([0, 128], ["uninitialized/never-written"]), ([128, 4], []):
        launch.more = {"buffers": {"sums": {"data": "sums.npy", "unwritten": [unwritten]}}}
        folder = launch.save(tcsim.folder / "sum")
        report = tcsim.report("run", folder, f"--threads={threads}", status=len(errors))
        assert rules(report, "error") == errors


def test_a_function_too_large_to_search_for_unset_registers_is_not_passed(tcsim):
    blocks = 33_000  # With four words for each, the search would need over 2^32 bits.
    code = f".reg .b128 %wide<{blocks}>;" + "".join(
        f"mov.b128 %wide{i}, {{%out, %out}}; @%first bra next{i}; next{i}:\n" for i in range(blocks)
    )
    launch = launch_of(code, 32).save(tcsim.folder / "launch")
    (note,) = tcsim.report("run", launch, status=3)["unchecked"]
    assert note.endswith("[function-limit]")
    assert tcsim.report("run", launch, "--allow=function-limit")["findings"] == []
