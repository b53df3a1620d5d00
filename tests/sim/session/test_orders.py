"""Locks and tickets are tried in another order, and kernels that wait for earlier CTAs still end."""

import numpy as np
import pytest

from tests.support import ptx
from tests.support.launch import Launch

# The first thread of each warp adds 1 to a total under a lock.
UNDER_LOCK = """and.b32 %r1, %t, 31; setp.ne.u32 %p0, %r1, 0; @%p0 ret;
    or.b32 %r1, %t, %cta; setp.eq.u32 %p0, %r1, 0; <@%p0 st.global.b32 [%total], 0;|>
    spin: atom.acquire.gpu.global.exch.b32 %r0, [%lock], 1; setp.ne.u32 %p1, %r0, 0; @%p1 bra spin;
    ld.global.b32 %r0, [%total]; add.u32 %r0, %r0, 1; st.global.b32 [%total], %r0;
    st.release.gpu.global.b32 [%lock], 0;"""

# Each CTA takes a ticket, and then waits for its predecessor's running total, as look-back does.
LOOK_BACK = """atom.acq_rel.gpu.global.add.u32 %r5, [%lock], 1; mad.wide.u32 %rd0, %cta, 8, %total;
    mov.b32 %r0, 0; setp.eq.u32 %p0, %cta, 0; @%p0 bra publish;
    spin: ld.acquire.gpu.global.b32 %r1, [%rd0-4]; setp.eq.u32 %p1, %r1, 0; @%p1 bra spin;
    ld.global.b32 %r0, [%rd0-8];
    publish: add.u32 %r0, %r0, 1; st.global.b32 [%rd0], %r0; st.release.gpu.global.b32 [%rd0+4], 1;"""


