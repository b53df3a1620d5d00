"""tcgen05 and the rest of Blackwell, on inputs whose results are exact."""

import ml_dtypes
import numpy as np
import pytest

from tests.kernels import blackwell
from tests.support import compilers, ptx
from tests.support.launch import Launch, pointers


@pytest.mark.parametrize("name", blackwell.LAUNCHES)
def test_kernels_are_exact_and_clean(tcsim, name):
    launch = blackwell.LAUNCHES[name]()
    assert "tcgen05.mma" in launch.ptx or "sm120" in name
    compilers.assemble(launch.ptx, tcsim.folder)
    for seed in (0, 1):
        assert "are as expected" in tcsim.run(launch, "--seed", seed)


@pytest.mark.slow
def test_each_cta_of_a_pair_uses_only_its_own_copy_of_the_scales(tcsim):
    """Each CTA is given its own half of B's scales, and ones for the other half."""
    launch = blackwell.cute_pair("-DHALF_OF_B_SCALES")
    right = launch.expect["d"]
    a, b = blackwell.small(1, 256, 128), blackwell.small(2, 256, 128)
    wrong = blackwell.scaled_product(a, blackwell.powers_of_two(3, 256, 4), b, np.ones((256, 4)))
    wrong[:128, :128], wrong[128:, 128:] = right[:128, :128], right[128:, 128:]
    assert (wrong != right).mean() > 0.4
    launch.expect["d"] = wrong
    assert "are as expected" in tcsim.run(launch)


def descriptor(start, stride=256, leading=128):
    return 1 << 46 | stride >> 4 << 32 | leading >> 4 << 16 | (1024 + start) >> 4


