"""layout, tile, desc and compare, on what kernel authors have asked in public threads."""

import csv
import io
import json
from xml.etree import ElementTree

import numpy as np
import pytest

F16 = "mma.m16n8k16.f32.f16.f16.f32"
VOLTA = ("SM70_8x8x4_F32F16F16F32_NT", "--arch=sm_70")
TF32 = ("mma.m16n8k8.f32.tf32.tf32.f32", "--arch=sm_80", "--atoms=(4,1)")


def rows(tcsim, *args):
    lines = tcsim(*args, "--format=csv", stderr=False)
    return [{k: int(v) for k, v in row.items()} for row in csv.DictReader(io.StringIO(lines))]


def owners(table, row, col, *keys):
    found = [
        [owner[key] for key in keys]
        for owner in table
        if (owner["row"], owner["col"]) == (row, col)
    ]
    return sorted(owner[0] if len(keys) == 1 else tuple(owner) for owner in found)


def test_a_pair_copy_sends_each_ctas_rows_to_four_of_its_own_lanes(tcsim):
    copy = ("layout", "tcgen05.cp.cta_group::2.32x128b.warpx4", "--arch=sm_100a")
    table = rows(tcsim, *copy, "--operand=d")
    for cta in (0, 1):
        assert owners(table, 32 * cta + 5, 0, "cta", "tmem_lane") == [
            (cta, lane) for lane in (5, 37, 69, 101)
        ]
    assert "512 and 1024 bytes" in tcsim(*copy)


