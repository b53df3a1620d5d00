"""The rarer forms of the ISA, against values worked out from its text."""

import re
import subprocess
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest

from tests.kernels import blackwell
from tests.sim.isa.rule import DRAIN, TELLS
from tests.sim.isa.test_blackwell import descriptor, expect_tmem, on_tmem
from tests.support import compilers, ptx
from tests.support.launch import Launch, pointers

BAR = "%s+16384"


def words_of(tcsim, code, rows, **kernel):
    """Each thread has a row of `rows` in %r0 to %r7, and its result in %r8."""
    rows = np.asarray(rows, np.uint32)
    loads = " ".join(f"ld.global.b32 %r{i}, [%rd0+{4 * i}];" for i in range(rows.shape[1]))
    body = f"""mad.wide.u32 %rd0, %t, {rows[0].nbytes}, %rows; {loads} {code}
        mad.wide.u32 %rd0, %t, 4, %out; st.global.b32 [%rd0], %r8;"""
    buffers = {"rows": rows, "out": np.zeros(len(rows), np.uint32)}
    launch = Launch(ptx.kernel(body, *buffers, **kernel), buffers, block=(len(rows), 1, 1))
    tcsim.run(launch, "--out", "out")
    return np.load(tcsim.folder / "out/out.npy")


def bits(values):
    return np.float32(values).view(np.uint32)


CONSTANTS = {
    "(.s64)1": 1,
    "(.u64)-1 >> 63": 1,
    "-1 >> 63": -1,
    "(.s64)0xffffffffffffffff >> 63": -1,
    "-1 < 1": 1,
    "-1 < 1U": 0,
    "~0 > 0": 1,
    "-7 / 2": -3,
    "-7 % 4": 1,
    "1 + 2 * 3 << 1": 14,
    "6 & 3 ^ 9 | 16": 27,
    "!5 || 2 && 0": 0,
    "1.5 < 2.5 ? 0b101 : 017": 5,
    "(1 ? -1 : 1U) > 0": 1,
    "WARP_SZ - +2": 30,
}


def test_constant_expressions(tcsim):
    code = " ".join(
        f"mov.u64 %rd0, {text}; st.global.u64 [%out+8*{i}], %rd0;"
        for i, text in enumerate(CONSTANTS)
    )
    code += (
        f"mov.f64 %rd0, (1.5 + .25) * -2e1 / 7.0; st.global.u64 [%out+{8 * len(CONSTANTS)}], %rd0;"
    )
    expected = np.int64([*CONSTANTS.values(), np.float64(-5).view(np.int64)])
    kernel = ptx.kernel(code, "out")
    compilers.assemble(kernel, tcsim.folder)
    launch = Launch(kernel, {"out": expected * 0}, block=(1, 1, 1), expect={"out": expected})
    assert "as expected" in tcsim.run(launch)


@pytest.mark.parametrize(("version", "status"), [("9.4", 2), ("9.5", 3)])
@pytest.mark.parametrize("code", ["teleport.b32 %r0;", "add.novel.u32 %r0, %t, 1;", ".novel 1;"])
def test_what_a_newer_ptx_may_have_is_unsupported(tcsim, code, version, status):
    tcsim.run(Launch(ptx.kernel(code, version=version)), status=status)


@pytest.mark.parametrize(
    ("target", "arch"),
    [
        ("sm_87", "sm_87"),
        ("sm_100f", "sm_103a"),
        ("sm_100f", "sm_107a"),
        ("sm_107f", "sm_107a"),
        ("sm_101a", "sm_110a"),
        ("sm_110f", "sm_110a"),
        ("sm_120f", "sm_121a"),
    ],
)
def test_a_target_runs_on_its_family(tcsim, target, arch):
    launch = Launch(ptx.kernel("", target=target, version="9.0"))
    assert f"ran on {arch}" in tcsim.run(launch, "--arch", arch)
    tcsim.run(launch, "--arch", "sm_80", status=2)


