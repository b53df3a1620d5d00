"""The rules of setmaxnreg, wgmma, bulk and tensor copies, and mbarriers."""

import json
from functools import partial

from tests.sim.isa.rule import (
    BAR,
    CLUSTER_SYNC,
    DRAIN,
    START,
    TELLS,
    WAIT,
    Rule,
    expect,
    tensor_load,
    tensor_store,
)
from tests.support import ptx
from tests.support.launch import ROOT

INC, DEC = "setmaxnreg.inc.sync.aligned.u32", "setmaxnreg.dec.sync.aligned.u32"
LOW = "setp.lt.u32 %p0, %t, 128;"
STORE = "mad.wide.u32 %rd0, %t, 4, %out; st.global.u32 [%rd0], %t;"
USE = f"bar.sync 0; {STORE}"
registers = partial(Rule, "9.7.19.5", threads=256, directives=".maxnreg 128")

# fmt: off
SETMAXNREG = [
    registers("setmaxnreg.inc waits for the CTA's own pool", "deadlock/register-pool", "3 x 168 = 504",
              f"{LOW} @%p0 {DEC} <32|24>;\n^@!%p0 {INC} 240;\n{USE}",
              threads=384, directives=".maxntid 384 .minnctapersm 1"),
    registers("the pool is a share of the register file if CTAs share it", "deadlock/register-pool", "2 x 128 = 256",
              f"{LOW} @%p0 {DEC} 24;\n^@!%p0 {INC} <240|232>;\n{USE}",
              directives=".maxntid 256 .minnctapersm 2"),
    registers("registers are counted in eights", "deadlock/register-pool", "2 x 104",
              f"{LOW} @%p0 {DEC} 24;\n^@!%p0 {INC} <192|184>;\n{USE}", directives=".maxnreg 100"),
    registers("a warp that exits gives no registers back", "deadlock/register-pool", "128 + 128",
              f"{LOW} <|@%p0 {DEC} 40;> @%p0 exit;\n^{INC} 216;\n{STORE}"),
    registers("setmaxnreg.inc does not lower the count", "protocol/setmaxnreg-direction", "has 216 registers",
              f"{LOW} @%p0 {DEC} 40; @!%p0 {INC} 216; bar.sync 0;\n^@!%p0 <{INC}|{DEC}> 160;\n{USE}"),
    registers("setmaxnreg.dec does not raise the count", "protocol/setmaxnreg-direction", "has 40 registers",
              f"{LOW} @%p0 {DEC} 40; @!%p0 {INC} 136; bar.sync 0;\n^@%p0 <{DEC}|{INC}> 64;\n{USE}"),
    registers("every warp of a warpgroup executes setmaxnreg", "divergence/warpgroup", "not warps 1, 2, 3",
              f"setp.lt.u32 %p0, %t, <32|128>;\n^@%p0 {DEC} 40;\n{USE}"),
    registers("the warps of a warpgroup execute the same setmaxnreg", "divergence/warpgroup", "different setmaxnreg",
              f"setp.lt.u32 %p0, %t, <64|128>;\n^@%p0 {DEC} 40;\n^@!%p0 {DEC} 48;\n{USE}"),
    registers("a warpgroup synchronises between two setmaxnregs", "warning protocol/setmaxnreg-unsynchronized", "previous one",
              f"{DEC} 64; <|bar.sync 0;>\n^{DEC} 40;\n{USE}"),
    registers("setmaxnreg needs a register count", "warning protocol/unknown-register-count", "count is unknown",
              f"^{DEC} 40;\n{USE}", directives=".maxntid 256 <|.minnctapersm 2>"),
    registers("setmaxnreg's count is a multiple of 8", "refused", "multiple of 8", f"{DEC} <44|40>;"),
    registers("setmaxnreg's count is from 24 to 256", "refused", "from 24 to 256", f"{DEC} <16|24>;"),
]

TILE = 0x8_0008_0040
FENCE, COMMIT = "wgmma.fence.sync.aligned;", "wgmma.commit_group.sync.aligned;"
DONE = f"{COMMIT} wgmma.wait_group.sync.aligned 0;"
KEEP = "mad.wide.u32 %rd0, %t, 4, %out; st.global.b32 [%rd0], %r0;"
D = ptx.registers(0, 4)
warpgroup = partial(Rule, threads=128)


def wgmma(a=TILE, b=TILE):
    return f"wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {D}, {a}, {b}, 0, 1, 1, 0, 0;"


