"""The rules of tcgen05, and of Blackwell's tensor copies."""

from functools import partial

from tests.sim.isa.rule import (
    BAR,
    CLUSTER_SYNC,
    START,
    WAIT,
    Rule,
    expect,
    tensor_load,
    tensor_store,
)
from tests.support import ptx

SYNC = f"tcgen05.fence::before_thread_sync; {CLUSTER_SYNC} tcgen05.fence::after_thread_sync;"
WARPS = "setp.lt.u32 %p0, %t, 32; or.b32 %r72, %t, %cta; setp.eq.u32 %p1, %r72, 0;"
TILE = 1 << 46 | 0x10_0008_0040
LOAD = "tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r0},"
KEEP = "tcgen05.wait::ld.sync.aligned; mad.lo.u32 %r1, %cta, 128, %t; mad.wide.u32 %rd0, %r1, 4, %out; st.global.b32 [%rd0], %r0;"
blackwell = partial(Rule, threads=128, target="sm_100a")


def alloc(columns, group=1, to=8200):
    return (
        f"@%p0 tcgen05.alloc.cta_group::{group}.sync.aligned.shared::cta.b32 [%s+{to}], {columns};"
    )


def free(columns, group=1, address="%r70"):
    return f"@%p0 tcgen05.dealloc.cta_group::{group}.sync.aligned.b32 {address}, {columns};"


def fill(column, value):
    return f"tcgen05.st.sync.aligned.32x32b.x8.b32 [%r71+{column}], {{{', '.join([value] * 8)}}};"


def begin(group=1):
    """64 columns are at %r70, and the warp's lanes of them at %r71. They are zero, but for sparse
    metadata in the last 8. %p0 holds in each CTA's first warp, and %p1 in one thread of all."""
    return f"""{START} {WARPS} {alloc(64, group)} {SYNC}
        ld.shared.b32 %r70, [%s+8200]; and.b32 %r71, %t, 96; mad.lo.u32 %r71, %r71, 65536, %r70;
        mov.b32 %r0, 0; mov.b32 %r1, 0x44444444; {" ".join(fill(i, "%r0") for i in range(0, 56, 8))}
        {fill(56, "%r1")} tcgen05.wait::st.sync.aligned; {SYNC}\n"""


def commit(group=1, mask=None):
    opcode = f"tcgen05.commit.cta_group::{group}.mbarrier::arrive::one.shared::cluster"
    given = f"mov.b16 %h0, {mask or 2**group - 1};"
    return f"{given} @%p1 {opcode}.multicast::cluster.b64 [{BAR}], %h0;"


def on_tmem(section, text, finding, words, code, group=1, **more):
    """The code runs between `begin` and a wait for all that it issued."""
    whole = f"{begin(group)}{code}\n{commit(group)} {WAIT} {SYNC} {free(64, group)}"
    return blackwell(section, text, finding, words, whole, ctas=group, **more)


def form(m=128, n=8, more=0):
    return 1 << 4 | n >> 3 << 17 | m >> 4 << 24 | more


def either(wrong, right):
    return f"<{wrong}|{right}>"


def mma(descriptor=None, *, how=".cta_group::1.kind::f16", d="%r70", a=TILE, b=TILE, rest="0"):
    metadata = "[%r70+56], " if ".sp" in how else ""
    return f"^@%p1 tcgen05.mma{how} [{d}], {a}, {b}, {metadata}{descriptor or form()}, {rest};\n"


def collector(usage, a=TILE):
    return mma(how=f".cta_group::1.kind::f16.collector::a::{usage}", a=a)


def scaled(descriptor, kind="mxf4", **more):
    how = f".cta_group::1.kind::{kind}.block_scale.block32"
    return mma(descriptor, how=how, rest="[%r70+32], [%r70+40], 0", **more)


def in_quarter_1(column):
    """Gives the second warp's lanes scales of their own."""
    return f"""shr.u32 %r2, %t, 5; setp.eq.u32 %p2, %r2, <1|9>; selp.b32 %r2, 0x7f7f7f7f, 0, %p2;
        {fill(column, "%r2")} tcgen05.wait::st.sync.aligned; {SYNC}\n"""


