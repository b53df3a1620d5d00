"""Faults that a GPU hides. Each is found under every schedule, and has a twin that is clean."""

import numpy as np
import pytest

from tests.support import ptx
from tests.support.launch import Launch

SEEDS = range(4)
CLUSTER_SYNC = "barrier.cluster.arrive; barrier.cluster.wait;"
ZERO = "shl.b32 %r60, %t, 4; add.u32 %r60, %r60, %s; st.shared.v4.b32 [%r60], {0, 0, 0, 0};"
READY = "fence.proxy.async; bar.sync 0;"
TILE = "0x800080040"  # A descriptor of the start of shared memory.
FENCE, COMMIT = "wgmma.fence.sync.aligned;", "wgmma.commit_group.sync.aligned;"
WAIT = "wgmma.wait_group.sync.aligned"
STORE = "mad.wide.u32 %rd0, %t, 4, %out; st.global.b32 [%rd0], %r0;"
BARRIER = "%s+8192"
ALLOCATE = f"""setp.lt.u32 %p0, %t, 32; @%p0 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%s+8200], 32;
    @%first mbarrier.init.shared.b64 [{BARRIER}], 1; {READY} tcgen05.fence::after_thread_sync;
    ld.shared.b32 %r70, [%s+8200]; and.b32 %r71, %t, 96; mad.lo.u32 %r71, %r71, 65536, %r70;"""
FREE = "@%p0 tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r70, 32;"
HAND_OVER = "tcgen05.fence::before_thread_sync; bar.sync 0; tcgen05.fence::after_thread_sync;"
TMEM_LOAD = "tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r0}, [%r71]; tcgen05.wait::ld.sync.aligned;"


def wgmma(a=TILE, d=0):
    options = "0, 1, 1, 0" + (", 0" if a == TILE else "")
    operands = f"{ptx.registers(d, 4)}, {a}, {TILE}, {options}"
    return f"wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {operands};"


def load(to, size, barrier=BARRIER):
    return f"cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [{to}], [%out], {size}, [{barrier}];"


def expect(size, barrier=BARRIER):
    return f"mbarrier.arrive.expect_tx.shared.b64 _, [{barrier}], {size};"


def launch_of(code, threads=128, ctas=1, cluster=None, shared=8320):
    target = "sm_100a" if "tcgen05" in code else "sm_90a"
    text = ptx.kernel(code, "out", target=target).replace("^", "/* here */ ")
    more = {"shared_bytes": shared, "cluster": [cluster or ctas, 1, 1]}
    buffers = {"out": np.zeros(8192, np.uint32)}
    return Launch(text, buffers, grid=(ctas, 1, 1), block=(threads, 1, 1), more=more)


def errors(tcsim, launch, *flags):
    report = tcsim.report("run", launch.save(tcsim.folder / "faulty"), *flags, status=1)
    return [finding for finding in report["findings"] if finding["severity"] == "error"]


def ring(stages, steps, tiles, barrier_of, parity_of):
    """A warp that loads a stage and waits for it, `steps` times for each tile."""
    code = f"{{ {' '.join(f'@%first mbarrier.init.shared.b64 [{BARRIER}+{8 * i}], 1;' for i in range(stages))} }} {READY}"
    for count in range(tiles * steps):
        stage = count % steps % stages
        barrier = f"%s+{8192 + 8 * barrier_of(stage)}"
        code += f"""\n@%first {expect(16, barrier)} @%first {load(f"%s+{16 * stage}", 16, barrier)}
            {ptx.wait(barrier, parity_of(count))} ld.shared.b32 %r0, [%s+{16 * stage}]; {READY} // step {count}."""
    return launch_of(code, 32)


