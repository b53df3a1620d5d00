"""Rubin and PTX 9.2 to 9.5, against NumPy, ml_dtypes and exact arithmetic."""

import operator
from fractions import Fraction
from functools import reduce

import ml_dtypes
import numpy as np
import pytest

from tests.kernels.blackwell import powers_of_two, small
from tests.sim.isa.rule import DRAIN, TELLS
from tests.sim.isa.test_blackwell import core_matrices, descriptor, expect_tmem, form, on_tmem
from tests.sim.isa.test_forms import bits, words_of
from tests.support import compilers, ptx
from tests.support.launch import Launch, pointers

TYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e3m2": ml_dtypes.float6_e3m2fn,
    "e2m3": ml_dtypes.float6_e2m3fn,
    "e2m1": ml_dtypes.float4_e2m1fn,
    "ue8m0": ml_dtypes.float8_e8m0fnu,
}
# The finite values, by code.
UE5M3 = np.array([(8 * (c > 7) + c % 8) * 2.0 ** (max(c // 8, 1) - 18) for c in range(255)])
RUBIN = {"target": "sm_107a", "version": "9.5"}


def random_words(*shape):
    return np.random.default_rng(1).integers(0, 2**32, shape, np.uint32)


def run(tcsim, code, rows, target="sm_107a"):
    """words_of, for code that ptxas accepts too. %b0 and %b1 have 8 bits."""
    code = f".reg .b8 %b<2>; {code}"
    compilers.assemble(ptx.kernel(code, target=target, version="9.5"), tcsim.folder)
    return words_of(tcsim, code, rows, target=target, version="9.5")


def codes_of(values, name):
    return np.asarray(values).astype(TYPES[name]).view(np.uint8)


def packed(codes, width):
    """Each row's codes as a little-endian stream of bits."""
    stream = np.unpackbits(np.uint8(codes)[..., None], -1, width, "little")
    return np.packbits(stream.reshape(len(codes), -1), -1, "little")


def image_of(a, b):
    image = np.zeros(16384, np.uint8)
    for start, rows in ((0, a), (8192, b)):
        image[start : start + rows.nbytes] = core_matrices(np.ascontiguousarray(rows))
    return image


def check_product(tcsim, opcode, operands, a, b, tmem, d):
    """`a` and `b` are rows of bytes, and `tmem` is [128, 64, 4] bytes."""
    at = [descriptor(0, 8 * a[0].nbytes), descriptor(8192, 8 * b[0].nbytes)]
    code = f"@%p1 tcgen05.mma{opcode} [%r70], {operands.format(*at)}, 0;"
    expected = tmem.reshape(128, 256).view(d.dtype)
    launch = on_tmem(code, image_of(a, b), expected.copy(), "sm_107a")
    launch.ptx = launch.ptx.replace(".version 8.8", ".version 9.4")
    compilers.assemble(launch.ptx, tcsim.folder)
    expected[:, : d.shape[1]] = d + 0
    expect_tmem(tcsim, launch, expected)
    return launch


def empty_tmem():
    return np.zeros((128, 64, 4), np.uint8)


def put_scales(tmem, column, codes, by_lane=False):
    for (line, k), code in np.ndenumerate(codes):
        if by_lane:
            tmem[line, column + k // 4, k % 4] = code
        else:
            tmem[line % 32 :: 32, column + line // 32 + k // 4 * 4, k % 4] = code


def test_fp8_with_a_k_of_64(tcsim):
    a, b = small(1, 128, 64), small(2, 16, 64)
    operands = f"{{}}, {{}}, {form(128, 16, 1 << 29 | 1 << 10)}"
    rows = codes_of(a, "e4m3"), codes_of(b, "e5m2")
    check_product(
        tcsim, ".cta_group::1.kind::f8f6f4", operands, *rows, empty_tmem(), np.float32(a @ b.T)
    )


@pytest.mark.parametrize("by_lane", [False, True])
@pytest.mark.parametrize(
    ("kind", "k", "block", "types", "scale", "fields"),
    [
        ("mxf8f6f4", 64, 32, ("e3m2", "e2m1"), "ue8m0", 1 << 31 | 1 << 23 | 4 << 7 | 5 << 10),
        ("mxf4", 128, 32, ("e2m1", "e2m1"), "ue8m0", 8 | 1 << 23 | 9 << 7),
        ("mxf4nvf4", 128, 16, ("e2m1", "e2m1"), "ue5m3", 8 | 2 << 23 | 9 << 7),
    ],
)
def test_a_long_block_scaled_product(tcsim, kind, k, block, types, scale, fields, by_lane):
    """Elements of 6 and 4 bits have no padding."""
    values, tmem, rows, wide = (small(1, 128, k), small(2, 16, k)), empty_tmem(), [], []
    for i, (x, name) in enumerate(zip(values, types, strict=True)):
        factors = powers_of_two(3 + i, len(x), k // block) * (1.25 if scale == "ue5m3" else 1)
        codes = np.searchsorted(UE5M3, factors) if scale == "ue5m3" else codes_of(factors, scale)
        put_scales(tmem, 32 + 16 * i, codes, by_lane and i == 0)
        rows.append(packed(codes_of(x, name), ml_dtypes.finfo(TYPES[name]).bits))
        wide.append(x * np.repeat(factors, block, 1))
    fields |= 8 << 24 | 2 << 17 | by_lane << 26
    opcode = f".cta_group::1.kind::{kind}.block_scale.block{block}"
    operands = f"{{}}, {{}}, {fields}, [%r70+32], [%r70+48]"
    check_product(tcsim, opcode, operands, *rows, tmem, np.float32(wide[0] @ wide[1].T))


def test_sparse_fp4_keeps_two_single_elements_of_four(tcsim):
    stored, b, tmem = small(1, 128, 64), small(2, 16, 128), empty_tmem()
    places = np.sort(np.random.default_rng(3).random((128, 32, 4)).argsort()[..., :2])
    a = np.zeros((128, 32, 4))
    np.put_along_axis(a, places, stored.reshape(128, 32, 2), -1)
    tmem[:, 56:60] = packed(places.reshape(128, -1), 2).reshape(128, 4, 4)
    tmem[:, 32:52] = 127
    fields = 8 << 24 | 1 << 23 | 2 << 17 | 1 << 12 | 9 << 7 | 4
    operands = f"{{}}, {{}}, [%r70+56], {fields}, [%r70+32], [%r70+48]"
    rows = [packed(codes_of(x, "e2m1"), 4) for x in (stored, b)]
    opcode = ".sp.cta_group::1.kind::mxf4.block_scale.block32"
    check_product(tcsim, opcode, operands, *rows, tmem, np.float32(a.reshape(128, -1) @ b.T))


def test_ti16_is_a_sign_and_a_magnitude(tcsim):
    random = np.random.default_rng(1)
    a, b = random.integers(-2047, 2048, (128, 16)), random.integers(-2047, 2048, (16, 16))
    rows = [np.uint16(abs(x) | (x < 0) << 15) for x in (a, b)]
    operands = f"{{}}, {{}}, {form(128, 16, 27 << 7) + 16}"
    check_product(
        tcsim, ".cta_group::1.kind::ti16", operands, *rows, empty_tmem(), np.int32(a @ b.T)
    )


@pytest.mark.parametrize("segment", [0, 1])
def test_b_is_looked_up_in_tables(tcsim, segment):
    a, tables, tmem = small(1, 128, 64), small(2, 2, 8), empty_tmem()
    indices = np.random.default_rng(3).integers(0, 8, (16, 128))
    for i, table in enumerate(tables):
        tmem[i::32, 32:34] = codes_of(table, "e4m3").reshape(2, 4)
    b = np.take_along_axis(np.repeat(tables, 8, 0), indices, 1)[:, 64 * segment :][:, :64]
    operands = f"{{}}, {{}}+{segment << 53}, [%r70+32], {form(128, 16, 1 << 29)}"
    rows = codes_of(a, "e4m3"), packed(indices, 3)
    opcode = ".cta_group::1.kind::f8f6f4.decompress::lut::b"
    launch = check_product(tcsim, opcode, operands, *rows, tmem, np.float32(a @ b.T))
    assert "m128n16k64" in tcsim("explain", launch.save(tcsim.folder / "explained"))


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("f8f6f4.decompress::lut::b.m128n16k64.f32.e4m3.e4m3", form(128, 16, 1 << 29)),
        ("ti16.m128n16k16.s32.s1z4m11.s1z4m11", form(128, 16, 27 << 7) + 16),
        ("mxf4nvf4.block_scale.block16.m128n16k128.f32.e2m1.e2m1.ue5m3", 0x0904_0488),
    ],
)
def test_the_tools_take_the_new_forms(tcsim, name, fields):
    name, chip = f"tcgen05.mma.cta_group::1.kind::{name}", "--arch=sm_107a"
    assert f"{fields:#010x}" in tcsim("desc", chip, "--instruction", name)
    assert "B[0,9]" in tcsim("layout", name, chip, "--sources", "1,9")
    arrays = {"a": small(1, 20, 256), "b": small(2, 256, 24)}
    expected = arrays["a"] @ arrays["b"]
    if "ue5m3" in name:
        arrays |= {"sfa": np.full((20, 16), 1.25 * 2**12), "sfb": np.full((16, 24), 0.5)}
        expected *= 1.25 * 2**11
    for operand, values in arrays.items():
        np.save(tcsim.folder / operand, values.astype(np.int32 if "ti16" in name else np.float32))
    tcsim("gemm", name, chip, *(f"--{each}={each}.npy" for each in arrays), "--out=d.npy")
    assert (np.load(tcsim.folder / "d.npy") == expected).all()


def test_a_load_from_tmem_keeps_the_two_greatest_magnitudes_of_four(tcsim):
    tmem = np.random.default_rng(1).normal(size=(128, 64)).astype(np.float32)
    code = """tcgen05.ld.red.spcompress.sync.aligned.32x32b.x4.max.sp::2:4.abs.f32.b2
        {%r2}, {%r0, %r1}, %r3, [%r71]; tcgen05.wait::ld.sync.aligned;
        tcgen05.st.sync.aligned.32x32b.x4.b32 [%r71+8], {%r0, %r1, %r2, %r3};
        tcgen05.wait::st.sync.aligned;"""
    launch = on_tmem(code, np.zeros(16384, np.uint8), tmem.copy(), "sm_107a")
    kept = np.sort(abs(tmem[:, :4]).argsort()[:, 2:])
    tmem[:, 8:10] = np.take_along_axis(tmem, kept, 1)
    tmem[:, 10] = np.uint32(kept @ [1, 4]).view(np.float32)
    tmem[:, 11] = abs(tmem[:, :4]).max(1)
    expect_tmem(tcsim, launch, tmem)


def test_compressing_and_decompressing_zeroes_the_two_least_of_four(tcsim):
    dense = np.random.default_rng(1).random((64, 2, 256)).argsort()[..., :4].astype(np.uint8)
    code = """mov.b32 %r5, 0; spcompress.b8.b2.sp::2:4.x1 {%r2}, {%r3}, {%r0, %r1}, %r5;
        spdecompress.b8.b2.sp::2:4.x2 {%r4, %r8}, {%r2}, {%r3};"""
    got = run(tcsim, code, dense.view(np.uint32)[..., 0]).view(np.uint8).reshape(64, 4)
    assert (got == np.where(dense[:, 1] >= np.sort(dense[:, 1])[:, 2:3], dense[:, 1], 0)).all()


def test_ldmatrix_extends_the_sign_of_4_bit_integers(tcsim):
    rows = random_words(32, 1)
    code = """mad.lo.u32 %r1, %t, 4, %s; st.shared.b32 [%r1], %r0; bar.warp.sync -1;
        mad.lo.u32 %r1, %t, 16, %s; ldmatrix.sync.aligned.m8n16.x1.shared.s8.s4 {%r8}, [%r1];"""
    code = ".shared .align 16 .b8 tile[128]; mov.u32 %s, tile;" + code
    lines = rows.view(np.int8).reshape(8, 16)[:, :8]
    expected = np.stack([lines << 4 >> 4, lines >> 4], -1)
    assert (run(tcsim, code, rows, "sm_90a").view(np.int8) == expected.ravel()).all()


INTEGERS = {
    "add": operator.add,
    "sub": operator.sub,
    "min": np.minimum,
    "max": np.maximum,
    "neg": lambda a, _: -a,
    "set.lt": lambda a, b: -1 * (a < b),
    "set.ge": lambda a, b: -1 * (a >= b),
}


@pytest.mark.parametrize(
    "opcode",
    [
        "add.u8x4",
        "add.sat.s8x4",
        "sub.s8x4",
        "sub.sat.u8x4",
        "add.sat.s16x2",
        "add.sat.u32",
        "min.u8x4",
        "max.s8x4",
        "min.relu.s8x4",
        "neg.s8x4",
        "set.lt.s8x4",
        "set.ge.u16x2",
    ],
)
def test_packed_integers(tcsim, opcode):
    name, _, kind = opcode.rpartition(".")
    dtype = np.dtype(f"{'u' * (kind[0] == 'u')}int{kind[1:].split('x')[0]}")
    rows = random_words(256, 2)
    a, b = (np.int64(column.copy().view(dtype)) for column in rows.T)
    expected = INTEGERS[name.removesuffix(".sat").removesuffix(".relu")](a, b)
    if name.endswith(("sat", "relu")):
        expected = expected.clip(0 if "relu" in name else np.iinfo(dtype).min, np.iinfo(dtype).max)
    got = run(tcsim, f"{opcode} %r8, %r0{'' if name == 'neg' else ', %r1'};", rows)
    assert (got.view(dtype) == expected.astype(dtype)).all()


@pytest.mark.parametrize(("half", "shift"), [("lo", 0), ("hi", 64)])
def test_carryless_products(tcsim, half, shift):
    rows = random_words(32, 6)
    code = f"""mov.b64 %rd1, {{%r0, %r1}}; mov.b64 %rd2, {{%r2, %r3}}; mov.b64 %rd3, {{%r4, %r5}};
        clmad.{half}.u64 %rd1, %rd1, %rd2, %rd3; mov.b64 {{%r0, %r1}}, %rd1; add.u32 %r8, %r0, %r1;"""
    for got, row in zip(run(tcsim, code, rows, "sm_80"), rows.view(np.uint64), strict=True):
        a, b, c = map(int, row)
        total = reduce(operator.xor, (a << i for i in range(64) if b >> i & 1)) >> shift ^ c
        assert got == (total + (total >> 32)) % 2**32


def toward_zero(values, name):
    """Rounds finite f64 values to a format, and saturates."""
    width = ml_dtypes.finfo(TYPES[name]).bits
    table = np.arange(2 ** (width - 1), dtype=f"u{-(-width // 8)}").view(TYPES[name])
    table = table.astype(np.float32)
    table = table[np.isfinite(table)]
    return np.copysign(table[np.searchsorted(table, abs(values), "right") - 1], values)


def spread(*shape, binades=12):
    random = np.random.default_rng(2)
    return np.float32(random.normal(size=shape) * 2.0 ** random.integers(-binades, binades, shape))


@pytest.mark.parametrize("name", ["f16", "bf16"])
def test_products_of_pairs_of_f32_round_toward_zero(tcsim, name):
    x = spread(256, 4)
    ftz = ".ftz" if name == "f16" else ""
    code = f"""mov.b64 %rd1, {{%r0, %r1}}; mov.b64 %rd2, {{%r2, %r3}};
        mul.rz{ftz}.{name}x2.f32x2.f32x2 %r8, %rd1, %rd2;"""
    expected = toward_zero(np.float64(x[:, :2]) * x[:, 2:], name)
    expected *= abs(expected) >= ml_dtypes.finfo(TYPES[name]).tiny
    assert (run(tcsim, code, bits(x)) == expected.astype(TYPES[name]).view(np.uint32)[:, 0]).all()


def test_a_pair_of_halves_is_added_to_a_pair_of_f32(tcsim):
    halves, x = spread(256, 2).astype(np.float16), spread(256, 4)[:, 2:]
    code = """mov.b64 %rd1, {%r1, %r2}; sub.rn.f32x2.f16x2.f32x2 %rd1, %r0, %rd1;
        mov.b64 {%r1, %r2}, %rd1; mad.lo.u32 %r8, %r1, 3, %r2;"""
    got = run(tcsim, code, np.hstack([halves.view(np.uint32), bits(x)]))
    assert (got == bits(halves - x) @ np.uint32([3, 1])).all()


def test_a_mixed_product_rounds_its_second_factor_first(tcsim):
    a, b = spread(256, 2).astype(TYPES["bf16"]), spread(256, 4)[:, 2:].astype(np.float16)
    rows = np.hstack([a.view(np.uint32), b.view(np.uint32)])
    got = run(tcsim, "mul.bf16x2.bf16x2.f16x2 %r8, %r0, %r1;", rows)
    assert (got == (a * b.astype(a.dtype)).view(np.uint32)[:, 0]).all()


@pytest.mark.parametrize("name", ["e4m3", "e5m2"])
def test_a_fused_product_of_four_narrow_floats(tcsim, name):
    rows = random_words(512, 3) & np.uint32([0x0F0F0F0F, 0xB7B7B7B7, 0xBBBBBBBB])
    a, b, c = (
        column.copy().view(TYPES[kind]).astype(np.float32)
        for column, kind in zip(rows.T, ("e2m1", "e4m3", name), strict=True)
    )
    code = f"fma.rn.satfinite.{name}x4.e2m1p4x4.e4m3x4 %r8, %r0, %r1, %r2;"
    assert (run(tcsim, code, rows, "sm_100a").view(np.uint8) == codes_of(a * b + c, name)).all()


@pytest.mark.parametrize("name", ["e4m3", "e5m2", "e2m3", "e3m2", "e2m1"])
def test_a_scaled_conversion_toward_zero_with_no_negative_zero(tcsim, name):
    x, scales = spread(256, 2), 120 + random_words(256, 1) % 16
    to, width = ("%b1", 4) if name == "e2m1" else ("%h0", 8)
    code = f"""cvt.u8.u32 %b0, %r2;
        cvt.rz.satfinite.pzo.scaled::n1::ue8m0.{name}x2.f32 {to}, %r1, %r0, %b0;
        cvt.u32.u{2 * width} %r8, {to};"""
    expected = codes_of(toward_zero(x / 2.0 ** (scales - 127.0), name) + 0.0, name)
    assert (run(tcsim, code, np.hstack([bits(x), scales])) == expected @ [1, 2**width]).all()


@pytest.mark.parametrize(
    ("rounding", "choose"),
    [("rz", lambda x, low: low), ("rp", lambda x, low: low + (UE5M3[low] < x)), ("rn", None)],
)
def test_conversions_to_ue5m3(tcsim, rounding, choose):
    x = np.concatenate([spread(512, binades=20), (UE5M3[1:] + UE5M3[:-1]) / 2])
    code = f"cvt.{rounding}.satfinite.ue5m3x2.f32 %h0, %r0, %r0; cvt.u32.u16 %r8, %h0;"
    if choose:
        expected = choose(abs(x), np.searchsorted(UE5M3, abs(x), "right") - 1).clip(0, 254)
    else:
        expected = [min(range(255), key=lambda c, v=v: (abs(UE5M3[c] - v), c % 2)) for v in abs(x)]
    assert (run(tcsim, code, bits(x)[:, None]) == 0x101 * np.array(expected)).all()


def test_conversions_from_ue5m3(tcsim):
    code = "cvt.u16.u32 %h0, %r0; cvt.rn.bf16x2.ue5m3x2 %r8, %h0;"
    got = run(tcsim, code, np.arange(256)[:, None] << 8).view(np.float32)
    assert np.array_equal(got, [*UE5M3, np.nan], equal_nan=True)


def test_s2f6_toward_zero(tcsim):
    x = spread(64, 1, binades=3)
    code = "cvt.rz.satfinite.s2f6x2.f32 %h0, %r0, %r0; cvt.s32.s8 %r8, %h0;"
    expected = [max(-128, min(127, int(Fraction(float(v)) * 64))) for v in x[:, 0]]
    assert list(run(tcsim, code, bits(x)).view(np.int32)) == expected


def test_a_sine_of_turns(tcsim):
    x = np.float32(np.linspace(-2, 2, 200))
    got = run(tcsim, "sin.approx.ftz.2pi.f32 %r8, %r0;", bits(x)[:, None], "sm_90a")
    assert abs(got.view(np.float32) - np.sin(2 * np.pi * np.float64(x))).max() < 2**-19


def test_an_atomic_sum_may_keep_subnormals(tcsim):
    code = "red.global.add.noftz.f32 [%out], 0f00000001;"
    kernel = ptx.kernel(code, "out", target="sm_90a", version="9.4")
    launch = Launch(kernel, {"out": np.uint32([0])}, expect={"out": np.uint32([32])})
    assert "as expected" in tcsim.run(launch)


@pytest.mark.parametrize(("word", "reported"), [(4, 1), (5, 0)])
def test_a_copy_reports_a_sentinel_at_the_start_of_16_bytes(tcsim, word, reported):
    report = "mbarrier::report::validity::per_16bytes::80000000"
    code = f"""mbarrier.init.layout::v1.shared.b64 [%s+64], 1; fence.proxy.async;
        mbarrier.arrive.expect_tx.shared.b64 _, [%s+64], 32;
        cp.async.bulk.shared::cta.global.{TELLS}.{report} [%s], [%a], 32, [%s+64];
        again: mbarrier.try_wait.parity.phase_type::primary.shared.b64 %p0|%p1, [%s+64], 0;
        @!%p0 bra again; selp.b32 %r0, 1, 0, %p1; st.global.b32 [%out], %r0;"""
    buffers = {"a": np.uint32(np.arange(8) == word) << 31, "out": np.uint32([7])}
    launch = Launch(ptx.kernel(code, *buffers, **RUBIN), buffers, block=(1, 1, 1))
    launch.expect, launch.more = {"out": np.uint32([reported])}, {"shared_bytes": 72}
    compilers.assemble(launch.ptx, tcsim.folder)
    assert "as expected" in tcsim.run(launch)


def test_a_tensor_copy_overrides_the_address_and_the_shape(tcsim):
    """The map describes another buffer. The overrides give 3 rows of 4 elements, 32 bytes apart."""
    how = "override::global_address.override::global_dim_stride"
    code = f""".reg .b8 %b<2>; cvt.u8.u32 %b0, 3; cvt.u8.u32 %b1, 2; mov.b32 %r0, 2; mov.b16 %h0, 0;
        mbarrier.init.shared.b64 [%s+128], 1; fence.proxy.async;
        mbarrier.arrive.expect_tx.shared.b64 _, [%s+128], 128;
        cp.async.bulk.tensor.2d.shared::cta.global.{TELLS}.{how}
          [%s], [%map, %a, {{%b0, %b1}}, {{%r0}}, %h0, {{0, 0}}], [%s+128]; {ptx.wait("%s+128", 0)}
        cp.async.bulk.global.shared::cta.bulk_group [%out], [%s], 128; {DRAIN}"""
    a, expected = random_words(4, 8), np.zeros((4, 8), np.uint32)
    expected[:3, :4] = a[:3, :4]
    shape = {"buffer": "out", "dtype": "uint32", "dims": [8, 2], "strides": [64], "box": [8, 4]}
    launch = Launch(
        ptx.kernel(code, "a", "out", "map", **RUBIN),
        {"a": a, "out": expected * 0},
        [*pointers("a", "out"), {"tensormap": shape}],
        block=(1, 1, 1),
        expect={"out": expected},
        more={"shared_bytes": 136},
    )
    compilers.assemble(launch.ptx, tcsim.folder)
    assert "as expected" in tcsim.run(launch)


def test_the_answer_to_a_cancellation_can_be_read_as_words(tcsim):
    """The first CTA cancels the other three, and stores each answer."""
    code = """mbarrier.init.shared.b64 [%s+64], 1; fence.proxy.async;"""
    for i in range(4):
        code += f"""mbarrier.arrive.expect_tx.shared.b64 _, [%s+64], 16;
            clusterlaunchcontrol.try_cancel.async.shared::cta.{TELLS}.b128 [%s+{16 * i}], [%s+64];
            {ptx.wait("%s+64", i % 2)}"""
    code += ptx.copy_words("%out", 64, to_shared=False)
    expected = np.uint32([[0, 1, 1, 0], [0, 1 << 16, 1, 0], [0, 0x10001, 1, 0], [0, 0, 0, 0]])
    launch = Launch(ptx.kernel(code, "out", **RUBIN), {"out": expected * 0}, None, (1, 2, 2))
    launch.block, launch.expect, launch.more = (1, 1, 1), {"out": expected}, {"shared_bytes": 72}
    assert "as expected" in tcsim.run(launch, "--threads", 1)


@pytest.mark.parametrize(
    "code", ["multimem.st.relaxed.gpu.global.b32 [%rd0], %r0;", "fabric.submit;"]
)
def test_what_needs_several_gpus_is_refused_by_name(tcsim, code):
    assert "several GPUs" in tcsim.run(Launch(ptx.kernel(code, **RUBIN)), status=3)


def with_cta_memory(code):
    """Each of 3 CTAs runs `code` with its slice in %rd0, and stores %r0 and the slice's size."""
    code = f"""mov.u64 %rd0, %perctamemoryoffset; mov.u32 %r1, %perctamemorysize;
        mov.u32 %r2, %ctaid.x; {code}
        mad.wide.u32 %rd1, %r2, 8, %out; st.global.v2.b32 [%rd1], {{%r0, %r1}};"""
    kernel = ptx.kernel(code, "out", directives=".minperctamemory 1500", **RUBIN)
    return Launch(kernel, {"out": np.zeros((3, 2), np.uint32)}, None, (3, 1, 1), (1, 1, 1))


def test_each_cta_has_global_memory_of_its_own(tcsim):
    launch = with_cta_memory("st.global.b32 [%rd0+2044], %r2; ld.global.b32 %r0, [%rd0+2044];")
    launch.expect = {"out": np.uint32([[0, 2048], [1, 2048], [2, 2048]])}
    compilers.assemble(launch.ptx, tcsim.folder)
    assert "as expected" in tcsim.run(launch)


def test_per_cta_memory_starts_unwritten(tcsim):
    assert "never written" in tcsim.run(with_cta_memory("ld.global.b32 %r0, [%rd0];"), status=1)


@pytest.mark.parametrize(("word", "status"), [(0, 1), (1, 0), (5, 0), (6, 1)])
def test_the_bytes_that_a_copy_ignores_are_undefined(tcsim, word, status):
    code = f"""mbarrier.init.shared.b64 [%s+64], 1; fence.proxy.async;
        mbarrier.arrive.expect_tx.shared.b64 _, [%s+64], 32;
        cp.async.bulk.shared::cta.global.{TELLS}.ignore_oob [%s], [%a], 32, 4, 8, [%s+64];
        {ptx.wait("%s+64", 0)} ld.shared.b32 %r0, [%s+{4 * word}]; st.global.b32 [%out], %r0;"""
    buffers = {"a": np.zeros(8, np.uint32), "out": np.uint32([7])}
    launch = Launch(ptx.kernel(code, *buffers, **RUBIN), buffers, block=(1, 1, 1))
    launch.more = {"shared_bytes": 72}
    assert (".ignore_oob leaves undefined" in tcsim.run(launch, status=status)) == bool(status)


def test_hints_change_nothing(tcsim):
    code = """trace.mark 7; prefetch.global.L1::32B.valid_addr [%out];
        ld.global.proxy::readonly.u32 %r0, [%out]; st.global.u32 [%out+4], %r0;"""
    kernel = ptx.kernel(code, "out", **RUBIN)
    buffers, expected = {"out": np.uint32([5, 0])}, {"out": np.uint32([5, 5])}
    assert "as expected" in tcsim.run(Launch(kernel, buffers, block=(1, 1, 1), expect=expected))