def sparse_wgmma(selector):
    opcode = "wgmma.mma_async.sp.sync.aligned.m64n8k32.f32.f16.f16"
    return f"{opcode} {D}, {TILE}, {TILE}, %r8, {selector}, 0, 1, 1, 0, 0;"


def descriptor_by(shift):
    """Puts a descriptor in %rd1 whose start depends on the thread."""
    return f"shr.u32 %r9, %t, {shift}; and.b32 %r9, %r9, 1; mad.wide.u32 %rd1, %r9, 16, {TILE};"


WGMMA = [
    warpgroup("9.7.15.1", "a warpgroup is four warps", "divergence/partial-warpgroup", "whole warpgroup",
              f"{START} setp.lt.u32 %p0, %t, <160|128>; @!%p0 exit; {FENCE}\n^{wgmma()}\n{DONE} {KEEP}", threads=160),
    warpgroup("9.7.15.5.2", "every warp of a warpgroup executes wgmma", "divergence/wgmma-instruction", "warpgroup",
              f"{START} setp.lt.u32 %p0, %t, <96|128>; {FENCE} @!%p0 bra skip;\n^{wgmma()}\nskip: {DONE} {KEEP}"),
    warpgroup("9.7.15.5.2", "every lane executes wgmma", "divergence/exited-lanes", "lanes 16-31",
              f"{START} setp.lt.u32 %p0, %t, <112|128>; @!%p0 exit;\n^{FENCE}\n{wgmma()} {DONE} {KEEP}"),
    warpgroup("9.7.15.5.2", "A's descriptor is the same in all four warps", "divergence/wgmma-descriptor", "A's descriptor",
              f"{START} {descriptor_by('<5|7>')} {FENCE}\n^{wgmma(a='%rd1')}\n{DONE} {KEEP}"),
    warpgroup("9.7.15.5.2", "B's descriptor is the same in all four warps", "divergence/wgmma-descriptor", "B's descriptor",
              f"{START} {descriptor_by('<5|7>')} {FENCE}\n^{wgmma(b='%rd1')}\n{DONE} {KEEP}"),
    warpgroup("9.7.15.5.2", "a descriptor is the same in all lanes", "divergence/wgmma-descriptor", "lanes",
              f"{START} {descriptor_by('<0|7>')} {FENCE}\n^{wgmma(b='%rd1')}\n{DONE} {KEEP}"),
    warpgroup("9.7.15.5.1.2", "an operand lies in the CTA's shared memory", "out-of-bounds/descriptor", "B's descriptor leads",
              f"{START} {FENCE}\n^{wgmma(b=f'<{TILE + 0x3000}|{TILE}>')}\n{DONE} {KEEP}"),
    warpgroup("9.7.15.5.2", "only 16-bit operands can be transposed", "refused", "operands",
              f"{START} {FENCE} wgmma.mma_async.sync.aligned.m64n8k8.f32.tf32.tf32 {D}, {TILE}, {TILE}, 0, 1, 1<, 0, 1|>; {DONE}"),
    warpgroup("9.7.15.6.1", "sparse metadata names two different elements", "protocol/sparse-metadata", "sparse metadata",
              f"{START} mov.b32 %r8, <0x55555555|0x44444444>; {FENCE}\n^{sparse_wgmma(0)}\n{DONE} {KEEP}"),
    warpgroup("9.7.15.6.1", "wgmma's sparsity selector is 0 or 1", "refused", "from 0 to 1",
              f"{START} mov.b32 %r8, 0x44444444; {FENCE} {sparse_wgmma('<2|1>')} {DONE}"),
    warpgroup("9.7.15.7.1", "wgmma.fence comes between a register's write and a wgmma", "warning protocol/no-wgmma-fence", "wgmma.fence",
              f"{START} mov.b32 %r0, %t; <|{FENCE}>\n^{wgmma()}\n{DONE} {KEEP}"),
    warpgroup("9.7.15.7.3", "an accumulator is read only after the wait", "race/wgmma-registers", "wgmma",
              f"{START} {FENCE} {wgmma()} {COMMIT} <|wgmma.wait_group.sync.aligned 0;>\n^{KEEP}\n{DONE}"),
    warpgroup("9.7.15.4", "a proxy fence comes between a store and a wgmma", "race/no-proxy-fence", "fence.proxy.async",
              f"{START}\n^@%first st.shared.b32 [%s], 1;\n<|fence.proxy.async;> bar.sync 0; {FENCE}\n^{wgmma()}\n{DONE} {KEEP}"),
]

