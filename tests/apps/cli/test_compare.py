"""What compare says of wrong scales, misplaced blocks, rounding and types."""

from itertools import permutations

import ml_dtypes
import numpy as np
import pytest

RIGHT = np.random.default_rng(1).normal(size=(64, 96)).astype("f4")
FACTORS = np.random.default_rng(2).uniform(2, 4, size=RIGHT.shape).astype("f4")


def with_blocks(**moves):
    """Each named block of 16 x 32 takes the right values of another."""
    places = {"first": np.s_[16:32, 32:64], "second": np.s_[48:, :32]}
    wrong = RIGHT.copy()
    for target, source in moves.items():
        wrong[places[target]] = RIGHT[places[source]]
    return wrong


def compare(tcsim, expected, actual, *flags, status=1):
    np.save(tcsim.folder / "expected", expected)
    np.save(tcsim.folder / "actual", actual)
    return tcsim("compare", "expected.npy", "actual.npy", *flags, status=status)


WRONG = {
    "one factor for each of 64 rows": RIGHT * FACTORS[:, :1],
    "one factor for each of 96 columns": RIGHT * FACTORS[:1],
    "one factor for each of 192 blocks": RIGHT * FACTORS[:, :3].repeat(32, axis=1),
    "one factor for each of 6 blocks": RIGHT * np.kron(FACTORS[:2, :3], np.ones((32, 32), "f4")),
    "the 16 x 32 block at [16,32] is exchanged with the 16 x 32 block at [48,0]": with_blocks(
        first="second", second="first"
    ),
    "block at [48,0] repeats the 16 x 32 block at [16,32]": with_blocks(second="first"),
    "within 2 ulp": (RIGHT.view("i4") + 2).view("f4"),
}


@pytest.mark.parametrize("words", WRONG)
def test_the_pattern_is_named(tcsim, words):
    assert words in compare(tcsim, RIGHT, WRONG[words])


def test_unrelated_values_have_no_pattern(tcsim):
    printed = compare(tcsim, RIGHT, RIGHT * FACTORS)
    assert "factor" not in printed
    assert "block" not in printed


def test_signs_of_zero(tcsim):
    zeros = np.zeros(4, "f2")
    assert "only the signs of zeros differ" in compare(tcsim, zeros, -zeros)


def test_different_types_are_named_and_not_compared_as_bits(tcsim):
    printed = compare(tcsim, np.arange(16, dtype="f4"), np.arange(16, dtype="i4"))
    assert "expected.npy is float32, but actual.npy is int32" in printed
    assert "16 of the 16 elements have the same value" in printed


@pytest.mark.parametrize(
    ("dtype", "flags"),
    [
        (ml_dtypes.bfloat16, []),
        (ml_dtypes.float8_e4m3fn, ["--as=e4m3"]),
        (ml_dtypes.float8_e5m2, ["--as=float8_e5m2"]),
    ],
)
def test_narrow_floats_are_shown_as_values(tcsim, dtype, flags):
    printed = compare(tcsim, np.array([1, 1.5], dtype), np.array([1, -6], dtype), *flags)
    assert "(1.5), got" in printed
    assert "(-6)" in printed


FLOATS = [np.float64, np.float32, np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2]


@pytest.mark.parametrize(("one", "other"), list(permutations(FLOATS, 2)))
def test_any_two_float_types_are_compared_by_value(tcsim, one, other):
    right, wrong = np.array([1, 1.5, np.nan, -np.inf]), np.array([1, -6, np.nan, -np.inf])
    assert "4 of the 4" in compare(tcsim, right.astype(one), right.astype(other), status=0)
    assert "(-6)" in compare(tcsim, right.astype(one), wrong.astype(other))


def test_patterns_are_found_in_a_result_of_a_narrower_type(tcsim):
    square = RIGHT[:, :64]
    assert "transposed" in compare(tcsim, square, square.T.astype(ml_dtypes.bfloat16))
    assert "rounded to float16, all are equal" in compare(tcsim, square, square.astype("f2"))


def test_the_type_of_opaque_bytes_must_be_given(tcsim):
    arrays = np.float32([1, 448]), np.array([1, 448], ml_dtypes.float8_e4m3fn)
    assert "--as" in compare(tcsim, *arrays, status=2)
    assert "2 of the 2" in compare(tcsim, *arrays, "--as=e4m3", status=0)


def test_shapes_must_agree_unless_one_is_flat(tcsim):
    flat = np.arange(6, dtype="f4")
    assert "the shapes differ" in compare(tcsim, flat.reshape(2, 3), flat.reshape(3, 2))
    compare(tcsim, flat.reshape(2, 3), flat, status=0)
    compare(tcsim, flat.reshape(2, 3), flat.reshape(1, 2, 3), status=0)
