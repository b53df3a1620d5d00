"""What CUTLASS writes, and hand-written PTX seldom has."""

import numpy as np
import pytest

from tests.support import ptx
from tests.support.launch import Launch


def test_a_scalar_may_stand_in_braces(tcsim):
    code = "add.u32 {%r0}, {%t}, 5; @%first st.global.u32 [%out], %r0;"
    launch = Launch(
        ptx.kernel(code, "out"), {"out": np.uint32([0])}, expect={"out": np.uint32([5])}
    )
    assert "as expected" in tcsim.run(launch)


def test_lanes_may_store_the_same_tile_but_not_different_ones(tcsim):
    def launch(step):
        code = f"""mad.lo.u32 %r0, %t, 16, %s; add.u32 %r1, %t, 7;
        st.shared.v4.u32 [%r0], {{%r1, %r1, %r1, %r1}}; fence.proxy.async; bar.sync 0;
        mad.lo.u32 %r0, %t, {step}, %s;
        cp.async.bulk.global.shared::cta.bulk_group [%out], [%r0], 16;
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"""
        out = np.zeros(4, np.uint32)
        return Launch(
            ptx.kernel(code, "out"),
            {"out": out},
            expect={"out": out + 7},
            more={"shared_bytes": 512},
        )

    assert "as expected" in tcsim.run(launch(0))
    assert tcsim.finding(launch(16))["kind"] == "race"


@pytest.mark.parametrize(("stored", "severity"), [("%t", "warning"), ("%r1", "error")])
def test_a_racing_ldmatrix_is_an_error_only_if_it_is_used(tcsim, stored, severity):
    code = f"""mad.lo.u32 %r0, %t, 4, %s; st.shared.b32 [%r0], %t;
        ldmatrix.sync.aligned.m8n8.x1.shared.b16 {{%r1}}, [%s];
        mad.wide.u32 %rd0, %t, 4, %out; st.global.b32 [%rd0], {stored};"""
    buffers = {"out": np.zeros(64, np.uint32)}
    launch = Launch(ptx.kernel(code, "out"), buffers, block=(64, 1, 1), more={"shared_bytes": 256})
    report = tcsim.report("run", launch.save(tcsim.folder / "k"), status=int(severity == "error"))
    assert {(each["kind"], each["severity"]) for each in report["findings"]} == {("race", severity)}