LOAD = f"cp.async.bulk.shared::cluster.global.{TELLS}"
PEER = "xor.b32 %r1, %cta, 1; mapa.shared::cluster.u32 %r2, %s, %r1;"
SEND = f"cp.async.bulk.shared::cluster.shared::cta.{TELLS}"
STORE_ASYNC = f"st.async.shared::cluster.{TELLS}.b32"
bulk = partial(Rule, "9.7.9.25.4.1")

BULK = [
    bulk("a bulk copy's size is a multiple of 16", "misaligned/bulk-copy", "multiple of 16",
         f"{START} mov.b32 %r0, <24|32>; {expect('%r0')}\n^{LOAD} [%s], [%out], %r0, [{BAR}];\n{WAIT}"),
    bulk("a bulk copy's source is aligned to 16 bytes", "misaligned/address", "aligned to 16",
         f"{START} {expect(32)}\n^{LOAD} [%s], [%out+<8|16>], 32, [{BAR}];\n{WAIT}"),
    bulk("a bulk copy's destination is aligned to 16 bytes", "misaligned/address", "aligned to 16",
         f"{START} {expect(32)}\n^{LOAD} [%s+<8|16>], [%out], 32, [{BAR}];\n{WAIT}"),
    bulk("a bulk copy stays within shared memory", "out-of-bounds/shared", "shared memory",
         f"{START} {expect(4096)}\n^{LOAD} [%s+<30720|28672>], [%out], 4096, [{BAR}];\n{WAIT}"),
    bulk("a copy to .shared::cta goes to the CTA's own memory", "warning protocol/copy-names-peer-as-cta", "another CTA",
         f"{START} {PEER} {expect(16)}\n^cp.async.bulk.shared::<cta|cluster>.global.{TELLS} [%r2], [%out], 16, [%r2+8192];\n{WAIT} {CLUSTER_SYNC}", ctas=2),
    bulk("a copy between CTAs goes to another CTA", "warning protocol/own-cta-as-peer", "its own CTA",
         f"{START} {PEER} <mov.b32 %r2, %s;|> {expect(16)}\n^{SEND} [%r2+16], [%s], 16, [%r2+8192];\n{WAIT} {CLUSTER_SYNC}", ctas=2),
    bulk("a copy between CTAs needs a cluster", "protocol/copy-without-cluster", "its own CTA",
         f"{START} {expect(16)}\n^<{SEND} [%s+16], [%s]|{LOAD} [%s], [%out]>, 16, [{BAR}];\n{WAIT}"),
    bulk("a copy's mbarrier is in the CTA of its destination", "warning protocol/mbarrier-of-other-cta", "names an mbarrier of CTA",
         f"{START} {PEER} {expect(16)}\n^{LOAD} [%r2], [%out], 16, [<%s|%r2>+8192];\n{WAIT} {CLUSTER_SYNC}", ctas=2),
    bulk("a multicast mask names CTAs of the cluster", "protocol/multicast-mask", "multicast mask",
         f"{START} {expect(16)} setp.eq.u32 %p0, %cta, 0; mov.b16 %h0, <7|3>;\n^@%p0 {LOAD}.multicast::cluster [%s], [%out], 16, [{BAR}], %h0;\n{WAIT} {CLUSTER_SYNC}", ctas=2),
    Rule("9.7.9.25.1", "a copy's destination is read only after the wait", "race/bulk-load-not-awaited", "bulk",
         f"{START} {expect(16)}\n^{LOAD} [%s], [%out], 16, [{BAR}];\n<|{WAIT}>\n^ld.shared.b32 %r0, [%s];\n{WAIT} st.global.b32 [%out+64], %r0;"),
    Rule("9.7.9.25.1", "a copy's source is written only after the wait", "race/bulk-store-not-awaited", "bulk",
         f"{START}\n^cp.async.bulk.global.shared::cta.bulk_group [%out], [%s], 16;\n<|{DRAIN}>\n^st.shared.b32 [%s], 1;\n{DRAIN}"),
    Rule("9.7.9.25.4.2", "a bulk reduction's operation goes with its type", "refused", "no .min",
         f"{START} cp.reduce.async.bulk.global.shared::cta.bulk_group.<min|add>.f32 [%out], [%s], 16; {DRAIN}"),
    Rule("9.7.9.25.4.3", "a bulk prefetch's address is aligned to 16 bytes", "misaligned/bulk-copy", "16",
         "^cp.async.bulk.prefetch.L2.global [%out+<8|16>], 32;"),
    Rule("9.7.9.25.4.3", "a bulk prefetch's size is a multiple of 16", "warning misaligned/bulk-prefetch-size", "multiple of 16",
         "mov.b32 %r0, <24|32>; add.u32 %r0, %r0, %t;\n^cp.async.bulk.prefetch.L2.global [%out], %r0;"),
    Rule("9.7.9.12", "st.async's mbarrier is in the CTA of its destination", "warning protocol/mbarrier-of-other-cta", "same CTA",
         f"{START} {PEER} {expect(4)}\n^{STORE_ASYNC} [%r2], %t, [<%s|%r2>+8192];\n{WAIT} {CLUSTER_SYNC}", ctas=2),
    Rule("9.7.9.12", "st.async needs a cluster of more than one CTA", "protocol/needs-cluster", "more than one CTA",
         f"{START}\n<^{expect(4)} {STORE_ASYNC} [%s], %t, [{BAR}];|{expect(0)}>\n{WAIT}"),
    Rule("9.7.13.7", "red.async goes to another CTA", "warning protocol/own-cta-as-peer", "its own CTA",
         f"{START} {PEER} <mov.b32 %r2, %s;|> {expect(4)}\n^red.async.relaxed.cluster.shared::cluster.{TELLS}.add.u32 [%r2], %t, [%r2+8192];\n{WAIT} {CLUSTER_SYNC}", ctas=2),
]