FP4 = 1 << 7 | 1 << 10 | 1 << 17 | 1 << 23 | 8 << 24
I8, TF32 = form() + 16, form(more=2 << 7 | 2 << 10)
WS = ".ws.cta_group::1.kind::f16"
ABSOLUTE = 1 << 46 | 1 << 52 | 2 << 61 | 0x10_0048_0040
RELINQUISH = "tcgen05.relinquish_alloc_permit.cta_group::{}.sync.aligned;"
allocation = partial(blackwell, "9.7.16.7.1")
descriptor = partial(on_tmem, "9.7.16.4.2")

# fmt: off
ALLOCATION = [
    allocation("an allocation's size is a power of two", "protocol/tmem-allocation", "not 96",
               f"{WARPS} mov.b32 %r0, <96|128>;\n^{alloc('%r0')}\n{free('%r0', address=0)}"),
    allocation("an allocation has at least 32 columns", "protocol/tmem-allocation", "not 16",
               f"{WARPS} mov.b32 %r0, <16|32>;\n^{alloc('%r0')}\n{free('%r0', address=0)}"),
    allocation("every lane asks for the same size", "divergence/operand", "number of columns",
               f"{WARPS} selp.b32 %r0, <64|32>, 32, %first;\n^{alloc('%r0')}\n{free(32, address=0)}"),
    allocation("a whole warp allocates", "divergence/exited-lanes", "lanes",
               f"setp.lt.u32 %p0, %t, <1|32>;\n^{alloc(32)}\n{free(32, address=0)}"),
    allocation("allocations do not grow", "warning protocol/tmem-allocation-grows", "64 columns of TMEM after 32",
               f"{WARPS} {alloc('<32|64>')} {free('<32|64>', address=0)}\n^{alloc(64)}\n{free(64, address=0)}"),
    allocation("nothing is allocated after the permit is relinquished", "protocol/tmem-allocation", "relinquished",
               f"{WARPS} <@%p0 {RELINQUISH.format(1)}|>\n^{alloc(32)}\n{free(32, address=0)}"),
    allocation("an allocation waits for room", "deadlock/no-arrival", "room in TMEM",
               f"{WARPS} {alloc(512)} <|{free(512, address=0)}>\n^{alloc(32)}\n{free(32, address=0)}"),
    allocation("TMEM is freed before the CTA exits", "leak/tmem", "32 columns", f"{WARPS}\n^{alloc(32)}\n<|{free(32, address=0)}>"),
    allocation("what is freed was allocated", "protocol/tmem-free", "are freed", f"{WARPS} {alloc(64)}\n^{free('<32|64>', address=0)}"),
    allocation("TMEM is not used once it is freed", "out-of-bounds/tmem", "no columns",
               f"{begin()} <{free(64)} {SYNC}|>\n^{LOAD} [%r71];\n{KEEP} <|{SYNC} {free(64)}>"),
    allocation("a kernel has one cta_group", "protocol/mixed-cta-group", "mixes cta_group",
               f"{WARPS} {alloc(32, 2)}\n^{free(32, '<1|2>', 0)}", ctas=2),
    allocation("both CTAs of a pair allocate", "deadlock/no-arrival", "other CTA of the pair",
               f"setp.lt.u32 %p0, %t, 32; <setp.eq.and.u32 %p0, %cta, 0, %p0;|>\n^{alloc(32, 2)}\n{SYNC} {free(32, 2, 0)}", ctas=2),
    allocation("both CTAs of a pair allocate the same size", "protocol/tmem-allocation", "one CTA of a pair",
               f"{WARPS} mad.lo.u32 %r0, %cta, <32|0>, 32;\n^{alloc('%r0', 2)}\n{free('%r0', 2, 0)}", ctas=2),
    allocation("a pair's dealloc may wait for the other CTA's", "deadlock/no-arrival", "to free TMEM too",
               f"{begin(2)} setp.eq.u32 %p2, %cta, <1|9>; @%p2 barrier.cluster.arrive; @%p2 barrier.cluster.wait;\n^{free(64, 2)}\n"
               "@!%p2 barrier.cluster.arrive; @!%p2 barrier.cluster.wait;", ctas=2),
    allocation("a pair synchronises its accesses before it frees TMEM", "warning race/pair-frees-tmem-early", "other CTA",
               f"{begin(2)} {LOAD} [%r71]; {KEEP} <tcgen05.fence::before_thread_sync; bar.sync 0; tcgen05.fence::after_thread_sync;|{SYNC}>\n^{free(64, 2)}", ctas=2),
    allocation("both CTAs of a pair relinquish the permit", "warning protocol/pair-relinquish", "only one CTA",
               f"{begin(2)} setp.le.and.u32 %p2, %cta, <0|1>, %p0;\n^@%p2 {RELINQUISH.format(2)}\n{free(64, 2)}", ctas=2),
    blackwell("9.7.16.5.1", "cta_group::2 needs a pair of CTAs", "protocol/needs-cluster", "even number",
              f"{WARPS}\n^{alloc(32, '<2|1>')}\n{free(32, '<2|1>', 0)}"),
]

