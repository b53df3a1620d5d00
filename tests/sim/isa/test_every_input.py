"""The unary float forms on all of their inputs, against a card or against their definitions."""

import json
import os
import re
import subprocess

import numpy as np
import pytest

from tests.kernels import special_functions
from tests.support.launch import ROOT

RECORDED = json.loads((ROOT / "traces/every_f32.json").read_text())["forms"]
SHARDS = 8


@pytest.mark.slow
@pytest.mark.parametrize(
    "inputs", ["Every16BitInput", "EveryF32Input", "EveryF32ThatNoCardRecorded"]
)
def test_unary_forms_equal_their_definitions(inputs):
    """The tests are in float_forms_test.cpp. With TCSIM_F32_STRIDE=1, EveryF32Input takes a day."""
    command = [
        ROOT / "build/bin/tcsim_tests",
        "--gtest_also_run_disabled_tests",
        f"--gtest_filter=FloatForms.*{inputs}",
    ]
    environment = {"TCSIM_F32_STRIDE": "1021", **os.environ}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert "[  PASSED  ] 1 test" in done.stdout, done.stdout


def test_each_of_hoppers_unary_f32_forms_is_recorded(tcsim):
    unary = r"(?:cvt|abs|neg|rcp|sqrt|rsqrt|sin|cos|lg2|ex2|tanh|testp)\S*\.f32"
    listed = re.findall(f"(?m)^{unary}$", tcsim("fuzz", "--list", "sm_90a"))
    assert sorted(listed) == sorted([*RECORDED, *special_functions.FORMS])


@pytest.mark.slow
@pytest.mark.parametrize("shard", range(SHARDS))
def test_exact_forms_give_a_cards_results_for_every_f32(tcsim, shard):
    forms = list(RECORDED)[shard::SHARDS]
    launch = special_functions.hashes(np.arange(special_functions.CHUNKS), forms)
    tcsim.run(launch, "--no-check", "--out", "results")
    found = special_functions.sums_by_form(forms, np.load(tcsim.folder / "results/out.npy"))
    assert found == {form: RECORDED[form] for form in forms}
