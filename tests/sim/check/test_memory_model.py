"""Order between lanes, across the grid and through proxies, and objects with a lifetime."""

import numpy as np
import pytest

from tests.sim.check.test_races import BARRIER, CLUSTER_SYNC, READY, errors, expect, launch_of, load
from tests.support import ptx

SEEDS = range(3)
MINE = "mad.lo.u32 %r60, %t, 4, %s; xor.b32 %r61, %r60, 4;"  # A word of its own, and a neighbour's.
WORD = "mad.wide.u32 %rd0, %t, 4, %out;"
SYNCWARP = "bar.warp.sync 0xffffffff;"
PEER = "xor.b32 %r0, %cta, 1; mapa.shared::cluster.u32 %r1, %s, %r0;"
INIT = f"@%first mbarrier.init.shared.b64 [{BARRIER}], 1; {READY}"
WARP, GRID = {"threads": 32}, {"threads": 64, "ctas": 4, "cluster": 1}


def ticket(release, acquire, between=""):
    """Each CTA stores a partial result, and the last one to take a ticket reads the first's."""
    return f"""{WORD} mad.wide.u32 %rd1, %cta, 256, %rd0; add.u32 %r0, %cta, 1;
        ^st.global.b32 [%rd1+1024], %r0;
        {between} bar.sync 0; @!%first bra taken; {release}
        atom.relaxed.gpu.global.add.u32 %r1, [%out], 1; {acquire} st.shared.b32 [%s], %r1;
        taken: bar.sync 0; ld.shared.b32 %r1, [%s]; setp.ne.u32 %p0, %r1, 3; @%p0 ret;
        @%first st.global.b32 [%out], 0; xor.b32 %r3, %cta, 1; mad.wide.u32 %rd1, %r3, 256, %rd0;
        ^ld.global.b32 %r2, [%rd1+1024];
        st.global.b32 [%rd0+4096], %r2;"""


def lock(acquire, release):
    return f"""@!%first ret; mov.u32 %r3, 0;
        spin: atom.{acquire}.gpu.global.cas.b32 %r0, [%out], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra spin;
        ld.global.b32 %r1, [%out+128]; add.u32 %r1, %r1, 1;
        ^st.global.b32 [%out+128], %r1;
        st.{release}.gpu.global.b32 [%out], 0; add.u32 %r3, %r3, 1; setp.lt.u32 %p0, %r3, 3; @%p0 bra spin;"""


def tensor_map(fences):
    return f"""{INIT} @!%first ret; add.u64 %rd1, %out, 1024;
        {" ".join(f"ld.b64 %rd2, [%map+{at}]; st.global.b64 [%out+{at}], %rd2;" for at in range(0, 128, 8))}
        ^tensormap.replace.tile.global_address.global.b1024.b64 [%out], %rd1;
        {fences} {expect(64)}
        ^cp.async.bulk.tensor.1d.shared::cluster.global.mbarrier::complete_tx::bytes [%s], [%out, {{0}}], [{BARRIER}];"""


RELEASE_MAP = "fence.proxy.tensormap::generic.release.gpu;"
ACQUIRE_MAP = "fence.proxy.tensormap::generic.acquire.gpu [%out], 128;"
GPU_FENCE = "fence.acq_rel.gpu;"

