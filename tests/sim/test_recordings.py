"""Kernels against what GPUs gave."""

import numpy as np
import pytest

from tests.kernels import launches
from tests.support import compilers
from tests.support.launch import ROOT

TRACES = ROOT / "traces"
SHARED_GROUPS = "mma mma-sparse mma-fp8 quadpair move scalar kernel-sm80 wgmma wgmma-sparse wgmma-odd tma kernel-sm90 kernel-sm100 kernel-sm120 pair"


@pytest.mark.parametrize("group", SHARED_GROUPS.split())
def test_shared_launches(tcsim, shared, group):
    assert "no expected output" not in tcsim("run", shared / "launches" / group)


@pytest.mark.parametrize(
    "flags", ["", "--no-check", "--threads 1", "--seed 1", "--seed 2", "--seed 3"]
)
def test_traces_replay_under_any_schedule(tcsim, flags):
    output = tcsim("run", TRACES, *flags.split())
    assert output.count("equals the recording from NVIDIA") == len(launches.LAUNCHES)


def replay_with(tcsim, name, launch):
    (tcsim.folder / "fresh.ptx").write_text(launch.ptx)
    assert "equals the recording" in tcsim("run", TRACES / name, "--ptx", "fresh.ptx")


@pytest.mark.parametrize("name", launches.LAUNCHES)
def test_a_fresh_compile_gives_the_recorded_bits(tcsim, name):
    replay_with(tcsim, name, launches.LAUNCHES[name]())


@pytest.mark.parametrize("flag", ["-G", "-lineinfo"])
def test_debug_builds_give_the_same_bits(tcsim, flag):
    replay_with(tcsim, "kernels/language", launches.language(flag))
    replay_with(tcsim, "kernels/wmma_gemm", launches.wmma_gemm(flag))
    for kernel in ("intrinsics", "locks"):
        replay_with(tcsim, f"kernels/{kernel}", launches.library(kernel, flag))


@pytest.mark.parametrize("flags", [("-O0", "-g"), ("-O2",)])
def test_clang_gives_the_same_bits(tcsim, flags):
    replay_with(tcsim, "kernels/language", launches.language(*flags, compiler=compilers.clang))


@pytest.mark.release
@pytest.mark.parametrize("shard", range(1, 5))
def test_sweeps_replay(tcsim, shard):
    output = tcsim("fuzz", "--replay", TRACES / "sm_90a.sweeps.json", "--shard", f"{shard}/4")
    assert "not in this file" not in output
    assert " passed, 0 failed" in output


def test_approximate_instructions_are_close_and_named(tcsim, shared):
    (folder,) = (shared / "launches/approx").iterdir()
    report = tcsim.report("run", folder, "--out", "out", status=1)
    assert [item["level"] for item in report["evidence"]] == ["approximate"]
    model, chip = np.load(tcsim.folder / "out/d.npy"), np.load(folder / "d.expect.npy")
    assert np.abs(model.astype(np.int64) - chip).max() <= 2
