"""Kernels against what GPUs gave."""

import numpy as np
import pytest

from tests.kernels import launches, special_functions
from tests.support import compilers, ptx
from tests.support.launch import ROOT, Launch

TRACES = ROOT / "traces"
SHARED_GROUPS = "approx mma mma-sparse mma-fp8 quadpair move scalar kernel-sm80 wgmma wgmma-sparse wgmma-odd tma kernel-sm90 kernel-sm100 kernel-sm120 pair"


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


@pytest.mark.release
@pytest.mark.parametrize("step", [409, pytest.param(1, marks=pytest.mark.slow)])
def test_special_functions_give_the_recorded_hashes(tcsim, step):
    edges = [0x007, 0x3BF, 0x3F7, 0x3F8, 0x407, 0x7E8, 0x7F8, 0x800, 0xBF3, 0xC2F, 0xC30, 0xFF8]
    chunks = sorted({*edges, *range(0, special_functions.CHUNKS, step)})
    launch = special_functions.hashes(chunks)
    launch.expect = {"out": np.load(TRACES / "special_functions.npy")[chunks]}
    assert "as expected" in tcsim.run(launch, "--no-check")


def test_a_report_names_what_may_not_be_the_chips_bits(tcsim):
    code = "rsqrt.approx.f64 %rd0, %rd0; mul.f32 %r0, %t, %t; add.f32 %r0, %r0, %t; ex2.approx.f32 %r0, %r0;"
    folder = Launch(ptx.kernel(code)).save(tcsim.folder / "launch")
    assert {e["instruction"]: e["level"] for e in tcsim.report("run", folder)["evidence"]} == {
        "rsqrt.approx.f64": "silicon",
        "mul and add with no rounding modifier": "inferred",
        "ex2.approx.f32": "silicon",
    }


def test_a_function_of_a_constant_is_not_called_silicon(tcsim):
    folder = Launch(ptx.kernel("ex2.approx.f32 %r0, 1.5;")).save(tcsim.folder / "launch")
    assert [e["level"] for e in tcsim.report("run", folder)["evidence"]] == ["inferred"]


@pytest.mark.parametrize("code", ["rcp.approx.f64 %rd0, %rd0;", "ex2.approx.bf16 %h0, %h0;"])
def test_a_form_that_always_flushes_must_say_so(tcsim, code):
    assert ".ftz" in tcsim.run(Launch(ptx.kernel(code)), status=2)