# The rules, words of the finding, the code and the launch. <wrong|right> is the fault, and each ^
# marks a line that the finding must name.
FAULTS = {
    "no barrier": (
        "race/between-warps",
        "put a barrier",
        f"^{ZERO}\n<|bar.sync 0;>\n^ld.shared.b32 %r0, [%s+1024];",
    ),
    "no proxy fence": (
        "race/no-proxy-fence",
        "no proxy fence",
        f"^{ZERO}\n<|fence.proxy.async;> bar.sync 0; {FENCE}\n^{wgmma()}\n{COMMIT} {WAIT} 0;",
    ),
    "a stage released early": (
        "race/async-write-after-wgmma-read",
        "a TMA load writes shared memory that a wgmma may still be reading",
        f"""{ZERO} @%first mbarrier.init.shared.b64 [{BARRIER}], 1; {READY} {FENCE}
        ^{wgmma()}
        {COMMIT} <|{WAIT} 0;> bar.sync 0; @%first {expect(256)}
        ^@%first {load("%s", 256)}
        {WAIT} 0; {ptx.wait(BARRIER, 0)}""",
    ),
    "an accumulator read early": (
        "race/wgmma-registers",
        "register %r0",
        f"{ZERO} {READY} {FENCE}\n^{wgmma()}\n{COMMIT} <|{WAIT} 0;>\n^{STORE}\n{WAIT} 0;",
    ),
    "a cp.async not awaited": (
        "race/cp-async-not-awaited",
        "cp.async.wait_group",
        """^@%first cp.async.ca.shared.global [%s], [%out], 16;
        cp.async.commit_group; cp.async.wait_group <1|0>; bar.sync 0;
        ^ld.shared.b32 %r0, [%s];""",
    ),
    "the source of a TMA store rewritten": (
        "race/bulk-store-not-awaited",
        "cp.async.bulk.wait_group",
        f"""{ZERO} {READY}
        ^@%first cp.async.bulk.global.shared::cta.bulk_group [%out], [%s], 2048;
        cp.async.bulk.commit_group; <|cp.async.bulk.wait_group.read 0;> bar.sync 0;
        ^st.shared.b32 [%r60], 1;
        cp.async.bulk.wait_group 0;""",
    ),
    "global memory within a CTA": (
        "race/between-warps",
        "of buffer 'out'",
        f"mov.b32 %r0, 1;\n^{STORE}\n<|bar.sync 0;>\n^ld.global.b32 %r1, [%out+256];\nst.global.b32 [%rd0+4096], %r1;",
    ),
    "a flag with no release": (
        "race/between-warps",
        "shared memory",
        """@%first st.shared.b32 [%s], 0; bar.sync 0; setp.eq.u32 %p0, %t, 32;
        ^@%first st.shared.b32 [%s+4], 7;
        @%first st.<relaxed|release>.cta.shared.b32 [%s], 1; @!%p0 ret;
        spin: ld.acquire.cta.shared.b32 %r0, [%s]; setp.eq.u32 %p1, %r0, 0; @%p1 bra spin;
        ^ld.shared.b32 %r0, [%s+4];""",
    ),
    "a barrier used before the peer initialises it": (
        "uninitialized/mbarrier|uninitialized/mbarrier-init-unordered",
        "initialise",
        f"""@%first mbarrier.init.shared.b64 [%s], 128; <bar.sync 0;|{CLUSTER_SYNC}>
        xor.b32 %r0, %cta, 1; mapa.shared::cluster.u32 %r1, %s, %r0;
        ^mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%r1];
        {CLUSTER_SYNC}""",
        {"ctas": 2},
    ),
    "a count that is one short": (
        "protocol/arrival-in-either-phase",
        "either of two phases",
        f"""^@%first mbarrier.init.shared.b64 [%s], <3|4>;
        bar.sync 0; and.b32 %r0, %t, 31; setp.eq.u32 %p0, %r0, 0;
        ^@%p0 mbarrier.arrive.shared.b64 _, [%s];
        {ptx.wait("%s", 0)}""",
    ),
    "a CTA that may have exited": (
        "protocol/peer-exited",
        "may have exited",
        f"""{ZERO} {CLUSTER_SYNC} xor.b32 %r0, %cta, 1; mapa.shared::cluster.u32 %r1, %s, %r0;
        ^ld.shared::cluster.b32 %r0, [%r1];
        <|{CLUSTER_SYNC}>""",
        {"ctas": 2},
    ),
    "a commit that leaves out two CTAs": (
        "deadlock/no-arrival",
        "CTAs 2, 3 of the cluster",
        f"""@%first mbarrier.init.shared.b64 [%s], 1; {CLUSTER_SYNC} or.b32 %r0, %t, %cta; setp.eq.u32 %p0, %r0, 0;
        @%p0 tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [%s], <0x3|0xf>;
        ^{ptx.wait("%s", 0)}
        {CLUSTER_SYNC}""",
        {"ctas": 4, "threads": 32},
    ),
    "mixed cta_groups": (
        "protocol/mixed-cta-group",
        "mixes cta_group::2",
        f"{ALLOCATE}\n^@%p0 tcgen05.relinquish_alloc_permit.cta_group::<2|1>.sync.aligned;\n{FREE}",
        {"ctas": 2},
    ),
    "TMEM freed under another warp's load": (
        "race/tmem-load-not-awaited|out-of-bounds/tmem",
        "TMEM",
        f"{ALLOCATE}\n^{TMEM_LOAD}\n<|{HAND_OVER}> {FREE}",
    ),
    "a tcgen05.ld not awaited": (
        "race/tmem-load-not-awaited",
        "tcgen05.wait::ld",
        f"""{ALLOCATE}
        ^tcgen05.ld.sync.aligned.32x32b.x1.b32 {{%r0}}, [%r71];
        <|tcgen05.wait::ld.sync.aligned;> {HAND_OVER}
        ^{FREE}""",
    ),
    "shared memory that was never written": (
        "uninitialized/never-written",
        "byte 0xc00",
        f"{ZERO} bar.sync 0;\n^ld.shared.b32 %r0, [%s+<2048|2044>];\n{STORE}",
    ),
    "a scale that was never written": (
        "uninitialized/never-written",
        "byte 0x1413",
        f"""{ZERO} st.shared.v4.b32 [%r60+2048], {{0, 0, 0, 0}};
        setp.lt.u32 %p1, %t, 32; @%p1 st.shared.v4.b16 [%r60+4104], {{0, 0, 0, 0}};
        @%p1 st.shared.b32 [%r60+4100], 0; @%p1 st.shared.b16 [%r60+4096], 0; @%p1 st.shared.b8 [%r60+4098], 0;
        setp.ne.and.u32 %p1, %t, <1|99>, %p1; @%p1 st.shared.b8 [%r60+4099], 0; {ALLOCATE}
        ^@%first tcgen05.cp.cta_group::1.32x128b.warpx4 [%r70+16], 0x400800000140;
        @%first tcgen05.mma.cta_group::1.kind::mxf8f6f4.block_scale [%r70], 0x401000080040, 0x401000080040, 0x68820030, [%r70+16], [%r70+16], 0;
        @%first tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [{BARRIER}];
        {ptx.wait(BARRIER, 0)} tcgen05.fence::after_thread_sync; {TMEM_LOAD} {STORE} {HAND_OVER} {FREE}""",
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_and_its_twin(tcsim, name):
    rules, words, code, *shape = FAULTS[name]
    wrong, right = (launch_of(text, **dict(*shape)) for text in ptx.twins(code))
    marked = {i for i, line in enumerate(wrong.ptx.split("\n"), 1) if "/* here */" in line}
    for seed in SEEDS:
        finding = errors(tcsim, wrong, "--seed", seed)[0]
        assert finding["rule"] in rules.split("|")
        assert words in str(finding)
        assert marked <= {site["ptx_line"] for site in finding["sites"]}
        tcsim.run(right, "--seed", seed, "--warnings=error")


def test_only_the_group_in_flight_owns_its_registers(tcsim):
    groups = [f"{wgmma(ptx.registers(a, 4), d)} {COMMIT}" for a, d in ((10, 0), (20, 4))]
    code = f"""{ZERO} {READY} {FENCE} {" ".join(groups)} {WAIT} <1|0>;
        add.u32 %r10, %t, 1;
        add.u32 %r20, %t, 1; {WAIT} 0;"""
    wrong, right = map(launch_of, ptx.twins(code))
    (finding,) = errors(tcsim, wrong)
    assert finding["sites"][0]["note"] == "register %r20"
    tcsim.run(right)


def lines_named(findings):
    return {site["ptx_line"] for finding in findings for site in finding["sites"]}


def test_one_barrier_for_three_stages_passes_on_an_old_phase(tcsim):
    wrong = ring(3, 2, 1, lambda _: 0, lambda k: k // 3 % 2)
    for seed in SEEDS:
        findings = errors(tcsim, wrong, "--seed", seed)
        assert "old phase" in str(findings) or seed != 0
        assert ptx.line_of(wrong.ptx, "step 1.") in lines_named(findings)
    tcsim.run(ring(3, 7, 1, lambda stage: stage, lambda k: k // 3 % 2))


def test_a_phase_restarted_for_the_second_tile(tcsim):
    wrong, right = (ring(2, n, 2, lambda stage: stage, lambda k, n=n: k % n // 2) for n in (3, 4))
    findings = errors(tcsim, wrong)
    assert "old phase" in str(findings)
    assert findings[0]["sites"][0]["ptx_line"] == ptx.line_of(wrong.ptx, "step 4.")
    tcsim.run(right)


def test_parity_one_passes_on_a_fresh_barrier(tcsim):
    code = f"@%first mbarrier.init.shared.b64 [%s], 1; bar.sync 0; {ptx.wait('%s', 1)}"
    assert tcsim.report("run", launch_of(code).save(tcsim.folder / "fresh"))["findings"] == []


def pair_tile(expected):
    """Each CTA loads 32,768 bytes, which the leader's barrier counts and the leader reads."""
    copy = (
        "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.cta_group::2"
    )
    code = f"""@%first mbarrier.init.shared.b64 [%s+32768], 1; fence.proxy.async; {CLUSTER_SYNC}
        setp.eq.and.u32 %p0, %cta, 0, %first; @%p0 {expect(expected, "%s+32768")}
        mapa.shared::cluster.u32 %r1, %s, 0; mapa.shared::cluster.u32 %r2, %s, 1;
        @%first {copy} [%s], [%map, {{0, 0}}], [%r1+32768];
        @!%p0 bra end; {ptx.wait("%s+32768", 0)} ld.shared.b32 %r0, [%s]; ld.shared::cluster.b32 %r0, [%r2];
        end: {CLUSTER_SYNC}"""
    launch = launch_of("", 32, 2, shared=32776)
    launch.ptx = ptx.kernel(code, "map", target="sm_100a")
    shape = {"dims": [64, 256], "strides": [128], "box": [64, 256]}
    launch.args = [{"tensormap": {"buffer": "out", "dtype": "float16", **shape}}]
    return launch


def test_the_bytes_of_a_pair_must_add_up(tcsim):
    for seed in SEEDS:
        tcsim.run(pair_tile(65536), "--seed", seed, "--warnings=error")
        (hang,) = errors(tcsim, pair_tile(98304), "--seed", seed)
        assert hang["kind"] == "deadlock"
        assert "(32768 short)" in hang["message"]
        assert str(hang).count("delivered 32768 bytes") == 2
        early = errors(tcsim, pair_tile(32768), "--seed", seed)
        assert {finding["kind"] for finding in early} <= {"protocol", "race"}
        assert "bytes" in str(early)


def test_a_timeline_tells_one_barriers_story(tcsim):
    text = tcsim.run(pair_tile(98304), "--timeline", 0x8400, status=1)
    deeds = [line[11:39].strip() for line in text.splitlines() if line.startswith("phase 0")]
    assert deeds == [
        "initialised for 1 arrivals",
        "98304 bytes expected",
        "1 arrived",
        "a wait blocks",
        *["32768 bytes delivered"] * 2,
    ]


def test_padding_that_is_masked_off_is_no_error(tcsim):
    code = f"ld.shared.b32 %r0, [%s]; setp.gt.u32 %p0, %t, 999; selp.b32 %r0, %r0, 0, %p0; {STORE}"
    tcsim.run(launch_of(code), "--warnings=error")


def test_stores_of_one_value_do_not_race(tcsim):
    wrong, right = map(
        launch_of,
        ptx.twins("@%first st.shared.b32 [%s], 0; bar.sync 0; st.shared.b32 [%s], <%t|5>;"),
    )
    assert errors(tcsim, wrong)[0]["kind"] == "race"
    tcsim.run(right)


def test_races_between_clusters_need_no_flag(tcsim):
    code = "add.u32 %r0, %cta, 1; @%first <st.global.b32|red.global.add.u32> [%out], %r0;"
    wrong, right = (launch_of(text, ctas=2, cluster=1) for text in ptx.twins(code))
    (finding,) = errors(tcsim, wrong)
    assert {site["cta"][0] for site in finding["sites"]} == {0, 1}
    tcsim.run(right)


def test_warnings_take_a_line_unless_asked_for(tcsim):
    code = f"""shl.b32 %r60, %t, 4; add.u32 %r60, %r60, %s; cp.async.ca.shared.global [%r60], [%out], 16;
        cp.async.wait_all; bar.sync 0; {FENCE} {wgmma()} {COMMIT} {WAIT} 0;"""
    launch = launch_of(code)
    brief = tcsim.run(launch).splitlines()
    assert len(brief) == 2
    assert brief[0].startswith("warning[race]: a wgmma reads shared memory")
    assert "help: add fence.proxy.async" in tcsim.run(launch, "--warnings=full")
    assert "warning[" not in tcsim.run(launch, "--warnings=off")
    assert "error[race]" in tcsim.run(launch, "--warnings=error", status=1)