def core_matrices(rows):
    """K-major with no swizzle: 8 x 16-byte matrices, along K first."""
    data = rows.view(np.uint8)
    return data.reshape(-1, 8, data.shape[1] // 16, 16).transpose(0, 2, 1, 3).ravel()


def on_tmem(code, image, tmem, target="sm_100a", ctas=1):
    """Runs `code` between filling and dumping 64 columns of each CTA's TMEM, which is at %r70."""
    group = f"cta_group::{ctas}"
    fence = "tcgen05.fence::before_thread_sync; barrier.cluster.arrive; barrier.cluster.wait; tcgen05.fence::after_thread_sync;"
    words = ptx.registers(0, 64)
    body = f"""mad.wide.u32 %image, %cta, 16384, %image; {ptx.copy_words("%image", 16384, to_shared=True)}
        setp.lt.u32 %p0, %t, 32; @%p0 tcgen05.alloc.{group}.sync.aligned.shared::cta.b32 [%s+16392], 64;
        @%first mbarrier.init.shared.b64 [%s+16384], 1; fence.proxy.async; {fence}
        ld.shared.b32 %r70, [%s+16392]; and.b32 %r71, %t, 96; mad.lo.u32 %r71, %r71, 65536, %r70;
        mad.lo.u32 %r72, %cta, 128, %t; mad.wide.u32 %rd0, %r72, 256, %tmem; setp.eq.u32 %p1, %r72, 0;
        {" ".join(f"ld.global.b32 %r{i}, [%rd0+{4 * i}];" for i in range(64))}
        tcgen05.st.sync.aligned.32x32b.x64.b32 [%r71], {words}; tcgen05.wait::st.sync.aligned; {fence}
        {code}
        @%p1 tcgen05.commit.{group}.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [%s+16384], {2**ctas - 1};
        {ptx.wait("%s+16384", 0)} {fence}
        tcgen05.ld.sync.aligned.32x32b.x64.b32 {words}, [%r71]; tcgen05.wait::ld.sync.aligned;
        {" ".join(f"st.global.b32 [%rd0+{4 * i}], %r{i};" for i in range(64))}
        {fence} @%p0 tcgen05.dealloc.{group}.sync.aligned.b32 %r70, 64;"""
    return Launch(
        ptx.kernel(body, "image", "tmem", target=target),
        {"image": image, "tmem": tmem},
        grid=(ctas, 1, 1),
        block=(128, 1, 1),
        more={"shared_bytes": 16400, "cluster": [ctas, 1, 1]},
    )


def expect_tmem(tcsim, launch, expected):
    launch.expect = {"tmem": expected}
    assert "are as expected" in tcsim.run(launch)


def f16_image(a, b):
    image = np.zeros(16384, np.uint8)
    for start, rows in ((0, a), (8192, b)):
        image[start : start + 2 * rows.size] = core_matrices(np.float16(rows))
    return image


def form(m, n, more=0):
    return 1 << 4 | n >> 3 << 17 | m >> 4 << 24 | more


def mma(modifiers, m, n, rest, more=0, a=None, b=None):
    operands = f"[%r70], {a or descriptor(0)}, {b or descriptor(8192)}"
    metadata = "[%r70+60], " if ".sp" in modifiers else ""
    return (
        f"@%p1 tcgen05.mma{modifiers}.kind::f16 {operands}, {metadata}{form(m, n, more)}, {rest};"
    )


def test_a_pair_copy_keeps_each_ctas_bytes_in_that_cta(tcsim):
    image = np.random.default_rng(1).integers(0, 2**32, (2, 4096), np.uint32)
    expected = np.zeros((2, 128, 64), np.uint32)
    code = f"@%p1 tcgen05.cp.cta_group::2.32x128b.warpx4 [%r70+8], {descriptor(0, 128)};"
    launch = on_tmem(code, image, expected.copy(), ctas=2)
    expected[:, :, 8:12] = np.tile(image[:, :128].reshape(2, 32, 4), (1, 4, 1))
    expect_tmem(tcsim, launch, expected)


def test_a_pair_of_64_rows_each_has_half_of_n_in_each_half_of_the_lanes(tcsim):
    a, b = blackwell.small(1, 128, 16), blackwell.small(2, 32, 16)
    image = np.stack([f16_image(a[64 * r : 64 * r + 64], b[16 * r : 16 * r + 16]) for r in (0, 1)])
    expected = np.zeros((2, 128, 64), np.float32)
    launch = on_tmem(mma(".cta_group::2", 128, 32, 0), image, expected.copy(), ctas=2)
    expected[:, :, :16] = (a @ b.T).reshape(2, 64, 2, 16).transpose(0, 2, 1, 3).reshape(2, 128, 16)
    expect_tmem(tcsim, launch, expected)


def test_a_padded_4_bit_operand_may_be_mn_major(tcsim):
    """A chunk has 16 rows of A at one k, packed into its first 8 bytes."""
    a, b = blackwell.small(1, 128, 32), blackwell.small(2, 16, 32)
    nibbles = a.astype(ml_dtypes.float4_e2m1fn).view(np.uint8).T.reshape(4, 8, 8, 16)
    chunks = np.zeros((8, 4, 8, 16), np.uint8)  # By 16 rows, by 8 k, by k.
    chunks[..., :8] = (nibbles[..., ::2] | nibbles[..., 1::2] << 4).transpose(2, 0, 1, 3)
    image = np.zeros(16384, np.uint8)
    image[:4096] = chunks.ravel()
    image[8192:8704] = core_matrices(b.astype(ml_dtypes.float8_e4m3fn))
    code = (
        f"@%p1 tcgen05.mma.cta_group::1.kind::f8f6f4 [%r70], {descriptor(0, 512)},"
        f" {descriptor(8192)}, {form(128, 16, 5 << 7 | 1 << 15)}, 0;"
    )
    expected = np.zeros((128, 64), np.float32)
    launch = on_tmem(code, image, expected.copy())
    expected[:, :16] = a @ b.T
    expect_tmem(tcsim, launch, expected)


def test_lane_masks_negation_and_input_scaling(tcsim):
    a, b, c = blackwell.small(1, 128, 16), blackwell.small(2, 64, 16), blackwell.small(3, 128, 64)
    code = mma(".cta_group::1.collector::a::fill", 128, 64, "{2, 0, 0, 0x80000000}, 1, 2", 1 << 13)
    expected = c / 4 - a @ b.T + 0.0
    expected[[1, 127]] = c[[1, 127]]
    expect_tmem(tcsim, on_tmem(code, f16_image(a, b), np.float32(c)), np.float32(expected))


def test_weight_stationary_with_the_isas_fourth_mask(tcsim):
    a, b = blackwell.small(1, 32, 16), blackwell.small(2, 72, 16)
    mask = 2 << 56 | 3 << 48 | 2 << 40 | 1 << 39 | 0b0011 << 32 | 0x01020100
    patterns = ["1110000111000011", "1100001110000111", "0011100001110000", "0001110000111000"]
    expected = np.zeros((128, 64), np.float32)
    launch = on_tmem(
        mma(".ws.cta_group::1", 32, 64, f"0, {mask}", 1 << 30), f16_image(a, b), expected.copy()
    )
    product = a @ b[2:66].T * [bit == "0" for bit in "".join(patterns)] + 0.0
    expected[:, :16] = product.reshape(32, 4, 16).transpose(1, 0, 2).reshape(128, 16)
    expect_tmem(tcsim, launch, expected)


def test_sparse_a_from_tmem(tcsim):
    a, b = blackwell.small(1, 128, 16), blackwell.small(2, 8, 32)
    tmem = np.zeros((128, 64), np.uint32)
    tmem[:, 32:40] = np.float16(a).view(np.uint32)
    tmem[:, 61] = 0xDDDDDDDD  # Elements 1 and 3 of every four.
    code = mma(".sp.cta_group::1", 128, 8, 0, 0b101, "[%r70+32]", descriptor(8192, 512))
    launch = on_tmem(code, f16_image(a, b), tmem.copy())
    tmem[:, :8] = np.float32(a @ b[:, 1::2].T + 0.0).view(np.uint32)
    expect_tmem(tcsim, launch, tmem)


def test_decompression_and_shift(tcsim):
    nibbles = np.random.default_rng(1).integers(0, 16, (128, 16), np.uint8)
    image = np.full((1024, 16), 0xFF, np.uint8)
    image[:128, :8] = nibbles[:, ::2] | nibbles[:, 1::2] << 4
    code = f"""@%p1 tcgen05.cp.cta_group::1.128x128b.b8x16.b4x16_p64 [%r70], {descriptor(0, 128)};
        @%p1 tcgen05.shift.cta_group::1.down [%r70];"""
    expected = np.zeros((128, 256), np.uint8)
    launch = on_tmem(code, image, expected.copy())
    expected[:, :16] = nibbles[[lane + (lane % 32 != 31) for lane in range(128)]] << 2
    expect_tmem(tcsim, launch, expected)


def test_a_load_with_a_reduction(tcsim):
    tmem = np.float32(blackwell.small(1, 128, 64))
    code = f"""tcgen05.ld.red.sync.aligned.32x32b.x8.max.abs.f32 {ptx.registers(0, 8)}, %r8, [%r71];
        tcgen05.wait::ld.sync.aligned;
        tcgen05.st.sync.aligned.32x32b.x1.b32 [%r71+9], {{%r8}}; tcgen05.wait::st.sync.aligned;"""
    launch = on_tmem(code, np.zeros(16384, np.uint8), tmem.copy(), "sm_103a")
    tmem[:, 9] = np.abs(tmem[:, :8]).max(1)
    expect_tmem(tcsim, launch, tmem)


LOAD = "tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r0},"
ONE = ".cta_group::1"


@pytest.mark.parametrize(
    ("kind", "words", "code"),
    [
        ("protocol", "A type (bits 7-9) is 5", mma(ONE, 128, 8, 0, 5 << 7)),
        ("protocol", "m96n8k16", mma(ONE, 96, 8, 0)),
        ("protocol", "sparsity (bit 2)", mma(ONE, 128, 8, 0, 4)),
        ("protocol", "bits 46-48", mma(ONE, 128, 8, 0, a=0x4000804000010040)),
        ("protocol", "swizzle mode", mma(ONE, 128, 8, 0, b=descriptor(0) | 3 << 61)),
        ("protocol", "mixes cta_group::2", mma(".cta_group::2", 128, 16, 0)),
        ("protocol", "sparse metadata", mma(".sp.cta_group::1", 128, 8, 0, 4)),
        ("protocol", "can reach only", f"{LOAD} [%r70+0x200000];"),
        ("out-of-bounds", "columns 0-127", mma(ONE, 128, 128, 0)),
        ("out-of-bounds", "columns 64-64", f"{LOAD} [%r71+64];"),
        (
            "leak",
            "32 columns",
            "@%p0 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%s], 32;",
        ),
        (
            "deadlock",
            "room in TMEM",
            "@%p0 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%s], 512;",
        ),
        ("race", "a tcgen05.mma", f"{mma(ONE, 128, 8, 0)} bar.sync 0; {LOAD} [%r71];"),
    ],
    ids=lambda value: value[:16],
)
def test_faults(tcsim, kind, words, code):
    finding = tcsim.finding(on_tmem(code, np.ones(16384, np.uint8), np.zeros((128, 64), np.uint32)))
    assert finding["kind"] == kind
    assert words in str(finding)


def test_cancelled_clusters_are_done_by_others(tcsim):
    code = f"""mov.b32 %r0, %cta; mov.b32 %r1, 0; @%first mbarrier.init.shared.b64 [%s+16], 1; fence.proxy.async; .reg .b128 %answer;
        work: mad.wide.u32 %rd0, %r0, 8, %out; red.global.add.u32 [%rd0], 1; st.global.u32 [%rd0+4], %cta;
        mbarrier.arrive.expect_tx.shared.b64 _, [%s+16], 16;
        clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128 [%s], [%s+16];
        {ptx.wait("%s+16", "%r1")} xor.b32 %r1, %r1, 1; ld.shared.b128 %answer, [%s]; fence.proxy.async;
        clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 %p0, %answer;
        @%p0 clusterlaunchcontrol.query_cancel.get_first_ctaid::x.b32.b128 %r0, %answer; @%p0 bra work;"""
    kernel = ptx.kernel(code, "out", target="sm_100a")
    launch = Launch(
        kernel,
        {"out": np.zeros((500, 2), np.uint32)},
        None,
        (500, 1, 1),
        (1, 1, 1),
        more={"shared_bytes": 32},
    )
    tcsim.run(launch, "--out", "out")
    times, by = np.load(tcsim.folder / "out/out.npy").T
    assert (times == 1).all()
    assert (by != np.arange(500)).any()


def test_gather4_and_scatter4_of_a_tensor(tcsim):
    tensor = np.arange(80, dtype=np.uint32).reshape(10, 8)
    code = f"""mbarrier.init.shared.b64 [%s+128], 1; fence.proxy.async; mbarrier.arrive.expect_tx.shared.b64 _, [%s+128], 64;
        cp.async.bulk.tensor.2d.shared::cta.global.tile::gather4.mbarrier::complete_tx::bytes [%s], [%map, {{4, 7, 2, 7, 12}}], [%s+128];
        {ptx.wait("%s+128", 0)}
        cp.async.bulk.tensor.2d.global.shared::cta.tile::scatter4.bulk_group [%map, {{0, 9, 0, 3, 5}}], [%s];
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"""
    description = {
        "buffer": "t",
        "dtype": "uint32",
        "dims": [8, 10],
        "strides": [32],
        "box": [4, 1],
    }
    expected = tensor.copy()
    expected[[9, 0, 3, 5], :4] = [tensor[7, 4:], tensor[2, 4:], tensor[7, 4:], [0] * 4]
    kernel = ptx.kernel(code, "map", target="sm_100a")
    launch = Launch(
        kernel,
        {"t": tensor},
        [{"tensormap": description}],
        block=(1, 1, 1),
        expect={"t": expected},
        more={"shared_bytes": 136},
    )
    assert "are as expected" in tcsim.run(launch)


@pytest.mark.parametrize("bits", [4, 6])
def test_a_padded_tensor_map_and_ldmatrix_unpack_narrow_elements(tcsim, bits):
    values = np.random.default_rng(1).integers(0, 2**bits, 128, np.uint8)
    stream = np.unpackbits(values[:, None], 1, bitorder="little")[:, :bits]
    source = "b4x16_p64" if bits == 4 else "b6x16_p32"
    code = f"""@%first mbarrier.init.shared.b64 [%s+128], 1; fence.proxy.async; bar.sync 0;
        @%first mbarrier.arrive.expect_tx.shared.b64 _, [%s+128], {16 * bits};
        @%first cp.async.bulk.tensor.1d.shared::cta.global.mbarrier::complete_tx::bytes [%s], [%map, {{0}}], [%s+128];
        {ptx.wait("%s+128", 0)} mad.lo.u32 %r0, %t, 16, %s;
        ldmatrix.sync.aligned.m8n16.x1.shared.b8x16.{source} {{%r1}}, [%r0];
        mad.wide.u32 %rd0, %t, 4, %out; st.global.b32 [%rd0], %r1;"""
    description = {"buffer": "t", "dtype": f"16u{bits}_align16b", "dims": [128], "box": [128]}
    launch = Launch(
        ptx.kernel(code, "map", "out", target="sm_100a"),
        {"t": np.packbits(stream, bitorder="little"), "out": np.zeros(128, np.uint8)},
        [{"tensormap": description}, *pointers("out")],
        expect={"out": values},
        more={"shared_bytes": 136},
    )
    assert "are as expected" in tcsim.run(launch)
