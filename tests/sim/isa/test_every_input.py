"""The unary float forms against their definitions, with the tests of float_forms_test.cpp."""

import os
import subprocess

import pytest

from tests.support.launch import ROOT


@pytest.mark.slow
@pytest.mark.parametrize("inputs", ["Every16BitInput", "EveryF32Input"])
def test_unary_forms_equal_their_definitions(inputs):
    """TCSIM_F32_STRIDE=1 takes every f32 too, in more than a day of one core."""
    command = [
        ROOT / "build/bin/tcsim_tests",
        "--gtest_also_run_disabled_tests",
        f"--gtest_filter=FloatForms.*{inputs}",
    ]
    environment = {"TCSIM_F32_STRIDE": "1021", **os.environ}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert "[  PASSED  ] 1 test" in done.stdout, done.stdout