def launch(code, ctas, threads, total):
    buffers = {"total": np.zeros_like(total), "lock": np.zeros(2, "u4")}
    text = ptx.kernel(code, "total", "lock")
    return Launch(text, buffers, grid=(ctas, 1, 1), block=(threads, 1, 1), expect={"total": total})


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("ctas", "threads"), [(2, 1), (16, 1), (1, 128)])
def test_a_store_that_a_lock_happened_to_order_is_a_race(tcsim, ctas, threads, seed):
    total = np.uint32([ctas * -(-threads // 32)])
    wrong, right = (launch(code, ctas, threads, total) for code in ptx.twins(UNDER_LOCK))
    flags = [f"--seed={seed}", "--threads=1"]
    report = tcsim.report("run", wrong.save(tcsim.folder / "wrong"), *flags, status=1)
    assert {finding["kind"] for finding in report["findings"]} == {"race"}
    assert tcsim.report("run", right.save(tcsim.folder / "right"), *flags)["findings"] == []


def count_to(limit):
    """A loop of three steps for each count."""
    return f"""{{ mov.b32 %r9, 0;
        count: add.u32 %r9, %r9, 1; setp.lt.u32 %p3, %r9, {limit}; @%p3 bra count; }}"""


GRID_BARRIER = """red.release.gpu.global.add.u32 [%lock+4], 1;
    gather: ld.acquire.gpu.global.b32 %r9, [%lock+4]; setp.ne.u32 %p3, %r9, 8; @%p3 bra gather;"""

# The first CTA to claim a slot fills it. Run one by one, each loser finds the winner finished.
CLAIM = """atom.acquire.gpu.global.cas.b32 %r0, [%lock], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra use;
    st.global.b32 [%total], 9; st.release.gpu.global.b32 [%lock], 2;
    use: <|ld.acquire.gpu.global.b32 %r0, [%lock]; setp.ne.u32 %p0, %r0, 2; @%p0 bra use;>
    ld.global.b32 %r1, [%total]; mad.wide.u32 %rd0, %cta, 4, %total; st.global.b32 [%rd0+4], %r1;"""

CLAIMS = {
    "alone": CLAIM,
    "after long work": count_to(100_000) + CLAIM,
    "before long work": CLAIM + count_to(100_000),
    "before a barrier of the whole grid": CLAIM + GRID_BARRIER,
    "with a trap for an empty slot": CLAIM + "setp.ne.u32 %p0, %r1, 9; @%p0 trap;",
}


@pytest.mark.parametrize("name", CLAIMS)
def test_a_cta_that_loses_a_claim_must_wait_for_the_winner(tcsim, name):
    code = CLAIMS[name].replace("@%p0 bra use;\n", f"@%p0 bra use; {count_to(4)}\n")
    wrong, right = (launch(side, 8, 1, np.full(9, 9, "u4")) for side in ptx.twins(code))
    report = tcsim.report("run", wrong.save(tcsim.folder / "wrong"), "--threads=1", status=1)
    assert report["findings"][0]["kind"] == ("trap" if "trap" in name else "race")
    assert "run in step" in report["findings"][0]["message"]
    assert tcsim.report("run", right.save(tcsim.folder / "right"))["findings"] == []


def take(address):
    return f"""{{ take: atom.acquire.gpu.global.cas.b32 %r0, [{address}], 0, 1;
        setp.ne.u32 %p0, %r0, 0; @%p0 bra take; }}"""


ADD_ONE = "ld.global.b32 %r1, [%total]; add.u32 %r1, %r1, 1; st.global.b32 [%total], %r1;"
RELEASE_BOTH = "st.release.gpu.global.b32 [%rd1], 0; st.release.gpu.global.b32 [%rd0], 0;"
# Odd CTAs take the two locks in the order %rd0, %rd1 that is opposite to the even CTAs'.
OPPOSITE_LOCKS = """and.b32 %r2, %cta, <1|0>; mad.wide.u32 %rd0, %r2, 4, %lock;
    xor.b32 %r2, %r2, 1; mad.wide.u32 %rd1, %r2, 4, %lock;"""


def test_locks_that_are_taken_in_opposite_orders_are_a_deadlock(tcsim):
    code = f"{OPPOSITE_LOCKS} {take('%rd0')} {take('%rd1')} {ADD_ONE} {RELEASE_BOTH}"
    wrong, right = (launch(side, 8, 1, np.uint32([8])) for side in ptx.twins(code))
    report = tcsim.report("run", wrong.save(tcsim.folder / "wrong"), "--threads=1", status=1)
    assert [finding["rule"] for finding in report["findings"]] == ["deadlock/global-flag"]
    assert tcsim.report("run", right.save(tcsim.folder / "right"))["findings"] == []


def test_ctas_that_back_off_in_step_for_ever_are_no_deadlock(tcsim):
    """No card keeps two CTAs exactly in step."""
    code = f"""{ptx.twins(OPPOSITE_LOCKS)[0]} retry: {take("%rd0")}
        atom.acquire.gpu.global.cas.b32 %r0, [%rd1], 0, 1; setp.ne.u32 %p0, %r0, 0;
        @%p0 st.release.gpu.global.b32 [%rd0], 0; @%p0 bra retry; {ADD_ONE} {RELEASE_BOTH}"""
    folder = launch(code, 2, 1, np.uint32([2])).save(tcsim.folder / "launch")
    assert tcsim.report("run", folder)["findings"] == []
    # The retries in step are no work of the kernel's, so they must not use up its budget.
    assert tcsim.report("run", folder, "--max-steps=10000")["findings"] == []


def test_ctas_may_wait_for_earlier_ones_over_several_waves(tcsim):
    ctas = 300
    total = np.uint32([[cta + 1, 1] for cta in range(ctas)])
    chain = launch(f"@!%first ret; {LOOK_BACK}", ctas, 1, total)
    chain.more = {"shared_bytes": 200 << 10}  # One CTA fills a multiprocessor.
    assert tcsim.report("run", chain.save(tcsim.folder / "chain"))["findings"] == []
