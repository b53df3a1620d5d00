"""A program for each rule that the tables in sim/isa, sim/check and sim/machine do not break."""

import pytest

from tests.sim.check.test_memory_model import INIT, PEER
from tests.sim.check.test_races import (
    ALLOCATE,
    BARRIER,
    CLUSTER_SYNC,
    COMMIT,
    FENCE,
    FREE,
    HAND_OVER,
    READY,
    TMEM_LOAD,
    WAIT,
    ZERO,
    expect,
    launch_of,
    load,
    wgmma,
)
from tests.support import ptx

PAIR, WARP, THREAD = {"ctas": 2}, {"threads": 32}, {"threads": 1}
ARRIVE = f"mbarrier.arrive.shared.b64 _, [{BARRIER}];"
PHASE = ptx.wait(BARRIER, 0)
MULTIPLY = f"{FENCE} {wgmma()} {COMMIT}"
TCGEN05_COMMIT = "@%first tcgen05.commit.cta_group::1.mbarrier::arrive::one"
FUNCTIONS = """.func one(.reg .b32 x) { ret; }
.func endless() { .local .b8 frame[60000]; call endless; ret; }
.extern .func (.param .b64 block) malloc(.param .b64 bytes);
.extern .func free(.param .b64 block);
"""

# By rule: the code, in which <wrong|right> is the fault, and the launch.
PROGRAMS = {
    "race/within-cluster": (
        f"{CLUSTER_SYNC} {PEER} @%first st.shared.b32 [%s], 1; <|{CLUSTER_SYNC}> @%first st.shared::cluster.b32 [%r1], 2; {CLUSTER_SYNC}",
        PAIR,
    ),
    "race/narrow-scope-reuse": (
        f"""@%first st.shared.b32 [%s], 0; {INIT} {CLUSTER_SYNC} {PEER} @!%first bra end;
        ld.shared::cluster.b32 %r2, [%r1]; mbarrier.arrive.release.<cta|cluster>.shared::cluster.b64 _, [%r1+8192];
        again: mbarrier.try_wait.parity.acquire.cluster.shared.b64 %p0, [{BARRIER}], 0; @!%p0 bra again;
        st.shared.b32 [%s], 1; end: {CLUSTER_SYNC}""",
        PAIR,
    ),
    "race/store-after-wgmma-read": (
        f"{ZERO} {READY} {MULTIPLY} <|{WAIT} 0;> bar.sync 0; st.shared.b32 [%r60], 1; {WAIT} 0;",
    ),
    "race/stale-phase": (
        f"{INIT} {expect(16)} {load('%s', 16)} {PHASE} {READY} {expect(16)} {load('%s', 16)} {ptx.wait(BARRIER, '<0|1>')}",
        THREAD,
    ),
    "race/no-proxy-fence-before-write": (
        f"{INIT} st.shared.b32 [%s], 1; <|fence.proxy.async;> {expect(16)} {load('%s', 16)} {PHASE}",
        THREAD,
    ),
    "race/no-proxy-fence-after-cp-async": (
        f"""mad.lo.u32 %r60, %t, 16, %s; cp.async.ca.shared.global [%r60], [%out], 16; cp.async.wait_all;
        <|fence.proxy.async;> bar.sync 0; {MULTIPLY} {WAIT} 0;""",
    ),
    "race/no-tcgen05-fence": (
        f"""{ALLOCATE} @%p0 tcgen05.st.sync.aligned.32x32b.x1.b32 [%r71], {{%t}}; tcgen05.wait::st.sync.aligned;
        <bar.sync 0;|{HAND_OVER}> setp.ge.u32 %p1, %t, 128; @!%p1 bra on; {TMEM_LOAD} on: {HAND_OVER} {FREE}""",
        {"threads": 160},
    ),
    "race/relaxed-mbarrier-init": (
        f"""@%first mbarrier.init.shared.b64 [%s], 1; <|fence.mbarrier_init.release.cluster;>
        barrier.cluster.arrive.relaxed; barrier.cluster.wait; {PEER}
        @%first mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%r1]; {CLUSTER_SYNC}""",
        PAIR,
    ),
    "race/unfenced-mbarrier-init": (
        f"mbarrier.init.shared.b64 [{BARRIER}], 1; <|fence.proxy.async;> {expect(16)} {load('%s', 16)} {PHASE}",
        THREAD,
    ),
    "deadlock/mbarrier-arrivals": (
        f"mbarrier.init.shared.b64 [{BARRIER}], <2|1>; {ARRIVE} {PHASE}",
        THREAD,
    ),
    "race/volatile-payload": (
        """@!%first ret; setp.eq.u32 %p0, %cta, 0; @!%p0 bra spin;
        st.volatile.global.b32 [%out+4], 42; <|fence.acq_rel.gpu;> st.volatile.global.b32 [%out], 1; ret;
        spin: ld.volatile.global.b32 %r0, [%out]; setp.eq.u32 %p1, %r0, 0; @%p1 bra spin;
        fence.acq_rel.gpu; ld.volatile.global.b32 %r1, [%out+4]; st.global.b32 [%out+8], %r1;""",
        {"ctas": 2, "cluster": 1},
    ),
    "out-of-bounds/heap-block": ("call (%rd0), malloc, (<6|8>); st.b32 [%rd0+4], 1;", THREAD),
    "out-of-bounds/freed-block": (
        "call (%rd0), malloc, (8); <call free, (%rd0);|> call (%rd1), malloc, (8); st.b32 [%rd0], 1;",
        THREAD,
    ),
    "uninitialized/never-written": (
        "call (%rd0), malloc, (8); <|st.b32 [%rd0], 1;> ld.b32 %r0, [%rd0]; st.global.b32 [%out], %r0;",
        THREAD,
    ),
    "race/between-warps": (
        """setp.eq.u32 %p0, %t, 96; @%p0 call (%rd0), malloc, (8); @%p0 st.shared.b64 [%s], %rd0; bar.sync 0;
        ld.shared.b64 %rd0, [%s]; @%p0 st.b32 [%rd0], 1; <|bar.sync 0;> @%first call free, (%rd0);""",
    ),
    "out-of-bounds/shared-variable": (
        """.shared .align 4 .b8 tile[<512|516>], sums[512]; mov.u32 %r0, tile; mad.lo.u32 %r0, %t, 4, %r0;
        st.shared.b32 [%r0+4], %t; @%first ld.shared.b32 %r1, [sums];""",
    ),
    "out-of-bounds/constant-variable": (
        """.const .align 4 .b8 taps[<512|516>], gains[512]; mov.u64 %rd0, taps; mad.wide.u32 %rd0, %t, 4, %rd0;
        ld.const.b32 %r0, [%rd0+4]; ld.const.b32 %r1, [gains];""",
    ),
    "uninitialized/register": (
        "<|mov.b32 %r0, 0;> add.u32 %r0, %r0, %t; mad.wide.u32 %rd0, %t, 4, %out; st.global.b32 [%rd0], %r0;",
    ),
    "out-of-bounds/mbarrier": (
        "cvta.shared.u64 %rd0, smem; mbarrier.init.b64 [<%out|%rd0>], 1;",
        THREAD,
    ),
    "out-of-bounds/stack": ("call <endless|one, (%t)>;", THREAD),
    "out-of-bounds/call-target": (
        "mov.u64 %rd0, one; add.u64 %rd0, %rd0, <99|0>; f: .callprototype _ (.reg .b32 _); call %rd0, (%t), f;",
    ),
    "out-of-bounds/branch-target": (
        "list: .branchtargets on; mov.u32 %r0, <1|0>; brx.idx %r0, list; on:",
    ),
    "protocol/call-signature": (
        "mov.u64 %rd0, one; f: .callprototype _ (<|.reg .b32 _>); call %rd0, <|(%t),> f;",
    ),
    "protocol/invalid-free": (
        "call (%rd0), malloc, (16); call free, (%rd0); <call free, (%rd0);|>",
        THREAD,
    ),
    "protocol/barrier-number": ("mov.u32 %r0, <16|15>; bar.sync %r0;",),
    "protocol/barrier-operand": ("mov.u32 %r0, <48|128>; bar.sync 1, %r0;",),
    "protocol/source-size": (
        "mov.u32 %r0, <20|4>; cp.async.ca.shared.global [%s], [%out], 16, %r0; cp.async.wait_all;",
        THREAD,
    ),
    "divergence/wmma-operand": (
        f"mad.wide.u32 %rd0, %t, <32|0>, %out; wmma.load.a.sync.aligned.row.m16n16k16.global.f16 {ptx.registers(0, 8)}, [%rd0], 16;",
    ),
    "divergence/partial-setmaxnreg": (
        "<@%first setmaxnreg.dec.sync.aligned.u32 40;|> bar.sync 0;",
    ),
    "protocol/tmem-lane-of-peer": (
        f"{ALLOCATE} mad.lo.u32 %r71, %cta, <0x800000|0>, %r71; {TMEM_LOAD} {HAND_OVER} {CLUSTER_SYNC} {FREE}".replace(
            "cta_group::1", "cta_group::2"
        ),
        PAIR,
    ),
    "protocol/barrier-counts-differ": (
        "setp.lt.u32 %p0, %t, 32; selp.b32 %r0, 128, <96|128>, %p0; bar.arrive 1, %r0;",
    ),
    "protocol/cluster-arrives-twice": (
        f"barrier.cluster.arrive; <|barrier.cluster.wait;> {CLUSTER_SYNC}",
    ),
    "protocol/arrivals-span-phases": (f"{INIT} <|@%first> {ARRIVE}", WARP),
    "protocol/bytes-in-either-phase": (
        f"""{INIT} {expect("<16|32>")} {load("%s", 16)} {load("%s+16", 16)} {PHASE} <{expect(16)} {ptx.wait(BARRIER, 1)}|>""",
        THREAD,
    ),
    "protocol/surplus-bytes": (f"{INIT} <|{expect(16)}> {load('%s', 16)} <|{PHASE}>", THREAD),
    "protocol/surplus-bytes-hang": (f"{INIT} {expect('<16|32>')} {load('%s', 32)} {PHASE}", THREAD),
    "protocol/mbarrier-reinitialized": (
        f"""{INIT} @%first {ARRIVE} <|bar.sync 0;> setp.eq.u32 %p0, %t, 32;
        <|@%p0 mbarrier.inval.shared.b64 [{BARRIER}];> @%p0 mbarrier.init.shared.b64 [{BARRIER}], 1;""",
    ),
    "protocol/inval-while-pending": (
        f"{INIT} {TCGEN05_COMMIT}.shared::cluster.b64 [{BARRIER}]; <|{PHASE}> mbarrier.inval.shared.b64 [{BARRIER}];",
        THREAD,
    ),
    "protocol/exit-before-load": (f"{INIT} {expect(16)} {load('%s', 16)} <|{PHASE}>", THREAD),
    "protocol/exit-before-store": (
        f"""{ZERO} {READY} cp.async.bulk.global.shared::cta.bulk_group [%out], [%s], 16;
        cp.async.bulk.commit_group; <|cp.async.bulk.wait_group.read 0;>""",
        THREAD,
    ),
    "protocol/shared-address-as-generic": (
        f"{INIT} cvt.u64.u32 %rd0, %s; {TCGEN05_COMMIT}<|.shared::cluster>.b64 [%rd0+8192]; {PHASE}",
        THREAD,
    ),
    "protocol/tmem-lane-zero": (
        f"{ALLOCATE} <mov.b32 %r71, %r70;|> {TMEM_LOAD} {HAND_OVER} {FREE}",
    ),
}


@pytest.mark.parametrize("rule", PROGRAMS)
def test_a_program_breaks_the_rule_and_its_twin_breaks_none(tcsim, rule):
    code, *shape = PROGRAMS[rule]
    found = []
    for text in ptx.twins(code):
        launch = launch_of(text, **dict(*shape))
        launch.ptx = launch.ptx.replace(".extern .shared", FUNCTIONS + ".extern .shared")
        report = tcsim.report("run", launch.save(tcsim.folder / "launch"), status=(0, 1))
        found.append([finding["rule"] for finding in report["findings"]])
    assert rule in found[0]
    assert found[1] == []
