"""The stand-ins answer as the real libraries did on a card, to right calls and wrong ones."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from tests.apps.cuda.programs import DRIVER, HERE, STAND_INS, build, execute, link_to, ptx_only
from tests.support.compilers import PACKAGES, nvcc_path, output_of
from tests.support.launch import ROOT

HOPPER = ptx_only("sm_90")


def recorded(name):
    return (ROOT / f"traces/{name}.txt").read_text().splitlines()


def test_the_runtime_and_the_driver(tcsim):
    api = build(HERE / "api.cu", tcsim.folder / "api", HOPPER, *DRIVER)
    tcsim.environment["PATH"] = f"{Path(nvcc_path()).parent}:{os.environ['PATH']}"  # For ptxas.
    text = execute(tcsim, "--", api, stderr=False)
    for fault in ("address", "alignment", "trap"):
        text += execute(tcsim, "--", api, fault, stderr=False, status=1)
    assert text.splitlines() == recorded("api")


def test_capture_graphs_and_virtual_memory(tcsim):
    program = build(HERE / "graphs.cu", tcsim.folder / "graphs", HOPPER, *DRIVER)
    # These ask what the calls answer, and do not order all of their work.
    parts = ("capture", "graphs", "memory", "link")
    text = "".join(
        execute(tcsim, "--no-check", "--allow=no-launch", "--", program, part, stderr=False)
        for part in parts
    )
    assert text.splitlines() == recorded("graphs")

    for seed, size in enumerate((4, 2)):
        text = execute(tcsim, f"--seed={seed}", "--", program, "link", arch="sm_100a", stderr=False)
        assert text.endswith(
            f"value_at(d) = {size}\n"
        )  # The preferred cluster, or the regular one.


def test_cublas_and_curand(tcsim):
    libraries = link_to("libcublas.so.13", "libcublasLt.so.13", "libcurand.so.10")
    program = build(HERE / "libraries.cu", tcsim.folder / "libraries", HOPPER, "-O1", *libraries)
    text = ""
    for part in ("blas", "lt", "random"):
        text += execute(
            tcsim, "--report=report.json", "--allow=no-launch", "--", program, part, stderr=False
        )
        note, *_ = json.loads((tcsim.folder / "report.json").read_text())["notes"]
        assert "is a stand-in" in note
    assert text.splitlines() == recorded("libraries")


def test_block_scales_give_numpys_products(tcsim):
    script = [sys.executable, HERE / "block_scales.py"]
    assert (
        execute(tcsim, "--allow=no-launch", "--", *script, arch="sm_100a", stderr=False)
        == "right\nright\n"
    )


@pytest.mark.parametrize(
    "library",
    [
        "cuda_runtime/lib/libcudart.so.12",
        "cu13/lib/libcudart.so.13",
        "cu13/lib/libcublas.so.13",
        "cu13/lib/libcublasLt.so.13",
    ],
)
def test_every_function_of_the_real_library_resolves(library):
    def functions(*paths):
        return set(re.findall(r" [TW] (_*cu\w+)", output_of("nm", "-D", *paths)))

    real = functions(PACKAGES / "nvidia" / library)
    assert len(real) > 50
    assert real - functions(STAND_INS / Path(library).name, STAND_INS / "libtcsim_cuda.so") == set()


def test_every_function_of_the_drivers_header_resolves():
    header = (Path(nvcc_path()).resolve().parents[1] / "include/cuda.h").read_text()
    declared = set(re.findall(r"CUresult CUDAAPI (cu\w+)\(", header))
    defined = output_of("nm", "-D", STAND_INS / "libtcsim_cuda.so").split()
    assert len(declared) > 400
    assert declared - set(defined) == set()