MATRIX = '"dtype": "uint32", "dims": [16, 16], "strides": [64], "box": [4, 4]'


def image(lower=0, upper=0, rank=3):
    dims, strides = [4, *[8] * (rank - 1)], [16 << 3 * i for i in range(rank - 1)]
    corners = f'"lower": [{", ".join([str(lower)] * (rank - 2))}], "upper": [{", ".join([str(upper)] * (rank - 2))}]'
    return f'"dtype": "uint32", "dims": {dims}, "strides": {strides}, "im2col": {{{corners}, "channels": 4, "pixels": 4}}'


tensor = partial(Rule, "9.7.9.27.1.2", tensor=MATRIX)
restriction = partial(Rule, "9.7.9.27.1.1", tensor=MATRIX)
IN_SHARED = " ".join(f"ld.b64 %rd1, [%map+{i}]; st.shared.b64 [%s+{16384 + i}], %rd1;" for i in range(0, 128, 8))
IN_GLOBAL = " ".join(f"ld.b64 %rd1, [%map+{i}]; st.global.b64 [%rd2+{i}], %rd1;" for i in range(0, 128, 8))
MAP_FENCES = "fence.proxy.tensormap::generic.release.gpu; fence.proxy.tensormap::generic.acquire.gpu [%rd2], 128;"