MOVES = [
    on_tmem("9.7.16.8.1", "a warp reaches only its own quarter of the lanes", "protocol/tmem-lanes", "can reach only",
            f"setp.lt.u32 %p2, %t, 32;\n^@%p2 {LOAD} [%r70+<0x200000|0>];\n{KEEP}"),
    on_tmem("9.7.16.8.3", "every lane gives tcgen05.ld the same address", "divergence/operand", "different TMEM addresses",
            f"and.b32 %r2, %t, <1|0>; add.u32 %r2, %r2, %r71;\n^{LOAD} [%r2];\n{KEEP}"),
    on_tmem("9.7.16.8.3", "a load stays within the allocation", "out-of-bounds/tmem", "columns 64-64", f"^{LOAD} [%r71+<64|63>];\n{KEEP}"),
    on_tmem("9.7.16.8.3", "a load has at most 128 registers", "refused", "128 registers",
            f"tcgen05.ld.sync.aligned.16x256b.<x64|x1>.b32 {ptx.registers(0, 4)}, [%r71]; {KEEP}"),
    on_tmem("9.7.16.8.3", "tcgen05.ld.red needs at least .x2", "refused", ".x2",
            f"tcgen05.ld.red.sync.aligned.32x32b.<x1|x2>.max.u32 {{%r2<|, %r3>}}, %r0, [%r71]; {KEEP}", target="sm_103a"),
    on_tmem("9.7.16.6.4.2", "an MMA's result is read only after the wait", "race/tcgen05-not-awaited", "tcgen05.mma",
            f"{mma()}<bar.sync 0;\n^{LOAD} [%r71];\n{KEEP}|>"),
    on_tmem("9.7.16.6.4.2", "a store is awaited before a load of it", "warning race/tmem-load-after-own-store", "tcgen05.wait::st",
            f"{fill(0, '%r0')} <|tcgen05.wait::st.sync.aligned;>\n^{LOAD} [%r71+7];\n{KEEP}"),
    on_tmem("9.7.16.6.4.4", "a load of other columns does not await a store", "race/tmem-store-not-awaited", "tcgen05.st",
            f"^{fill(0, '%r0')}\n{LOAD} [%r71+8]; {KEEP} <|tcgen05.wait::st.sync.aligned;> {SYNC}\n{mma(rest=1)}"),
    on_tmem("9.7.16.6.4.4", "a store is awaited before another thread's MMA", "race/tmem-store-not-awaited", "tcgen05.st",
            f"^{fill(0, '%r0')}\n<|tcgen05.wait::st.sync.aligned;> {SYNC}\n{mma(rest=1)}"),
    on_tmem("9.7.16.6.5", "a proxy fence comes between a store and an MMA", "race/no-proxy-fence", "fence.proxy.async",
            f"^@%first st.shared.b32 [%s], 1;\n<|fence.proxy.async;> {SYNC}\n{mma()}"),
    on_tmem("9.7.16.9.2", ".32x128b needs .warpx4", "refused", "warpx4", f"@%p1 tcgen05.cp.cta_group::1.32x128b<|.warpx4> [%r70], {TILE};"),
    on_tmem("9.7.16.9.2", "a copy stays within the allocation", "out-of-bounds/tmem", "the destination",
            f"^@%p1 tcgen05.cp.cta_group::1.128x256b [%r70+<60|56>], {TILE};"),
    on_tmem("9.7.16.9.3", "a shift's lane is a multiple of 32", "misaligned/tmem-shift", "multiple of 32",
            "^@%p1 tcgen05.shift.cta_group::1.down [%r70+<0x100000|0>];"),
    blackwell("9.7.16.12.1", "a commit's multicast mask names CTAs of the cluster", "protocol/multicast-mask", "multicast mask",
              f"{START} {WARPS}\n^{commit(mask='<3|1>')}\n{WAIT}"),
    blackwell("9.7.16.5.2", "the other CTA of the pair has not exited", "protocol/pair-exited", "exited",
              f"{START} {WARPS} setp.eq.u32 %p2, %cta, 1; <@%p2 exit; barrier.cluster.arrive; barrier.cluster.wait;|>\n^{commit(2)}\n{WAIT} <|{CLUSTER_SYNC}>", ctas=2),
]

