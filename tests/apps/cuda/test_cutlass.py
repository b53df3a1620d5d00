"""CUTLASS's own kernels, with every check on."""

import json

import pytest

from tests.apps.cuda.programs import GEMMS, cutlass_gemm
from tests.support.launch import ROOT

pytestmark = pytest.mark.release
QUICK = ("sm90_streamk",)


@pytest.mark.parametrize(
    "kind", [pytest.param(kind, marks=[] if kind in QUICK else pytest.mark.slow) for kind in GEMMS]
)
def test_a_gemm_is_exact_and_has_the_cards_bits(tcsim, kind):
    recorded = json.loads((ROOT / "traces/cutlass.json").read_text())["hashes"]
    arch = "sm_90a" if kind in recorded else GEMMS[kind]
    program = cutlass_gemm(kind, tcsim.folder)
    text = tcsim("exec", f"--arch={arch}", "--capture=saved", "--", program)
    assert f"0 wrong; {recorded.get(kind, '')}" in text
    assert "2 passed" in tcsim("run", "saved")
