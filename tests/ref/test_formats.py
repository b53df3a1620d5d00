"""Checks the number formats against ml_dtypes, by multiplying each value by one."""

import ml_dtypes
import numpy as np
import pytest

NARROW = {
    "e5m2": ml_dtypes.float8_e5m2,
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e3m2": ml_dtypes.float6_e3m2fn,
    "e2m3": ml_dtypes.float6_e2m3fn,
    "e2m1": ml_dtypes.float4_e2m1fn,
}
FORMATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, **NARROW}


def times_one(tcsim, name, column):
    shape = "m16n8k32.kind::f8f6f4" if name in NARROW else "m16n8k16"
    np.save(tcsim.folder / "a.npy", column[:, None])
    np.save(tcsim.folder / "b.npy", np.ones((len(column), 1)))
    instruction = f"mma.{shape}.f32.{name}.{name}.f32"
    tcsim("dot", instruction, "--arch=sm_120a", "--a=a.npy", "--b=b.npy", "--out=d.npy")
    return np.load(tcsim.folder / "d.npy").view(np.float32)


def every_pattern(name):
    bits = ml_dtypes.finfo(FORMATS[name]).bits
    return np.arange(2**bits).astype(np.uint16 if bits == 16 else np.uint8)


@pytest.mark.parametrize("name", FORMATS)
def test_every_bit_pattern_has_its_value(tcsim, name):
    patterns = every_pattern(name)
    expected = patterns.view(FORMATS[name]).astype(np.float32)
    np.testing.assert_array_equal(times_one(tcsim, name, patterns), expected)


@pytest.mark.parametrize("name", FORMATS)
def test_values_round_to_the_nearest_and_ties_to_even(tcsim, name):
    values = every_pattern(name).view(FORMATS[name]).astype(np.float32)
    values = np.unique(values[np.isfinite(values)])
    ties = values[:-1] / 2 + values[1:] / 2
    inputs = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    expected = inputs.astype(FORMATS[name]).astype(np.float32)
    np.testing.assert_array_equal(times_one(tcsim, name, inputs), expected)