DESCRIPTORS = [
    descriptor("M and N are a shape of the kind", "protocol/mma-operand", "m96n8k16", mma(either(form(96), form()))),
    descriptor("a pair's N is a multiple of 16", "protocol/mma-operand", "m256n8k16",
               mma(either(form(256), form(256, 16)), how=".cta_group::2.kind::f16"), group=2),
    descriptor("the types are those of the kind", "protocol/mma-operand", "A type (bits 7-9) is 5", mma(either(form(more=5 << 7), form()))),
    descriptor("bf16 accumulates in f32", "protocol/mma-operand", "bf16", mma(either(form(more=9 << 7) - 16, form(more=9 << 7)))),
    descriptor("the sparsity bit agrees with .sp", "protocol/mma-operand", "sparsity (bit 2)", mma(either(form(more=4), form()))),
    descriptor("reserved bits are 0", "protocol/mma-operand", "reserved field (bit 6)", mma(either(form(more=64), form()))),
    descriptor("only integers saturate", "protocol/mma-operand", "saturate", mma(either(form(more=8), form()))),
    descriptor("a scale's id is a multiple of its vector's size", "protocol/mma-operand", "A scale id", scaled(either(FP4 | 1 << 29, FP4 | 2 << 29))),
    on_tmem("9.7.16.2.1.1", "only sm_103a has K = 96", "protocol/mma-operand", "sm_103a", scaled(either(FP4 | 1 << 31, FP4))),
    on_tmem("9.7.16.10.1", "integers are not negated", "protocol/mma-operand", "negate", mma(either(I8 | 1 << 13, I8), how=".cta_group::1.kind::i8")),
    on_tmem("9.7.16.10.1", "packed 4-bit operands are not transposed", "protocol/mma-operand", "K-major", scaled(either(FP4 | 1 << 15, FP4))),
    on_tmem("9.7.16.10.1", "a transposed 8-bit B has an N that is a multiple of 16", "protocol/mma-operand", "multiple of 16",
            mma(either(form(more=1 << 16), form(n=16, more=1 << 16)), how=".cta_group::1.kind::f8f6f4")),
    on_tmem("9.7.16.10.2", "an A in TMEM is not transposed", "protocol/mma-operand", "A is in TMEM", mma(either(form(more=1 << 15), form()), a="[%r70+32]")),
    on_tmem("9.7.16.10.3", "an MN-major tf32 operand has the swizzle of 32-byte atoms", "protocol/mma-operand", "32-byte atoms",
            mma(TF32 | 1 << 16, how=".cta_group::1.kind::tf32", b=either(TILE, TILE | 1 << 61))),
    on_tmem("9.7.16.4.1", "bits 46-48 of a matrix descriptor are 1", "protocol/mma-operand", "bits 46-48", mma(a=either(TILE | 1 << 47, TILE))),
    on_tmem("9.7.16.4.1", "bit 46 of a matrix descriptor is set", "warning protocol/descriptor-fixed-field", "bits 46-48", mma(a=either(TILE ^ 1 << 46, TILE))),
    on_tmem("9.7.16.4.1", "a swizzle mode is one of five", "protocol/mma-operand", "swizzle mode", mma(b=either(TILE | 3 << 61, TILE))),
    on_tmem("9.7.16.4.1", "a matrix descriptor's other bits are 0", "warning protocol/reserved-bits", "bit 14", mma(a=either(TILE | 1 << 14, TILE))),
    on_tmem("9.7.16.4.1", "an operand lies in shared memory", "out-of-bounds/descriptor", "B's descriptor", mma(b=either(TILE + 0x3000, TILE))),
    on_tmem("9.7.16.4.1.1", "only sm_103a has an absolute leading dimension", "protocol/mma-operand", "only sm_103a", scaled(FP4, b=either(ABSOLUTE, TILE))),
    on_tmem("9.7.16.3.1.2.1", "an absolute leading dimension needs the 128-byte swizzle", "protocol/mma-operand", "128-byte swizzle",
            scaled(FP4 + (1 << 17) | 1 << 31, b=either(ABSOLUTE | 6 << 61, ABSOLUTE)), target="sm_103a"),
    on_tmem("9.7.16.4.3", "with M = 32, B is shifted by at most 16", "protocol/mma-operand", "at most 16",
            mma(form(32, 64, 3 << 30), how=WS, rest=f"0, {either(17 << 56, 16 << 56)}")),
    on_tmem("9.7.16.4.3", "B's shift is within the instruction descriptor's maximum", "protocol/mma-operand", "maximum shift",
            mma(form(64, 64, 1 << 30), how=WS, rest=f"0, {either(9 << 56, 8 << 56)}")),
]