# As in test_races.py: the rule, words of the finding, the code and the launch.
FAULTS = {
    "lanes with no __syncwarp": (
        "race/between-lanes",
        "__syncwarp",
        f"{MINE}\n^st.shared.b32 [%r60], %t;\n<|{SYNCWARP}>\n^ld.shared.b32 %r0, [%r61];",
        WARP,
    ),
    "a __syncwarp of the wrong half": (
        "race/between-lanes",
        "another lane",
        f"""{MINE} setp.lt.u32 %p0, %t, 16;
        ^st.shared.b32 [%r60], %t;
        @%p0 bar.warp.sync 0xffff; <|@!%p0 bar.warp.sync 0xffff0000;>
        ^ld.shared.b32 %r0, [%r61];""",
        WARP,
    ),
    "a neighbour's cp.async": (
        "race/cp-async-not-awaited",
        "cp.async",
        f"""{MINE} {WORD}
        ^cp.async.ca.shared.global [%r60], [%rd0], 4;
        cp.async.wait_all; ld.shared.b32 %r0, [%r60]; <|{SYNCWARP}>
        ^ld.shared.b32 %r0, [%r61];""",
        WARP,
    ),
    "a wait by one lane": (
        "race/bulk-load-not-awaited",
        "every thread",
        f"""{INIT} @!%first bra on; {expect(128)}
        ^{load("%s", 128)}
        {ptx.wait(BARRIER, 0)} on: <|{SYNCWARP}>
        ^ld.shared.b32 %r0, [%s];""",
        WARP,
    ),
    "one lane arriving for all": (
        "race/between-warps",
        "lanes 1-31",
        f"""{MINE} {INIT} setp.lt.u32 %p0, %t, 32; @!%p0 bra reader;
        ^st.shared.b32 [%r60], %t;
        <|{SYNCWARP}> @%first mbarrier.arrive.shared.b64 _, [{BARRIER}]; ret;
        reader: {ptx.wait(BARRIER, 0)}
        ^ld.shared.b32 %r0, [%r60+-128];""",
        {"threads": 64},
    ),
    "a relaxed arrival": (
        "race/relaxed-flag",
        "relaxed",
        f"""{INIT} setp.eq.u32 %p0, %t, 32;
        ^@%first st.shared.b32 [%s], 7;
        @%first mbarrier.arrive.<relaxed|release>.cta.shared.b64 _, [{BARRIER}]; @!%p0 ret;
        {ptx.wait(BARRIER, 0)}
        ^ld.shared.b32 %r0, [%s];""",
    ),
    "fence.mbarrier_init for data": (
        "race/relaxed-flag",
        "relaxed",
        f"""{CLUSTER_SYNC} {PEER}
        ^@%first st.shared::cluster.b32 [%r1], 7;
        fence.<mbarrier_init.release|acq_rel>.cluster; barrier.cluster.arrive.relaxed; barrier.cluster.wait;
        ^@%first ld.shared.b32 %r0, [%s];
        mad.wide.u32 %rd0, %cta, 4, %out; @%first st.global.b32 [%rd0], %r0;""",
        {"ctas": 2},
    ),
    "two copies to the same bytes": (
        "race/cp-async-not-awaited",
        "may still be writing",
        """^@%first cp.async.ca.shared.global [%s], [%out], 16;
        <|cp.async.wait_all;>
        ^@%first cp.async.ca.shared.global [%s], [%out+16], 16;
        cp.async.wait_all;""",
    ),
    "TMA stores of two CTAs to one tile": (
        "race/overlapping-outputs",
        "another CTA",
        f"""{MINE} st.shared.b32 [%r60], %cta; {READY} mad.wide.u32 %rd0, %cta, <0|256>, %out;
        ^@%first cp.async.bulk.global.shared::cta.bulk_group [%rd0], [%s], 256;
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;""",
        GRID,
    ),
    "ld.global.nc of fresh data": (
        "race/non-coherent-load",
        "non-coherent",
        f"{WORD}\n^st.global.b32 [%rd0], %t;\nbar.sync 0;\n^ld.global<.nc|>.b32 %r0, [%rd0];\nst.global.b32 [%rd0+4096], %r0;",
    ),
    "split K with no release": (
        "race/between-ctas",
        "another CTA",
        ticket(f"<|{GPU_FENCE}>", GPU_FENCE),
        GRID,
    ),
    "split K with no acquire": (
        "race/relaxed-flag",
        "relaxed",
        ticket(GPU_FENCE, f"<|{GPU_FENCE}>"),
        GRID,
    ),
    "split K with a block's fence": (
        "race/narrow-scope",
        "scope",
        ticket("fence.acq_rel.<cta|gpu>;", GPU_FENCE),
        GRID,
    ),
    "a lock that does not acquire": (
        "race/relaxed-flag",
        "another CTA",
        lock("<relaxed|acquire>", "release"),
        GRID,
    ),
    "a lock that does not release": (
        "race/between-ctas",
        "another CTA",
        lock("acquire", "<relaxed|release>"),
        GRID,
    ),
    "a sum read before all have added": (
        "race/between-warps",
        "an atomic",
        "^red.global.add.u32 [%out], 1;\n<|bar.sync 0;>\n^ld.global.b32 %r0, [%out];\n@%first st.global.b32 [%out+4], %r0;",
        {"threads": 64},
    ),
    "atomics of a block's scope": (
        "race/atomic-scope",
        "scope",
        "^red.relaxed.<cta|gpu>.global.add.u32 [%out], 1;",
        GRID,
    ),
    "a tensor map with no release": (
        "race/no-tensor-map-fence",
        "tensor map",
        tensor_map(f"<|{RELEASE_MAP}> {ACQUIRE_MAP}") + ptx.wait(BARRIER, 0),
    ),
    "a tensor map with no acquire": (
        "race/no-tensor-map-fence",
        "tensor map",
        tensor_map(f"{RELEASE_MAP} <|{ACQUIRE_MAP}>") + ptx.wait(BARRIER, 0),
    ),
    "a tensor map rewritten under a load": (
        "race/tensor-map-in-use",
        "tensor map",
        tensor_map(RELEASE_MAP + ACQUIRE_MAP).replace("^", "", 1)
        + f"""<|cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;>
        ^tensormap.replace.tile.global_address.global.b1024.b64 [%out], %out;
        {ptx.wait(BARRIER, 0)}""",
    ),
    "a peer that may not have started": (
        "protocol/peer-not-started",
        "started",
        f"<|{CLUSTER_SYNC}> {PEER}\n^@%first st.shared::cluster.b32 [%r1], 1;\n{CLUSTER_SYNC}",
        {"ctas": 2},
    ),
    "a relaxed arrival at a peer that may have exited": (
        "protocol/peer-exited",
        "exited",
        f"""@%first mbarrier.init.shared.b64 [%s], 1; {CLUSTER_SYNC} {PEER}
        ^@%first mbarrier.arrive.relaxed.cluster.shared::cluster.b64 _, [%r1];
        <|{ptx.wait("%s", 0)}>""",
        {"ctas": 2},
    ),
    "a store over an mbarrier": (
        "protocol/mbarrier-overwritten",
        "overwritten",
        f"""{INIT}
        ^@%first st.shared.b32 [{BARRIER}+<4|8>], 0;
        @%first mbarrier.arrive.shared.b64 _, [{BARRIER}];""",
    ),
    "a count that can pair the wrong warps": (
        "protocol/barrier-pairing",
        "pair the wrong warps",
        "^bar.sync 1, <64|128>;",
    ),
    "a parity that is a phase ahead": (
        "deadlock/wrong-parity",
        "parity",
        f"""{INIT} @%first mbarrier.arrive.shared.b64 _, [{BARRIER}]; bar.sync 0;
        ^{ptx.wait(BARRIER, "<1|0>")}""",
    ),
}