def test_a_pair_result_uses_its_own_a_and_the_other_ctas_b(tcsim):
    mma = ("layout", "tcgen05.mma.cta_group::2.kind::f16.m256n256k16.f32.f16.f16", "--arch=sm_100a")
    a, b, d = (rows(tcsim, *mma, f"--operand={name}") for name in "abd")
    assert all(owner["cta"] == owner["row"] // 128 for owner in a + d)
    assert all(owner["cta"] == owner["col"] // 128 for owner in b)
    assert owners(b, 0, 200, "address") == owners(b, 0, 72, "address")
    assert "D[0,200]: tmem_lane 0, column 200, bit 0, cta 0" in tcsim(*mma, "--sources=0,200")


@pytest.mark.parametrize(
    ("atoms", "a", "b"),
    [
        ("(2,2):(2,1)", [0, 4], [0, 8]),
        ("(2,2):(1,2)", [0, 8], [0, 4]),
        ("(4,1)", [0], [0, 4, 8, 12]),
        ("(1,4)", [0, 4, 8, 12], [0]),
    ],
)
def test_quadpairs_hold_operands_more_than_once(tcsim, atoms, a, b):
    for operand, lanes in (("a", a), ("b", b)):
        table = rows(tcsim, "tile", *VOLTA, f"--atoms={atoms}", f"--operand={operand}")
        assert owners(table, 0, 0, "thread") == lanes


def test_prefetching_past_the_only_copy_step(tcsim):
    audit = tcsim(
        "tile",
        *VOLTA,
        "--atoms=(2,2,2)",
        "--tile=32x32x16",
        "--block=128x128x16",
        "--major=mn",
        "--strict",
        status=1,
    )
    for words in (
        "2 MMA steps along K and 1 copy step",
        "stride 0",
        "C[0,0] is in threads 0, 32",
        "no 16-byte rows",
    ):
        assert words in audit
    for depth, copies in ((8, 2), (4, 4)):
        audit = tcsim(
            "tile", *VOLTA, "--atoms=(2,4)", f"--tile=64x64x{depth}", "--block=128x128x16"
        )
        assert f"4 MMA steps along K and {copies} copy steps" in audit


def test_a_permutation_that_makes_stores_contiguous(tcsim):
    wide, proper = "--tile=(_,(2,16):(1,8),_)", "--tile=(_,(2,4,4):(1,8,2),_)"
    audit = tcsim("tile", *TF32, wide, "--block=128x128x32", "--strict")
    for words in (
        "it reaches 121",
        "(C) each element has 1 owner",
        "8 consecutive columns",
        "make_tiled_copy_B breaks",
        "128-byte row in one store needs a shuffle",
    ):
        assert words in audit
    assert "is C[0,64]" in tcsim("tile", *TF32, wide, "--block=128x64x32", "--strict", status=1)
    audit = tcsim("tile", *TF32, proper, "--block=128x128x32")
    assert "(B) ldmatrix can load it" in audit
    assert "(B) a 4-way conflict" in audit
    first, second = (
        {
            (o["thread"], o["row"], o["col"])
            for o in rows(tcsim, "tile", *TF32, tile, "--block=128x128x32", "--operand=c")
        }
        for tile in (wide, proper)
    )
    assert first == second


def test_a_thread_value_layout_with_a_wrong_stride(tcsim):
    tile = ("tile", "mma.m16n8k32.s32.s4.s4.s32", "--arch=sm_80", "--operand=b", "--strict")
    audit = tcsim(*tile, "--tv=((4,8),8):((32,1),8)", status=1)
    assert "160 of 256 elements have an owner; none in rows 20-31, columns 0-7" in audit
    tcsim(*tile, "--tv=((_4,_8),_8):((_64,_1),_8)")


@pytest.mark.parametrize(
    ("swizzle", "verdict"), [("none", "8-way"), ("3,3,3", "2-way"), ("3,3,4", "conflict-free")]
)
def test_bank_conflicts_of_a_transposed_ldmatrix(tcsim, swizzle, verdict):
    tile = ("tile", F16, "--arch=sm_80", "--block=128x128x32", "--major=mn", "--operand=a")
    (line,) = [
        line for line in tcsim(*tile, f"--swizzle={swizzle}").splitlines() if "banks:" in line
    ]
    assert verdict in line.split(" under ")[0]


def test_a_hopper_descriptor(tcsim):
    text = tcsim("desc", "0x4000004000010040")
    for words in (
        "start 0x400",
        "SBO 1024 bytes and the 128-byte swizzle",
        "A[1,0] at 0x490",
        "A[8,0] at 0x800",
        "Not valid for tcgen05",
    ):
        assert words in text
    tcsim("desc", "0x4000004000010040", "--arch=sm_100a", status=1)
    assert "0x4000004000010040" in tcsim("desc", "--box=64,128", "--swizzle=128", "--start=0x400")
    assert "make the box 32 bytes wide" in tcsim("desc", "--box=48,8", "--swizzle=32", status=2)


def test_an_instruction_descriptor_goes_to_bits_and_back(tcsim):
    mma = "tcgen05.mma.cta_group::1.kind::f16"
    desc = ("desc", "--arch=sm_100a", "--instruction")
    bits = 1 << 4 | 1 << 7 | 1 << 10 | 1 << 16 | 64 // 8 << 17 | 128 // 16 << 24
    text = tcsim(*desc, f"{mma}.m128n64k16.f32.bf16.bf16", "--transpose=b")
    assert text.startswith(f"{bits:#010x}")
    assert tcsim(*desc, mma, bits) == text
    assert "not valid" in tcsim(*desc, mma, bits ^ 1 << 24, status=1)


def test_scales_lie_in_blocks_of_128_by_4(tcsim):
    mma = "tcgen05.mma.cta_group::1.kind::mxf4nvf4.block_scale.scale_vec::4X.m128n128k64.f32.e2m1.e2m1.ue4m3"
    table = rows(tcsim, "layout", mma, "--arch=sm_100a", "--operand=sfa-shared")
    assert len(table) == 512
    assert all(
        o["address"] == 16 * (o["row"] % 32) + 4 * (o["row"] // 32) + o["col"] for o in table
    )


def test_every_format_shows_the_same_fragment(tcsim):
    layout = ("layout", F16, "--arch=sm_80", "--operand=a")
    table = rows(tcsim, *layout)
    assert list(table[0]) == ["lane", "register", "bit", "row", "col"]
    for o in table:
        assert o["row"] == o["lane"] // 4 + o["register"] % 2 * 8
        assert o["col"] == o["lane"] % 4 * 2 + o["bit"] // 16 + o["register"] // 2 * 8
    assert len(json.loads(tcsim(*layout, "--format=json"))["owners"]) == len(table) == 256
    assert ElementTree.fromstring(tcsim(*layout, "--format=svg")).tag.endswith("svg")
    assert "| 31:3.16 |" in tcsim(*layout, "--format=markdown")
    assert "A[9,3]" in tcsim(*layout, "--where=lane=5,register=1,bit=16")


def test_search_and_suggestions(tcsim):
    assert "m16n8k64.row.col.f32.e4m3.e5m2.f32" in tcsim(
        "layout", "--list", "sp e4m3", "--arch=sm_89"
    )
    misspelt = tcsim("layout", "mma.m16n8k15.f32.f16.f16.f32", "--arch=sm_80", status=2)
    assert "nearest that sm_80 has: mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32" in misspelt


@pytest.mark.parametrize("atoms", ["(2,2", "(2,2):(1)", "(0,1)", "(" * 5000, "(99999,99999)"])
def test_a_bad_atom_layout_is_refused(tcsim, atoms):
    assert "tcsim: " in tcsim("tile", F16, "--arch=sm_80", f"--atoms={atoms}", status=(2, 3))


A, B = np.random.default_rng(0).integers(-9, 10, (2, 256, 256)).astype("f4")
NOISE = np.random.default_rng(1).normal(size=(256, 256)).astype("f4")
ROW, COL = np.indices(NOISE.shape)
SCALES = np.arange(512, dtype="u2").reshape(128, 4)
PATTERNS = {
    "all values right, rows 64-127 and 128-191 exchanged": (
        NOISE,
        NOISE.reshape(2, 2, 64, 256).swapaxes(0, 1).reshape(256, 256),
    ),
    "transposed": (NOISE, NOISE.T),
    "swizzled": (NOISE, NOISE[ROW, COL ^ ROW % 8 * 4]),
    "(32,4)": (SCALES, SCALES.reshape(32, 4, 4).swapaxes(0, 1).reshape(128, 4)),
    "k = 64..95 are missing": (A @ B, A @ B - A[:, 64:96] @ B[64:96]),
    "only what lane 5": (
        NOISE,
        np.where((ROW % 8 == 1) & (COL % 8 // 2 == 1), np.float32(7), NOISE),
    ),
    "only rows 64-127 columns 128-191": (NOISE, NOISE * ((ROW // 64 != 1) | (COL // 64 != 2))),
    "within 3 ulp": (NOISE, (NOISE.view("i4") + (ROW * COL % 4).astype("i4")).view("f4")),
}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_compare_names_the_pattern(tcsim, pattern):
    for name, array in zip(("x", "y", "a", "b"), (*PATTERNS[pattern], A, B), strict=True):
        np.save(tcsim.folder / name, array)
    assert pattern in tcsim("compare", "x.npy", "y.npy", "--a=a.npy", "--b=b.npy", status=1)
    assert "the same bits" in tcsim("compare", "x.npy", "x.npy")
