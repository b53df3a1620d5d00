"""Faults that stop a GPU too. Each is a finding on its own line, and has a twin that is clean."""

import numpy as np
import pytest

from tests.support import compilers, ptx
from tests.support.launch import Launch, integers

AT = "mad.wide.u32 %rd0, %t, 4, %out;"
MMA = "mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r0, %r1}, {%r2, %r3}, {%r4}, {%r0, %r1};"
SPARSE = "mma.sp.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16 {%r0, %r1}, {%r2, %r3}, {%r4, %r5}, {%r0, %r1}, %r6, 0;"
INIT = "@%first mbarrier.init.shared.b64 [%s], 1; fence.proxy.async; bar.sync 0;"
BULK = "@%first cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes"
WGMMA = "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%r0, %r1, %r2, %r3}, {%r4, %r5, %r6, %r7}, %rd0, 0, 1, 1, 0;"

# The rule, words of the message, and the code. <wrong|right> is the fault, and ^ marks the line.
FAULTS = [
    (
        "out-of-bounds/buffer",
        "offset 512 of buffer 'out', which has 512",
        f"{AT}\n^st.global.u32 [%rd0+<4|0>], 1;",
    ),
    ("out-of-bounds/buffer", "offset -4 of buffer 'out'", f"{AT}\n^ld.u32 %r0, [%rd0+<-4|0>];"),
    (
        "out-of-bounds/no-buffer",
        "in no buffer",
        "mov.u64 %rd0, <0|%out>;\n^ld.global.u32 %r0, [%rd0];",
    ),
    ("out-of-bounds/shared", "shared memory", "^ld.shared.u32 %r0, [%s+<512|508>];"),
    ("out-of-bounds/buffer", "local memory", ".local .u32 x[2];\n^st.local.u32 [x+<8|4>], 1;"),
    (
        "out-of-bounds/buffer",
        "buffer 'out'",
        "^@%first cp.async.ca.shared.global [%s], [%out+<512|496>], 16;",
    ),
    (
        "out-of-bounds/descriptor",
        "B's descriptor leads to",
        f"mov.b64 %rd0, <0x200040|0x80040>;\n^{WGMMA}",
    ),
    ("misaligned/address", "not aligned to 8", "^ld.global.v2.u32 {%r0, %r1}, [%out+<4|8>];"),
    (
        "misaligned/address",
        "not aligned to 16",
        "^ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%s+<8|16>];",
    ),
    (
        "misaligned/bulk-copy",
        "not a multiple of 16",
        f"{INIT}\n^{BULK} [%s+16], [%out], <24|0>, [%s];",
    ),
    (
        "divergence/missing-lanes",
        "lanes 16-31 can never",
        f"setp.lt.u32 %p0, %t, <16|32>;\n^@%p0 {MMA} bar.sync 0;",
    ),
    (
        "divergence/exited-lanes",
        "lanes 16-31 exited",
        f"setp.ge.u32 %p0, %t, <16|32>; @%p0 exit;\n^{MMA}",
    ),
    (
        "divergence/member-mask",
        "leaves them out",
        "^shfl.sync.idx.b32 %r0, %t, 0, 31, <0xffff|-1>;",
    ),
    ("deadlock/no-arrival", "128 of 160 threads", "^bar.sync 1, <160|128>;"),
    (
        "deadlock/global-flag",
        "global memory",
        "spin: ld.volatile.u32 %r0, [%out]; setp.ne.u32 %p0, %r0, <1|0>; @%p0 bra spin;",
    ),
    ("deadlock/no-arrival", "0 of 1 arrivals", f"{INIT}\n^{ptx.wait('%s', '<0|1>')}"),
    (
        "deadlock/mbarrier-bytes",
        "(16 short)",
        f"{INIT} @%first mbarrier.arrive.expect_tx.shared.b64 _, [%s], <48|32>; {BULK} [%s+16], [%out], 32, [%s];\n^{ptx.wait('%s', 0)}",
    ),
    (
        "uninitialized/mbarrier",
        "has not been initialised",
        f"{INIT}\n^@%first mbarrier.arrive.shared.b64 _, [%s+<8|0>];",
    ),
    (
        "protocol/too-many-arrivals",
        "too many arrivals",
        f"{INIT}\n^@%first mbarrier.arrive.shared.b64 _, [%s], <2|1>;",
    ),
    (
        "protocol/sparse-metadata",
        "sparse metadata",
        f"mov.b32 %r6, <0x44444445|0x44444444>;\n^{SPARSE}",
    ),
    ("trap/abort", "aborts", "setp.eq.u32 %p0, %t, <7|200>;\n^@%p0 trap;"),
]


def launch_of(code, threads=128):
    buffers = {"out": np.zeros(128, np.uint32)}
    text = ptx.kernel(code, "out").replace("^", "/* here */ ")
    return Launch(text, buffers, block=(threads, 1, 1), more={"shared_bytes": 512})


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: f"{fault[0]}: {fault[1]}")
def test_a_fault_and_its_twin(tcsim, fault):
    rule, words, code, *threads = fault
    wrong, right = (launch_of(text, *threads) for text in ptx.twins(code))
    finding = tcsim.finding(wrong, "--max-steps=1e6")
    assert finding["rule"] == rule
    assert words in str(finding)
    if "^" in code:
        assert finding["sites"][0]["ptx_line"] == ptx.line_of(wrong.ptx, "/* here */")
    tcsim.run(right)


def test_lanes_that_spin_on_each_other_all_make_progress(tcsim):
    code = """spin: ld.acquire.cta.shared.u32 %r0, [%s]; add.u32 %r0, %r0, %t;
        setp.ne.u32 %p0, %r0, 31; @%p0 bra spin;
        st.global.u32 [%out], %t; atom.release.cta.shared.add.u32 %r1, [%s], 1;"""
    launch = launch_of(f"@%first st.shared.u32 [%s], 0; bar.sync 0; {code}", 32)
    launch.buffers["out"][0] = 99
    launch.expect = {"out": np.zeros(128, np.uint32)}
    assert "as expected" in tcsim.run(launch)


def talk(limit):
    code = compilers.nvcc("tests/kernels/library.cu", "sm_80", "-lineinfo")
    return Launch(code, args=integers(limit), block=(2, 1, 1), more={"kernel": "talk"})


def test_printf_is_printed(tcsim):
    lines = tcsim.run(talk(2)).splitlines()
    assert lines[:2] == [
        "0  0.00 text 0x10000000000 a 1.000000e-03%",
        "-1  0.25 text 0x10000000000 b 1.000000e-03%",
    ]


def test_a_failed_assert_names_its_source_line(tcsim):
    finding = tcsim.finding(talk(1))
    assert finding["rule"] == "trap/assertion"
    assert "threadIdx.x < limit" in finding["message"]
    assert "library.cu:" in finding["sites"][0]["source"]