def launch_with(code, **shape):
    launch = launch_of(code, **shape)
    if "%map" in code:
        launch.ptx = ptx.kernel(code, "out", "map").replace("^", "/* here */ ")
        box = {"buffer": "out", "dtype": "uint32", "dims": [16], "strides": [], "box": [16]}
        launch.args = [{"buffer": "out"}, {"tensormap": box}]
    return launch


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_and_its_twin(tcsim, name):
    rule, words, code, *shape = FAULTS[name]
    wrong, right = (launch_with(text, **dict(*shape)) for text in ptx.twins(code))
    marked = {i for i, line in enumerate(wrong.ptx.split("\n"), 1) if "/* here */" in line}
    for seed in SEEDS:
        finding = errors(tcsim, wrong, "--seed", seed)[0]
        assert finding["rule"] == rule
        assert words in str(finding)
        assert marked <= {site["ptx_line"] for site in finding["sites"]}
        tcsim.run(right, "--seed", seed, "--warnings=error")


WARNED = {
    "a vote in place of __syncwarp": (
        "race/no-syncwarp",
        "__syncwarp",
        f"{MINE} st.shared.b32 [%r60], %t; vote.sync.any.pred %p0, %first, -1; ld.shared.b32 %r0, [%r61];",
        WARP,
    ),
    "a fence on the other side of a barrier": (
        "race/fence-in-another-thread",
        "its fence",
        ticket("", GPU_FENCE, GPU_FENCE),
        GRID,
    ),
    "a plain load before an atomic maximum": (
        "race/load-before-atomic",
        "either value",
        """ld.global.b32 %r0, [%out]; setp.gt.u32 %p0, %t, %r0; @%p0 red.global.max.u32 [%out], %t;""",
        GRID,
    ),
    "the first CTA's address as the CTA's own": (
        "protocol/cluster-address-as-cta",
        ".shared::cluster",
        "mapa.shared::cluster.u32 %r1, %s, 0; @%first st.shared.b32 [%r1], 1;",
        {"ctas": 2},
    ),
    "lanes that store different values": (
        "race/within-store",
        "different values",
        "st.shared.b32 [%s], %t;",
        WARP,
    ),
    "an mbarrier initialised again": (
        "protocol/no-mbarrier-inval",
        "initialised again",
        f"{INIT} @%first mbarrier.arrive.shared.b64 _, [{BARRIER}]; bar.sync 0; {INIT}",
        WARP,
    ),
}


