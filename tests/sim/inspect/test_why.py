"""why and bank counts, on whole kernels."""

import json
import re

import numpy as np
import pytest

from tests.kernels import blackwell
from tests.support import ptx
from tests.support.launch import ROOT, Launch

TRACES = ROOT / "traces/kernels"


def factors(tcsim, launch, element):
    mmas = json.loads(tcsim("why", launch, element, "--json"))["mmas"]
    return [[factor for mma in mmas for factor in mma[side]] for side in ("a", "b", "scales")]


@pytest.mark.parametrize("trace", ["pipelined", "specialised_fp16", "wmma_gemm", "quadpairs_2x2"])
def test_an_output_leads_to_its_row_and_its_column(tcsim, trace):
    a, b, _ = factors(tcsim, TRACES / trace, "d[19,21]")
    for name, row, found in (("a", 19, a), ("b", 21, b)):
        values = np.load(TRACES / trace / f"{name}.npy")[row]
        assert [factor["origin"] for factor in found] == [
            f"{name}[{row},{k}]" for k in range(len(values))
        ]
        np.testing.assert_array_equal(np.float16([float(f["value"]) for f in found]), values)


@pytest.mark.release
def test_an_output_of_a_pair_leads_through_both_ctas(tcsim):
    launch = blackwell.tensor_core_gemm("pair_nvfp4").save(tcsim.folder / "pair")
    a, b, scales = factors(tcsim, launch, "d[200,5]")
    assert all(
        factor["origin"].startswith("a[200,") and "of CTA 1" in factor["trail"] for factor in a
    )
    assert all(
        factor["origin"].startswith("b[5,") and "of CTA 0" in factor["trail"] for factor in b
    )
    assert all("tcgen05.cp" in scale["trail"] for scale in scales)
    assert len(scales) == 2 * len(a) // 16


@pytest.mark.parametrize(
    ("instruction", "byte"),
    [
        ("prmt.b32 %r2, %r0, %r1, 0x0005", 5),
        ("prmt.b32.b4e %r2, %r0, %r1, 2", 2),
        ("shf.r.wrap.b32 %r2, %r0, %r1, 24", 3),
        ("lop3.b32 %r2, %r0, %r1, 0xff00, 0xe4", 4),
    ],
)
def test_a_byte_leads_back_through_a_permutation(tcsim, instruction, byte):
    code = f"ld.global.v2.b32 {{%r0, %r1}}, [%a]; {instruction}; st.global.u8 [%d], %r2;"
    a = np.arange(10, 18, dtype="u1")
    launch = Launch(
        ptx.kernel(code, "a", "d"),
        {"a": a, "d": np.zeros(1, "u1")},
        [{"buffer": "a"}, {"buffer": "d"}],
        block=(1, 1, 1),
        expect={"d": a[byte : byte + 1]},
    )
    tcsim.run(launch)
    assert f"a[{byte}]" in tcsim("why", launch.save(tcsim.folder / "bytes"), "d[0]")


def tile_product(swizzle, start, descriptor):
    """TMA writes 64 x 64 of A at `start`, which a wgmma multiplies by an identity."""
    a = np.arange(64 * 64).reshape(64, 64).astype("f4") % 2039
    identity = np.zeros((4, 8, 8), "f2")
    identity[0] = np.eye(8)
    code = f"""
    {ptx.copy_words("%b", 512, to_shared=True)}
    @%first mbarrier.init.shared.b64 [%s+512], 1;
    fence.proxy.async; bar.sync 0;
    @%first mbarrier.arrive.expect_tx.shared.b64 _, [%s+512], 8192;
    @%first cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%s+{start}], [%map, {{0, 0}}], [%s+512];
    {ptx.wait("%s+512", 0)}
    wgmma.fence.sync.aligned;
    wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {{%r0, %r1, %r2, %r3}}, {descriptor:#x}, 0x80040, 0, 1, 1, 0, 0;
    wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
    shr.u32 %r4, %t, 5; and.b32 %r5, %t, 31; mul.lo.u32 %r5, %r5, 8; mad.lo.u32 %r4, %r4, 512, %r5;
    cvt.u64.u32 %rd0, %r4; add.u64 %rd0, %rd0, %d;
    st.global.v2.b32 [%rd0], {{%r0, %r1}}; st.global.v2.b32 [%rd0+256], {{%r2, %r3}};"""
    box = {"buffer": "a", "dtype": "float16", "dims": [64, 64], "strides": [128], "box": [64, 64]}
    return Launch(
        ptx.kernel(code, "map", "b", "d"),
        {"a": a.astype("f2"), "b": identity, "d": np.zeros((64, 8), "f4")},
        [{"tensormap": box | {"swizzle": swizzle}}, {"buffer": "b"}, {"buffer": "d"}],
        block=(128, 1, 1),
        expect={"d": a[:, :8]},
        more={"shared_bytes": 16384},
    )


def test_a_tile_written_unswizzled_and_read_swizzled(tcsim):
    launch = tile_product(0, 1024, 0x4000004000010080)
    (finding,) = tcsim.report("run", launch.save(tcsim.folder / "tile"), status=1)["findings"]
    lines = [ptx.line_of(launch.ptx, text) for text in ("mma_async", "bulk.tensor")]
    assert [site["ptx_line"] for site in finding["sites"]] == lines
    assert "write it with the 128-byte swizzle" in finding["help"]
    text = tcsim("why", "tile")
    assert text.startswith("d[1,0]")
    assert "A[1,0] reads A[1,8]" in text


def test_a_swizzled_tile_that_is_read_relative_to_its_start(tcsim):
    tcsim.run(tile_product(128, 1024, 0x4000004000010080))
    text = tcsim.run(tile_product(128, 1152, 0x4002004000010088), "--warnings=full", status=1)
    assert "512 of the 512 elements" in text
    fitting = int(re.search(r"the descriptor that fits is (\w+)", text)[1], 16)
    tcsim.run(tile_product(128, 1152, fitting))


def test_a_wrong_stride_gets_the_descriptor_that_fits(tcsim):
    text = tcsim.run(tile_product(128, 1024, 0x4000002000010080), "--warnings=full", status=1)
    assert "the descriptor that fits is 0x4000004000010080" in text


@pytest.mark.parametrize(
    ("stride", "worst"), [(4, "none"), (8, "2-way"), (128, "32-way"), (0, "none")]
)
def test_bank_conflicts_are_counted(tcsim, stride, worst):
    code = f"mad.lo.u32 %r0, %t, {stride}, %s; st.shared.u32 [%r0], 1;"
    text = tcsim.run(Launch(ptx.kernel(code), more={"shared_bytes": 4096}), "--banks")
    assert re.search(rf"st\.shared\.u32 .* {worst}", text)


@pytest.mark.parametrize("element", ["d[999,0]", "e[0,0]", "d", "d[1,2,3]", "d[-1,0]"])
def test_an_element_that_does_not_exist_is_refused(tcsim, element):
    assert "tcsim: " in tcsim("why", TRACES / "pipelined", element, status=2)