TENSOR = [
    tensor("a tile is aligned to 128 bytes", "misaligned/address", "aligned to 128", tensor_load(64, "0, 0", to="%s+<64|128>")),
    tensor("a tensor map is not in shared memory", "protocol/tensor-map-space", "global, constant or parameter",
           f"{IN_SHARED} cvt.u64.u32 %rd2, %s; cvta.shared.u64 %rd2, %rd2; add.u64 %rd2, %rd2, 16384; {tensor_load(64, '0, 0', map_at='<%rd2|%map>')}"),
    tensor("a tensor map is aligned to 64 bytes", "misaligned/address", "aligned to 64",
           f"add.u64 %rd2, %out, <4112|4096>; {IN_GLOBAL} <|{MAP_FENCES}> {tensor_load(64, '0, 0', map_at='%rd2')}"),
    tensor("a tensor map has been encoded", "protocol/tensor-copy", "not a tensor map", tensor_load(64, "0, 0", map_at="<%out|%map>")),
    tensor("a copy has its map's rank", "protocol/tensor-copy", "rank 2",
           tensor_load(64, "0, 0").replace(".2d.", ".<3d|2d>.").replace("{0, 0}", "{0, 0<, 0|>}")),
    tensor("a copy has its map's mode", "protocol/tensor-copy", "im2col",
           tensor_load(64, "0, 0, 0", mode="<tile|im2col>", more="<|, {0}>"), tensor=image()),
    Rule("9.7.9.27.1.4", "a prefetch has its map's rank", "protocol/tensor-copy", "rank 2",
         "^cp.async.bulk.prefetch.tensor.<3d|2d>.L2.global [%map, {0, 0<, 0|>}];", tensor=MATRIX),
    Rule("5.5.3.1", "a box starts on a multiple of 16 bytes", "misaligned/tensor-copy", "inner coordinate", tensor_load(64, "<2|4>, 0"), tensor=MATRIX),
    Rule("5.5.4.1", "a filter's base is within the bounding box", "protocol/tensor-copy", "bounding box",
         tensor_load(64, "0, <-2|-1>, 0", mode="im2col", more=", {0}"), tensor=image(-1)),
    Rule("5.5.4.1", "an im2col offset fits its field", "protocol/tensor-copy", "from 0 to 255",
         tensor_load(64, "0, 0, 0, 0", mode="im2col", more=", {<256|255>, 0}"), tensor=image(rank=4)),
    restriction("a store's coordinates are not negative", "protocol/tensor-copy", "negative", tensor_store("0, <-1|0>")),
    restriction("a store's lower corner is not negative", "protocol/tensor-copy", "lower corner",
                tensor_store("0, 0, 0", mode="im2col_no_offs"), tensor=image("<-1|0>")),
    restriction("a store's upper corner is not positive", "protocol/tensor-copy", "upper corner",
                tensor_store("0, 0, 0", mode="im2col_no_offs"), tensor=image(0, "<1|0>")),
    Rule("9.7.9.27.1.3", "a tensor's type has the reduction", "protocol/tensor-copy", "no .min",
         tensor_store("0, 0", mode="<min|add>", opcode="cp.reduce.async.bulk"), tensor=MATRIX.replace("uint32", "float32")),
    Rule("9.7.9.27.1.3", "floats have no bitwise reductions", "protocol/tensor-copy", "no .xor",
         tensor_store("0, 0", mode="xor", opcode="cp.reduce.async.bulk"), tensor=MATRIX.replace("uint32", "<float32|uint32>")),
    Rule("9.7.9.27.1.3", "int64 has no .add", "protocol/tensor-copy", "no .add",
         tensor_store("0, 0", mode="add", opcode="cp.reduce.async.bulk"),
         tensor='"dtype": "<int64|uint64>", "dims": [8, 16], "strides": [64], "box": [4, 4]'),
    Rule("9.7.9.28", "a tfloat32 map's type is replaced only by f32", "protocol/tensor-copy", "tfloat32",
         f"add.u64 %rd2, %out, 4096; {IN_GLOBAL} tensormap.replace.tile.elemtype.global.b1024.b32 [%rd2], <2|7>; {MAP_FENCES} "
         + tensor_load(64, "0, 0", map_at="%rd2"), tensor=MATRIX.replace("uint32", "tfloat32")),
    Rule("9.7.9.28", "tensormap.replace works on global or shared memory", "out-of-bounds/read-only", "read-only",
         "^tensormap.replace.tile.rank.b1024.b32 [<%map|%out>], 1;", tensor=MATRIX),
]

INIT = "mbarrier.init.shared.b64"
ARRIVE = "mbarrier.arrive.shared.b64"
REMOTE = f"{PEER} cvt.u64.u32 %rd1, %r2; cvta.shared::cluster.u64 %rd1, %rd1; cvt.u64.u32 %rd2, %s; cvta.shared.u64 %rd2, %rd2;"