@pytest.mark.parametrize("name", WARNED)
def test_what_chips_make_safe_is_a_warning(tcsim, name):
    rule, words, code, shape = WARNED[name]
    for seed in SEEDS:
        text = tcsim.run(launch_of(code, **shape), "--seed", seed, "--warnings=full")
        assert "warning[" in text
        assert f"see: tcsim rules {rule}" in text
        assert words in text


CLEAN = {
    "one value stored by every thread, and read back": (
        "st.global.b32 [%out], 5; ld.global.b32 %r0, [%out]; st.shared.b32 [%s], %r0;",
        GRID,
    ),
    "a scalar that every thread loads and one stores": (
        "ld.global.b32 %r0, [%out]; add.u32 %r0, %r0, 1; @%first st.global.b32 [%out], %r0;",
        {},
    ),
    "a buffer updated in place": (
        f"{WORD} mad.wide.u32 %rd0, %cta, 256, %rd0; ld.global.b32 %r0, [%rd0]; st.global.b32 [%rd0], %t;",
        GRID,
    ),
    "a vector poll of four flags": (
        """shr.u32 %r5, %t, 5; and.b32 %r6, %t, 31; setp.ne.u32 %p0, %r6, 0; @%p0 ret;
        mad.wide.u32 %rd0, %r5, 4, %out; st.global.b32 [%rd0+128], %r5; st.release.gpu.global.b32 [%rd0], 1;
        spin: ld.volatile.global.v4.b32 {%r0, %r1, %r2, %r3}, [%out];
        and.b32 %r0, %r0, %r1; and.b32 %r2, %r2, %r3; and.b32 %r0, %r0, %r2; setp.eq.u32 %p0, %r0, 0; @%p0 bra spin;
        fence.acq_rel.gpu; ld.global.v4.b32 {%r0, %r1, %r2, %r3}, [%out+128]; st.global.b32 [%rd0+256], %r3;""",
        {},
    ),
}


@pytest.mark.parametrize("name", CLEAN)
def test_a_right_idiom_has_no_finding(tcsim, name):
    code, shape = CLEAN[name]
    for seed in SEEDS:
        tcsim.run(launch_of(code, **shape), "--seed", seed, "--warnings=error")


def test_a_race_between_clusters_is_the_same_on_any_number_of_threads(tcsim):
    launch = launch_of(ticket("", ""), **GRID)
    assert errors(tcsim, launch, "--threads=1") == errors(tcsim, launch, "--threads=2")


def test_a_launch_that_is_run_again_counts_once(tcsim):
    """The read and the write of one buffer make the checker undo the launch."""
    code = f"""{WORD} mad.wide.u32 %rd0, %cta, 256, %rd0;
        ld.global.b32 %r0, [%rd0]; add.u32 %r0, %r0, 1; st.global.b32 [%rd0], %r0;"""
    launch = launch_of(code, **GRID)
    launch.expect = {"out": np.uint32(np.arange(8192) < 256)}
    assert "are as expected" in tcsim.run(launch)
