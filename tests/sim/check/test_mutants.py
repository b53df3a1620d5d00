"""Each wait, fence, barrier and count of real kernels, removed or weakened one at a time."""

import json
from functools import partial
from pathlib import Path

import pytest

from tests.kernels import blackwell, launches
from tests.support.mutants import mutants

KERNELS = {
    "Ampere, `pipelined`": launches.pipelined,
    "Hopper, `specialised_fp16`": partial(launches.specialised, "fp16", (256, 128, 640)),
    "Blackwell, `single`": partial(blackwell.tensor_core_gemm, "single", (128, 128, 640)),
    "Blackwell, `pair_nvfp4`": partial(blackwell.tensor_core_gemm, "pair_nvfp4", (256, 256, 2560)),
    "Triton, sm_80": launches.KERNELS["triton_sm80_fp16"],
    "Triton, sm_90": launches.KERNELS["triton_sm90_gemm_fp16"],
    "Triton, sm_90, TMA": launches.KERNELS["triton_sm90_gemm_by_descriptors_fp16"],
    "Triton, sm_100": blackwell.LAUNCHES["triton_gemm_fp16"],
    "Triton, sm_100, TMA": blackwell.LAUNCHES["triton_gemm_by_descriptors_fp16"],
    "Triton, sm_100, warp-specialised": blackwell.LAUNCHES["triton_specialised"],
}

# For each kernel, its mutants in the order of their lines.
PINNED = json.loads(Path(__file__).with_name("mutants.json").read_text())


def result_of(tcsim, ptx, *flags):
    """Whether it has an error, its warnings, and its output."""
    (tcsim.folder / "mutant.ptx").write_text(ptx)
    report = tcsim.report("run", "launch", "--ptx=mutant.ptx", "--out=out", *flags, status=(0, 1))
    found = {(finding["severity"], finding["message"]) for finding in report["findings"]}
    return found, report["finished"] and (tcsim.folder / "out/d.npy").read_bytes()


@pytest.mark.release
@pytest.mark.parametrize("name", KERNELS)
def test_every_mutant_has_its_verdict(tcsim, name):
    launch = KERNELS[name]()
    launch.save(tcsim.folder / "launch")
    known, output = result_of(tcsim, launch.ptx)
    assert "error" not in dict(known)
    verdicts = []
    for mutant in mutants(launch.ptx, launch.more.get("kernel")):
        severities = dict(result_of(tcsim, mutant.ptx)[0] - known)
        verdict = min(severities, default="harmless")
        verdicts.append(f"{mutant.change}: {verdict}")
        for seed in range(6 if verdict != "error" else 0):
            found, bits = result_of(tcsim, mutant.ptx, f"--seed={seed}")
            assert "error" not in dict(found), (mutant.line, mutant.change, seed)
            assert bits == output, (mutant.line, mutant.change, seed)
    assert verdicts == PINNED[name]