@pytest.mark.parametrize("target", ["sm_100", "sm_100a", "sm_120a"])
@pytest.mark.parametrize("to", ["shared::cta", "shared::cluster", "L2"])
@pytest.mark.parametrize(
    ("rank", "mode", "coordinates", "offsets"),
    [(2, "tile::gather4", "0, 0, 1, 2, 3", ""), (3, "im2col::w", "0, 0, 0", ", {0, 0}")],
)
def test_a_target_has_the_tensor_modes_that_ptxas_gives_it(
    tcsim, target, to, rank, mode, coordinates, offsets
):
    form, tensor = f"tensor.{rank}d.{to}.global.{mode}", f"[%rd0, {{{coordinates}}}]"
    copy = (
        f"prefetch.{form} {tensor}"
        if to == "L2"
        else f"{form}.mbarrier::complete_tx::bytes [%s], {tensor}, [%s]"
    )
    kernel = ptx.kernel(f"ret; cp.async.bulk.{copy}{offsets};", target=target)
    try:
        compilers.assemble(kernel, tcsim.folder)
    except subprocess.CalledProcessError:
        assert "sm_100a" in tcsim.run(Launch(kernel), status=2)
    else:
        tcsim.run(Launch(kernel))


def test_blocksareclusters_multiplies_the_grid(tcsim):
    directives = ".blocksareclusters .reqntid 32 .reqnctapercluster 2"
    kernel = ptx.kernel(
        "@%first red.global.add.u32 [%out], 1;", "out", directives=directives, version="9.0"
    )
    launch = Launch(kernel, {"out": np.uint32([0])}, grid=(3, 1, 1), expect={"out": np.uint32([6])})
    assert "as expected" in tcsim.run(launch)


def test_shfl_and_vote_without_sync_take_the_active_lanes(tcsim):
    code = """shfl.bfly.b32 %r8, %r0, 1, 31; setp.lt.u32 %p0, %t, 3; setp.ne.u32 %p1, %t, 1;
        @%p0 vote.ballot.b32 %r8, %p1;"""
    got = words_of(tcsim, code, np.arange(32)[:, None], target="sm_52", version="6.3")
    assert list(got) == [0b101] * 3 + [lane ^ 1 for lane in range(3, 32)]


def test_stochastic_rounding_to_bf16_adds_the_random_bits(tcsim):
    random = np.random.default_rng(1)
    a, b = bits(random.normal(size=(2, 256)))
    dither = random.integers(0, 2**32, 256, np.uint32)
    code = "cvt.rs.bf16x2.f32 %r8, %r0, %r1, %r2;"
    got = words_of(tcsim, code, np.stack([a, b, dither], 1), target="sm_100a")
    assert (got == (a + (dither >> 16)) & 0xFFFF0000 | (b + (dither & 0xFFFF)) >> 16).all()


@pytest.mark.parametrize(
    ("name", "dtype", "width"),
    [("e4m3", ml_dtypes.float8_e4m3fn, 8), ("e2m1", ml_dtypes.float4_e2m1fn, 4)],
)
def test_stochastic_rounding_of_four_values_is_unbiased(tcsim, name, dtype, width):
    """Over all values of the four high random bits, wherever an element reads them."""
    values = [1.03125, -1.53125, 2.625, -3.25]
    nibbles = [sum(nibble << 4 * i for i in range(8)) for nibble in range(16)]
    to = "%r8" if width == 8 else "%h0"
    code = f"cvt.rs.satfinite.{name}x4.f32 {to}, {{%r0, %r1, %r2, %r3}}, %r4;"
    code += "" if width == 8 else "cvt.u32.u16 %r8, %h0;"
    got = words_of(tcsim, code, [[*bits(values), each] for each in nibbles], target="sm_100a")
    codes = np.uint8(got[:, None] >> np.arange(3, -1, -1) * width & 2**width - 1)
    assert list(codes.view(dtype).astype(float).mean(0)) == values