MBARRIER = [
    Rule("9.7.13.15", "an mbarrier is initialised before its use", "uninitialized/mbarrier", "not been initialised",
         f"{START}\n^{ARRIVE} _, [%s+<0|8192>];"),
    Rule("9.7.13.15", "only mbarrier operations touch an mbarrier", "protocol/mbarrier-overwritten", "mbarrier",
         f"{START}\n^st.shared.b64 [%s+<8192|8200>], 0;\n{ARRIVE} _, [{BAR}]; {WAIT}"),
    Rule("9.7.13.15.1", "an mbarrier is aligned to 8 bytes", "misaligned/address", "aligned to 8", f"^{INIT} [%s+<4|8>], 1;"),
    Rule("9.7.13.15.2", "a phase has no more arrivals than it expects", "protocol/too-many-arrivals", "too many arrivals",
         f"{START}\n^{ARRIVE} _, [{BAR}], <2|1>;\n{WAIT}"),
    Rule("9.7.13.15.2", "the transaction count is below 2^20", "protocol/mbarrier-range", "cannot count more",
         f"{START} mov.b32 %r0, <0x100000|0xfffff>; add.u32 %r0, %r0, %t;\n^mbarrier.expect_tx.shared.b64 [{BAR}], %r0;"),
    Rule("9.7.13.15.5", "the expected bytes are those that are copied", "deadlock/mbarrier-bytes", "16 short",
         f"{START} {expect('<32|16>')} {LOAD} [%s], [%out], 16, [{BAR}];\n^{WAIT}"),
    Rule("9.7.13.15.8", "only a CTA's own mbarrier is awaited", "protocol/remote-mbarrier", "another CTA",
         f"{START} {REMOTE}\n^mbarrier.test_wait.parity.b64 %p0, [<%rd1|%rd2>+8192], 1;\n@%p0 st.global.b32 [%out], 1; {CLUSTER_SYNC}", ctas=2),
    Rule("9.7.13.15.8", "only a CTA's own mbarrier is initialised", "protocol/remote-mbarrier", "another CTA",
         f"{START} {REMOTE}\n^mbarrier.init.b64 [<%rd1|%rd2>+8200], 1;\n{CLUSTER_SYNC}", ctas=2),
    Rule("9.7.13.15.13", "an arrival at another CTA returns no state", "protocol/remote-mbarrier", "another CTA",
         f"{START} {REMOTE}\n^mbarrier.arrive.release.cluster.b64 <%rd3|_>, [%rd1+8192];\n<st.global.b64 [%out], %rd3;|> {WAIT} {CLUSTER_SYNC}", ctas=2),
    Rule("9.7.13.15.9", "an mbarrier expects at least one arrival", "protocol/mbarrier-count", "not 0",
         f"add.u32 %r0, %t, <0|1>;\n^{INIT} [%s], %r0;"),
    Rule("9.7.13.15.9", "an mbarrier expects fewer than 2^20 arrivals", "protocol/mbarrier-count", "not 1048576",
         f"add.u32 %r0, %t, <0x100000|0xfffff>;\n^{INIT} [%s], %r0;"),
    Rule("9.7.13.15.10", "an invalidated mbarrier is not used", "uninitialized/invalidated-mbarrier", "after mbarrier.inval",
         f"{START} <mbarrier.inval.shared.b64 [{BAR}];|>\n^{ARRIVE} _, [{BAR}];"),
    Rule("9.7.13.15.13", "an arrival's count is at least 1", "warning protocol/arrival-count-zero", "count of 0",
         f"{START} add.u32 %r0, %t, <0|1>;\n^{ARRIVE} _, [{BAR}], %r0;"),
    Rule("9.7.13.15.13", "a .noComplete arrival does not complete the phase", "protocol/no-complete", "noComplete",
         f"{INIT} [%s], <1|2>;\n^mbarrier.arrive.noComplete.shared.b64 %rd0, [%s], 1;"),
    Rule("9.7.13.15.13", "on sm_80 a count needs .noComplete", "refused", "sm_90",
         f"{INIT} [%s], 3; mbarrier.arrive<|.noComplete>.shared.b64 %rd0, [%s], 2;", target="sm_80"),
    Rule("9.7.13.15.15", "cp.async.mbarrier.arrive keeps the pending count below 2^20", "protocol/mbarrier-count", "pending",
         f"{INIT} [%s], <0xfffff|0xffffe>;\n^cp.async.mbarrier.arrive.shared.b64 [%s];\ncp.async.wait_all;"),
    Rule("9.7.13.15.16", "a parity is 0 or 1", "warning protocol/wait-parity", "parity",
         f"{START} add.u32 %r0, %t, <3|1>;\n^{ptx.wait(BAR, '%r0')}"),
    Rule("9.7.13.15.16", "a state is of this phase or the one before", "warning protocol/wait-state", "state",
         f"{START} {ARRIVE} %rd0, [{BAR}]; {WAIT} {ARRIVE} <_|%rd0>, [{BAR}];\n^mbarrier.test_wait.shared.b64 %p0, [{BAR}], %rd0;\n@%p0 st.global.b32 [%out], 1;"),
    Rule("9.7.13.15.17", "pending_count takes the state of a .noComplete arrival", "warning protocol/pending-count-state", "noComplete",
         f"{INIT} [%s], 3; mbarrier.arrive<|.noComplete>.shared.b64 %rd0, [%s], 1;\n^mbarrier.pending_count.b64 %r0, %rd0;\nst.global.b32 [%out], %r0;"),
]
# fmt: on

RULES = SETMAXNREG + WGMMA + BULK + TENSOR + MBARRIER
RUNNABLE = [rule for rule in RULES if rule.finding != "refused"]


def answers():
    """What a card did with the kernel that breaks each rule: "ran", "faulted" or "hung"."""
    return json.loads((ROOT / "traces/sm_90a.rules.json").read_text())["rules"]