PRODUCTS = [
    on_tmem("9.7.16.10.5", "D starts at the lane that its layout needs", "protocol/mma-operand", "layout D", mma(d="%r70+<0x100000|0>")),
    on_tmem("9.7.16.10.5", "D lies within the allocation", "out-of-bounds/tmem", "columns 0-127", mma(either(form(n=128), form(n=64)))),
    on_tmem("9.7.16.10.7.2", "A's scales are the same in every quarter of the lanes", "warning protocol/scales-of-a-differ", "A's scales", in_quarter_1(32) + scaled(FP4)),
    on_tmem("9.7.16.10.7.3", "B's scales are the same in every quarter of the lanes", "protocol/scales-of-b-differ", "B's scales", in_quarter_1(40) + scaled(FP4)),
    on_tmem("9.7.16.10.8.2", "sparse metadata names two different elements", "protocol/sparse-metadata", "sparse metadata",
            f"mov.b32 %r2, <0x55555555|0xeeeeeeee>; {fill(56, '%r2')} tcgen05.wait::st.sync.aligned; {SYNC}\n"
            + mma(form(more=4), how=".sp.cta_group::1.kind::f16")),
    on_tmem("9.7.16.10.8.4", "an 8-bit kind's sparsity selector is 0", "protocol/mma-operand", "sparsity selector",
            mma(either(I8 | 5, I8 | 4), how=".sp.cta_group::1.kind::i8")),
    on_tmem("9.7.16.10.8.5", "D and A are in the same half of the lanes", "protocol/mma-operand", "the same for every operand",
            mma(form(64), d="%r70+0x100000", a="[%r70+<32|0x100020>]")),
    on_tmem("9.7.16.10.9.1", "the collector is filled before its use", "protocol/empty-collector", "no valid fill", f"<|{collector('fill')}>{collector('use')}"),
    on_tmem("9.7.16.10.9.1", "the collector is not used after its last use", "protocol/empty-collector", "no valid fill",
            collector("fill")[1:] + collector("<lastuse|use>") + collector("use")),
    on_tmem("9.7.16.10.9.1", "the collector is used for the matrix that filled it", "warning protocol/collector-address", "another address",
            collector("fill") + collector("use", either(TILE + 16, TILE))),
    on_tmem("9.7.16.10.9.1", ".ashift needs an M of 128 or 256", "protocol/mma-operand", ".ashift",
            mma(either(form(64), form()), how=".cta_group::1.kind::f16.ashift", a="[%r70+32]")),
    on_tmem("9.7.16.10.9.1", ".ashift does not fill the collector", "refused", ".ashift",
            mma(how=".cta_group::1.kind::f16.ashift.collector::a::<fill|discard>", a="[%r70+32]")),
    on_tmem("9.7.16.10.9.1", "D is scaled by at most 2^-15", "refused", "from 0 to 15", mma(rest="1, <16|15>")),
    on_tmem("9.7.16.10.9.1", "sm_103a has no .kind::i8", "refused", "sm_103a",
            mma(either(I8, form()), how=".cta_group::1.kind::<i8|f16>"), target="sm_103a"),
    on_tmem("9.7.16.10.9.3", "each of B's collector buffers is filled before its use", "protocol/empty-collector", "buffer b2",
            mma(form(n=64), how=f"{WS}.collector::<b1|b2>::fill")[1:] + mma(form(n=64), how=f"{WS}.collector::b2::use")),
]


