"""The rules of Rubin and of PTX 9.4, and the alignment of TMEM columns."""

from functools import partial

from tests.sim.isa.blackwell import (
    FP4,
    KEEP,
    SYNC,
    TILE,
    WARPS,
    alloc,
    begin,
    commit,
    either,
    fill,
    form,
    free,
    mma,
    on_tmem,
    scaled,
)
from tests.sim.isa.rule import BAR, START, TELLS, WAIT, Rule, expect

RUBIN = {"target": "sm_107a", "version": "9.4"}
rubin = partial(Rule, **RUBIN)
product = partial(on_tmem, "tcgen05.mma", **RUBIN)
aligned = partial(on_tmem, "TMEM", finding="misaligned/tmem-column")
FP8 = ".cta_group::1.kind::f8f6f4"
K64 = 1 << 29
LUT = f"{FP8}.decompress::lut::b"
RESTRICTED = commit().replace(".multicast", ".sync_restrict::shared::read::mma::a.multicast")
REPORTING = f"cp.async.bulk.shared::cta.global.{TELLS}.mbarrier::report::validity::per_element::ff"
RELAXED = f"mbarrier.arrive.relaxed.cluster.shared.b64 _, [{BAR}+16];"


def exclusive(code):
    return code.replace("alloc.", "alloc.exclusive.")


def collects(usage):
    return mma(how=f".cta_group::1.kind::f16.collector::b::{usage}")


# fmt: off
ALIGNMENT = [
    aligned("D starts at a multiple of 4 columns", words="D is at TMEM column 2", code=mma(d="%r70+<2|4>")),
    aligned("A starts at a multiple of 4 columns", words="A is at TMEM column 34", code=mma(a="[%r70+<34|36>]")),
    aligned("scales start at an even column", words="B's scales", code=scaled(FP4).replace("+40", "+<41|42>")),
    aligned("a copy goes to a multiple of 4 columns", words="the destination",
            code=f"^@%p1 tcgen05.cp.cta_group::1.32x128b.warpx4 [%r70+<2|4>], {TILE};"),
    aligned("packed halves start at an even column", words="16-bit data",
            code=f"^tcgen05.ld.sync.aligned.32x32b.x1.pack::16b.b32 {{%r0}}, [%r71+<1|2>];\n{KEEP}"),
    aligned("lookup tables start at an even column", words="lookup tables",
            code=mma(f"[%r70+<33|34>], {form(more=K64)}", how=LUT), **RUBIN),
]

PRODUCTS = [
    on_tmem("tcgen05.mma", "only Rubin has K = 64", "protocol/mma-operand", "bit 29", mma(either(form(more=K64), form()), how=FP8)),
    product("K = 64 has 128 rows in a CTA", "protocol/mma-operand", "m64n8k64", mma(either(form(64, more=K64), form(more=K64)), how=FP8)),
    product("K is not both 96 and 128", "protocol/mma-operand", "makes no K", scaled(either(FP4 | 8 | 1 << 31, FP4 | 8))),
    product("only a compressed B has a second segment", "protocol/mma-operand", "bit 53", mma(b=either(TILE | 1 << 53, TILE))),
    product("B's collector is filled before its use", "protocol/empty-collector", "no valid fill", f"<|{collects('fill')}>{collects('use')}"),
    on_tmem("tcgen05.mma", "only Rubin collects B without .ws", "refused", "sm_107", f"<{collects('fill')}|>"),
    rubin("tcgen05.commit", "a restricted commit stands only for the reads of A", "race/tcgen05-not-awaited", "tcgen05.mma",
          f"{begin()}{mma(b=TILE + 256)}{RESTRICTED} {WAIT}\n^@%first st.shared.b32 [%s+<4096|0>], 1;\n"
          f"{SYNC} {commit()} {WAIT.replace('], 0', '], 1')} {SYNC} {free(64)}", threads=128),
    rubin("tcgen05.wait", "a relaxed arrival hands on only a store that was awaited", "race/tmem-store-not-awaited", "tcgen05.st",
          f"@%first mbarrier.init.shared.b64 [{BAR}+16], 128; {begin()}^{fill(0, '%r0')}\n<|tcgen05.wait::st.sync.aligned;> {RELAXED}"
          f"{WAIT.replace(BAR, BAR + '+16')} tcgen05.fence::after_thread_sync;\n{mma(rest=1)}{commit()} {WAIT} tcgen05.wait::st.sync.aligned; {SYNC} {free(64)}", threads=128),
]

ALLOCATION = [
    rubin("tcgen05.alloc", "576 columns need .exclusive", "protocol/tmem-allocation", ".exclusive",
          f"{WARPS} mov.b32 %r0, 576;\n^<{alloc('%r0')}|{exclusive(alloc('%r0'))}>\n{free('%r0', address=0)}", threads=128),
    rubin("tcgen05.alloc", "an exclusive allocation fits TMEM", "protocol/tmem-allocation", "up to 576",
          f"{WARPS} mov.b32 %r0, <608|96>;\n^{exclusive(alloc('%r0'))}\n{exclusive(free('%r0', address=0))}", threads=128),
    rubin("tcgen05.alloc", "an exclusive allocation leaves room for no other", "deadlock/no-arrival", "room in TMEM",
          f"{WARPS} <{exclusive(alloc(32))}|{alloc(32)}>\n^{alloc(32)}\n{free(32, address=0)} {free(32, address=32)}", threads=128),
]

OTHERS = [
    rubin("spcompress", "the descriptor's type has the instruction's size", "protocol/sparsity-descriptor", "bits 2-4",
          "mov.b32 %r2, <8|4>;\n^spcompress.b16.b2.sp::2:4.x1 {%r0}, {%r1}, {%t, %t}, %r2;"),
    rubin("spdecompress", "an index lies in its group", "protocol/sparse-metadata", "a group has 4",
          "mov.b32 %r2, <4|3>;\n^spdecompress.b8.b4.sp::1:4.x1 {%r0}, {%r2}, {%t};"),
    rubin("cp.async.bulk", "a report goes to an mbarrier of .layout::v1", "protocol/mbarrier-layout", ".layout::v0",
          f"mbarrier.init.layout::<v0|v1>.shared.b64 [{BAR}], 1; fence.proxy.async; {expect(16)}\n^{REPORTING} [%s], [%out], 16, [{BAR}];\n{WAIT}"),
    rubin("mbarrier.init", "an mbarrier of .layout::v1 expects at most 511 arrivals", "protocol/mbarrier-count", "512",
          f"mov.b32 %r0, <512|511>;\n^mbarrier.init.layout::v1.shared.b64 [{BAR}], %r0;"),
    rubin("mbarrier.arrive", "a 32-bit multicast mask names CTAs of the cluster", "protocol/multicast-mask", "multicast mask",
          f"{START} mov.b32 %r0, <0x10001|1>;\n^mbarrier.arrive.shared::cluster.multicast::cluster::32b.b64 _, [{BAR}], %r0;\n{WAIT}"),
]
# fmt: on

RULES = ALIGNMENT + PRODUCTS + ALLOCATION + OTHERS
