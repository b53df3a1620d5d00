"""Every thread takes locks of its own choice, as in a hash table."""

import numpy as np
import pytest

from tests.support import ptx
from tests.support.launch import Launch

BUCKETS, ROUNDS, THREADS = 64, 4, 96

LOCKS = {
    "acquire and release": (
        "spin: atom.acquire.gpu.global.exch.b32 %r0, [%rd0], 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra spin;",
        "st.release.gpu.global.b32 [%rd0], 0;",
    ),
    "fences": (
        """spin: atom.global.cas.b32 %r0, [%rd0], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra spin;
        fence.sc.gpu;""",
        "fence.sc.gpu; atom.global.exch.b32 %r0, [%rd0], 0;",
    ),
}


def table(take, give, ctas):
    """In the wrong twin, one thread's last addition is under the lock of the next bucket."""
    code = f"""mad.lo.u32 %r2, %cta, {THREADS}, %t; mov.b32 %r3, 0;
        next: mad.lo.u32 %r4, %r3, 7, %r2; rem.u32 %r4, %r4, {BUCKETS};
        mad.wide.u32 %rd1, %r4, 4, %counts;
        setp.eq.u32 %p1, %r2, {THREADS * ctas - 1}; setp.eq.and.u32 %p1, %r3, {ROUNDS - 1}, %p1;
        <@%p1 xor.b32 %r4, %r4, 1;|> mad.wide.u32 %rd0, %r4, 4, %locks;
        {take} ld.global.b32 %r1, [%rd1]; add.u32 %r1, %r1, 1; st.global.b32 [%rd1], %r1; {give}
        add.u32 %r3, %r3, 1; setp.lt.u32 %p0, %r3, {ROUNDS}; @%p0 bra next;"""
    buckets = (np.arange(THREADS * ctas)[:, None] + 7 * np.arange(ROUNDS)) % BUCKETS
    counts = np.bincount(buckets.ravel()).astype("u4")
    buffers = {"counts": np.zeros_like(counts), "locks": np.zeros_like(counts)}
    shape = {"grid": (ctas, 1, 1), "block": (THREADS, 1, 1), "expect": {"counts": counts}}
    return [Launch(ptx.kernel(side, *buffers), buffers, **shape) for side in ptx.twins(code)]


@pytest.mark.parametrize("ctas", [1, 6])
@pytest.mark.parametrize("kind", LOCKS)
def test_one_access_under_the_wrong_lock_is_a_race(tcsim, kind, ctas):
    wrong, right = table(*LOCKS[kind], ctas)
    report = tcsim.report("run", wrong.save(tcsim.folder / "wrong"), "--threads=1", status=1)
    assert {finding["kind"] for finding in report["findings"]} == {"race"}
    assert tcsim.report("run", right.save(tcsim.folder / "right"))["findings"] == []


@pytest.mark.parametrize("kind", LOCKS)
def test_locks_of_cta_scope_order_only_one_cta(tcsim, kind):
    take, give = LOCKS[kind]
    one, two = (table(take.replace(".gpu", ".cta"), give, ctas)[1] for ctas in (1, 2))
    assert tcsim.report("run", one.save(tcsim.folder / "one"))["findings"] == []
    report = tcsim.report("run", two.save(tcsim.folder / "two"), status=(0, 1))
    assert {finding["kind"] for finding in report["findings"]} == {"race"}