def test_scaled_conversions(tcsim):
    values = [(1.0, -0.5), (3.9, -100.0), (5 / 128, 7 / 128)]
    code = """mov.b16 %h1, 0x807f; cvt.rn.satfinite.scaled::n2::ue8m0.s2f6x2.f32 %h0, %r0, %r1, %h1;
        cvt.rn.scaled::n2::ue8m0.bf16x2.s2f6x2 %r8, %h0, %h1;"""
    got = words_of(tcsim, code, bits(values), target="sm_120a", version="9.1")

    def fixed(value, scale):
        return scale * max(-128, min(127, round(Fraction(value) / scale * 64))) / 64

    expected = bits([(fixed(a, 2), fixed(b, 1)) for a, b in values])
    assert (got == expected[:, 0] | expected[:, 1] >> 16).all()


def test_a_sink_is_not_stored(tcsim):
    code = "mov.b64 %rd0, 7; st.global.v4.b64 [%out], {%rd0, _, _, %rd0};"
    kernel = ptx.kernel(code, "out", target="sm_100a")
    buffers, expected = {"out": np.uint64([1, 2, 3, 4])}, {"out": np.uint64([7, 2, 3, 7])}
    assert "as expected" in tcsim.run(Launch(kernel, buffers, block=(1, 1, 1), expect=expected))