def padded(bits):
    return f'"dtype": "16u{bits}_align16b", "dims": [256, 4], "strides": [256], "box": [128, 4]'


def wide(mode):
    window = f'"lower": [0], "upper": [0], "channels": 16, "pixels": 8, "wide": "{mode}"'
    return f'"dtype": "uint32", "dims": [16, 8, 2], "strides": [64, 512], "swizzle": 64, "im2col": {{{window}}}'


MATRIX = '"dtype": "uint32", "dims": [32, 16], "strides": [128], "box": [32, 1]'
tensor = partial(Rule, "9.7.9.27.1.1", target="sm_100a")

TENSOR = [
    tensor("a padded box starts on a multiple of 128 elements", "misaligned/tensor-copy", "multiple of 128", tensor_load(256, "<64|128>, 0"), tensor=padded(4)),
    tensor("padded 4-bit elements are not stored", "protocol/tensor-copy", "only be loaded", tensor_store("0, 0"), tensor=padded("<4|6>")),
    tensor("4- and 6-bit elements are not reduced", "protocol/tensor-copy", "no .add",
           tensor_store("0, 0", mode="<add|tile>", opcode="cp.<reduce.|>async.bulk"), tensor=padded(6)),
    tensor("on sm_120a, padded elements do not go to .shared::cluster", "protocol/tensor-copy", ".shared::cta",
           tensor_load(256, "0, 0", space="<cluster|cta>"), tensor=padded(4), target="sm_120a"),
    tensor("on sm_120a, swizzle atoms do not go to .shared::cluster", "protocol/tensor-copy", ".shared::cta",
           tensor_load(128, "0, 0", space="<cluster|cta>"), tensor=MATRIX + ', "swizzle": 128, "swizzle_atom": 32', target="sm_120a"),
    Rule("5.5.3.4.1", "gather4's box has one row", "protocol/tensor-copy", "one row",
         tensor_load(512, "0, 0", mode="tile::gather4").replace("{0, 0}", "{0, 0, 1, 2, 3}"),
         tensor=MATRIX.replace("1]", "<2|1>]"), target="sm_100a"),
    tensor("a wide copy has a wide map of its own mode", "protocol/tensor-copy", "differ in their mode",
           tensor_load(512, "0, 0, 0", mode="im2col::w", more=", {0, 0}"), tensor=wide("<w128|w>")),
    tensor("a wide map is swizzled", "refused", "64-byte swizzle",
           tensor_load(512, "0, 0, 0", mode="im2col::w", more=", {0, 0}"), tensor=wide("w").replace(": 64,", ": <0|64>,")),
    Rule("5.5.5.3", "wHalo is below 32 with ::128", "protocol/tensor-copy", "wHalo",
         tensor_load(252 * 64, "0, 0, 0", mode="im2col::w::128", to="%s+9216", more=", {<32|31>, 0}"), tensor=wide("w128"), target="sm_100a"),
    Rule("5.5.5.4", "wOffset is below 32", "protocol/tensor-copy", "wOffset",
         tensor_load(512, "0, 0, 0", mode="im2col::w", more=", {0, <32|31>}"), tensor=wide("w"), target="sm_100a"),
    Rule("9.7.9.28", "only sm_103a has the 96-byte swizzle", "refused", "sm_103a",
         "tensormap.replace.tile.swizzle_mode.global.b1024.b32 [%out], <4|3>;", target="sm_100a"),
    Rule("9.7.9.25.4.1", ".ignore_oob leaves out at most 15 bytes at each end", "protocol/copy-size", "15",
         f"{START} {expect(32)} mov.b32 %r0, <16|15>;\n"
         f"^cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes.ignore_oob [%s], [%out], 32, %r0, 0, [{BAR}];\n{WAIT}",
         target="sm_100a", version="9.2"),
]
# fmt: on

RULES = ALLOCATION + MOVES + DESCRIPTORS + PRODUCTS + TENSOR