@pytest.mark.parametrize(("block", "scale_id"), [(32, 3), (16, 2)])
def test_a_product_with_a_k_of_96(tcsim, block, scale_id):
    """The scales that do not fit in their first cell go on four columns later."""
    a, b = blackwell.small(1, 128, 96), blackwell.small(2, 16, 96)
    scales = [blackwell.powers_of_two(3 + i, len(x), 96 // block) for i, x in enumerate((a, b))]
    image, tmem = np.zeros(16384, np.uint8), np.zeros((4, 32, 64, 4), np.uint8)
    for start, column, rows, factors in zip((0, 8192), (32, 48), (a, b), scales, strict=True):
        codes = rows.astype(ml_dtypes.float4_e2m1fn).view(np.uint8)
        packed = (codes[:, ::2] | codes[:, 1::2] << 4).reshape(-1, 8, 3, 16)
        image[start : start + packed.size] = packed.transpose(0, 2, 1, 3).ravel()
        for (line, k), factor in np.ndenumerate(factors):
            cell, byte = divmod(scale_id + k, 4)
            tmem[:, line % 32, column + line // 32 + 4 * cell, byte] = 127 + np.log2(factor)
    form = 1 << 31 | scale_id << 29 | 8 << 24 | 1 << 23 | 2 << 17 | 9 << 7 | scale_id << 4
    code = f"""@%p1 tcgen05.mma.cta_group::1.kind::mxf4nvf4.block_scale.block{block} [%r70],
        {descriptor(0, 384)}, {descriptor(8192, 384)}, {form}, [%r70+32], [%r70+48], 0;"""
    expected = tmem.reshape(128, 256).view(np.float32)
    launch = on_tmem(code, image, expected.copy(), "sm_103a")
    wide = [x * np.repeat(factors, block, 1) for x, factors in zip((a, b), scales, strict=True)]
    expected[:, :16] = wide[0] @ wide[1].T + 0.0
    expect_tmem(tcsim, launch, expected)

    tcsim("view", launch.save(tcsim.folder / "viewed"), "--out=page.html")
    cells = [divmod(scale_id + k, 4) for k in range(96 // block)]
    followed = ".{1,50}".join(f'"read":"\\+{4 * (32 + 4 * cell) + byte}"' for cell, byte in cells)
    assert re.search(followed, (tcsim.folder / "page.html").read_text())


def copy_tensor(tcsim, code, tensor, target="sm_100a", **description):
    """Returns the tensor and 16 KiB of shared memory after the code. An mbarrier follows them."""
    body = f"""{ptx.copy_words("%out", 16384, to_shared=True)} mbarrier.init.shared.b64 [{BAR}], 1;
        fence.proxy.async; {code} {ptx.copy_words("%out", 16384, to_shared=False)}"""
    launch = Launch(
        ptx.kernel(body, "map", "out", target=target),
        {"t": tensor, "out": np.zeros(4096, np.uint32)},
        [{"tensormap": {"buffer": "t", "dtype": "uint32", **description}}, *pointers("out")],
        block=(1, 1, 1),
        more={"shared_bytes": 16392},
    )
    tcsim.run(launch, "--out", "out")
    return [np.load(tcsim.folder / f"out/{name}.npy") for name in ("t", "out")]


def load(size, mode, coordinates, more="", map_at="%map"):
    opcode = f"cp.async.bulk.tensor.{coordinates.count(',') + 1}d.shared::cta.global.{mode}.{TELLS}"
    return f"""mbarrier.arrive.expect_tx.shared.b64 _, [{BAR}], {size};
        {opcode} [%s], [{map_at}, {{{coordinates}}}], [{BAR}]{more}; {ptx.wait(BAR, 0)}"""


def in_order(image, patterns):
    """Undoes a swizzle, given as the order of the chunks in each line of 128 bytes."""
    lines = image.reshape(-1, 8, 4)
    return np.concatenate([line[patterns[i % len(patterns)]] for i, line in enumerate(lines)])


def exchanged(*masks):
    return [[chunk ^ mask for chunk in range(8)] for mask in masks]


@pytest.mark.parametrize(("wide", "mode", "run"), [("w", "w", 20), ("w128", "w::128", 32)])
def test_wide_im2col_walks_along_w_and_adds_a_halo(tcsim, wide, mode, run):
    tensor = np.arange(1, 1 + 20 * 3 * 9 * 16, dtype=np.uint32).reshape(20, 3, 9, 16)
    padded = np.pad(tensor[:, 2], ((0, 0), (1, 1), (0, 0)))
    # The box is from -1 to 8, and wOffset moves it one on. The walk starts at w = 3 of image 0.
    walk = padded[:, 1:].reshape(-1, 16)[4:]
    starts = range(0, 128 if run == 32 else run, run)
    expected = np.concatenate([walk[start : start + run + 2] for start in starts])
    window = {"lower": [-1], "upper": [0], "channels": 16, "pixels": 20, "wide": wide}
    code = load(expected.nbytes, f"im2col::{mode}", "0, 3, 2, 0", ", {2, 1}")
    _, image = copy_tensor(
        tcsim, code, tensor, dims=[16, 9, 3, 20], strides=[64, 576, 1728], swizzle=64, im2col=window
    )
    got = in_order(image, exchanged(0, 1, 2, 3)).reshape(-1, 16)
    assert (got[: len(expected)] == expected).all()


def test_the_swizzle_with_a_flip(tcsim):
    tensor = np.arange(256, dtype=np.uint32).reshape(8, 32)
    shape = {"dims": [32, 8], "strides": [128], "box": [32, 8]}
    modes = {"swizzle": 128, "swizzle_atom": 32, "swizzle_flip": True}
    _, image = copy_tensor(tcsim, load(1024, "tile", "0, 0"), tensor, **shape, **modes)
    got = in_order(image, exchanged(0, 2, 4, 6))[:64].reshape(8, 8, 2, 2)
    got[1::2] = got[1::2, :, ::-1]
    assert (got.reshape(8, 32) == tensor).all()


def test_the_96_byte_swizzle(tcsim):
    tensor = np.arange(192, dtype=np.uint32).reshape(8, 24)
    patch = " ".join(
        f"ld.b64 %rd1, [%map+{i}]; st.global.b64 [%out+{i}], %rd1;" for i in range(0, 128, 8)
    )
    patch += """tensormap.replace.tile.swizzle_mode.global.b1024.b32 [%out], 4;
        fence.proxy.tensormap::generic.release.gpu; fence.proxy.tensormap::generic.acquire.gpu [%out], 128;"""
    code = patch + load(768, "tile", "0, 0", map_at="%out")
    _, image = copy_tensor(tcsim, code, tensor, "sm_103a", dims=[24, 8], strides=[96], box=[24, 8])
    assert (in_order(image, exchanged(0, 1)).ravel()[:192] == tensor.ravel()).all()


def test_a_store_packs_6_bit_elements(tcsim):
    values = np.random.default_rng(1).integers(0, 256, 128, np.uint8)
    code = " ".join(f"st.shared.b32 [%s+{4 * i}], {x};" for i, x in enumerate(values.view("u4")))
    code += f"fence.proxy.async; cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%map, {{0}}], [%s]; {DRAIN}"
    tensor, _ = copy_tensor(
        tcsim, code, np.zeros(96, np.uint8), dtype="16u6_align16b", dims=[128], box=[128]
    )
    stream = np.unpackbits(values[:, None], 1, bitorder="little")[:, :6]
    assert (tensor == np.packbits(stream, bitorder="little")).all()


@pytest.mark.parametrize(
    ("words", "flags"),
    [
        ("must be K-major", "--type=e4m3 --major=mn --box=128,32 --swizzle=128"),
        ("no e2m1 operand", "--type=e2m1 --box=256,8 --swizzle=128"),
        ("32-byte atoms", "--arch=sm_100a --type=tf32 --major=mn --box=16,8 --swizzle=64"),
        (
            "multiple of 16",
            "--arch=sm_100a --transpose=b --instruction=tcgen05.mma.cta_group::1.kind::i8.m128n8k32.s32.s8.s8",
        ),
    ],
)
def test_desc_encodes_nothing_illegal(tcsim, words, flags):
    assert words in tcsim("desc", *flags.split(), status=2)


def test_the_rarer_special_registers_are_as_on_an_h200(tcsim):
    values = {"aggr_smem_size": 0x464, "total_smem_size": 0x80, "envreg31": 0, "pm7": 0}
    code = "".join(
        f"mov.u32 %r0, %{name}; st.global.u32 [%out+{4 * i}], %r0;" for i, name in enumerate(values)
    )
    code += "mov.u64 %rd0, %current_graph_exec; st.global.u64 [%out+16], %rd0;"
    expected = np.uint32([*values.values(), 0, 0])
    launch = Launch(
        ptx.kernel(code, "out"),
        {"out": ~expected},
        block=(1, 1, 1),
        expect={"out": expected},
        more={"shared_bytes": 100},
    )
    assert "as expected" in tcsim.run(launch)


SPARSE = {
    "mma": "mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32"
    " {%r0, %r1, %r2, %r3}, {%r4, %r5, %r5, %r5}, {%r5, %r5, %r5, %r5}, {%r0, %r1, %r2, %r3}, %r6, 0;",
    "wgmma": "wgmma.fence.sync.aligned; wgmma.mma_async.sp.sync.aligned.m64n8k32.f32.f16.f16"
    " {%r0, %r1, %r2, %r3}, {%r4, %r5, %r5, %r5}, 64, %r6, 0, 0, 1, 1, 0;"
    " wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;",
}


@pytest.mark.parametrize("unit", SPARSE)
@pytest.mark.parametrize(
    ("a", "metadata", "status"), [(0, 0x44444440, 0), (0x3C00, 0x44444440, 1), (0, 0, 1)]
)
def test_sparse_metadata_may_be_zero_over_a_chunk_of_zeros(tcsim, unit, a, metadata, status):
    """Lane 0 has the first chunk of row 0, and its metadata."""
    code = f"""selp.b32 %r4, {a}, 0x3c00, %first; mov.b32 %r5, 0x3c003c00;
        selp.b32 %r6, {metadata}, {metadata and 0x44444444}, %first; {SPARSE[unit]}"""
    launch = Launch(ptx.kernel(code), block=(128, 1, 1), more={"shared_bytes": 1024})
    assert ("0b0000" in tcsim.run(launch, status=status)) == (status == 1)
