"""Findings point at the user's line."""

import pytest

from tests.support import compilers, ptx
from tests.support.launch import Launch

CUTLASS = "/opt/cutlass/include"
WRAPPER = f"{CUTLASS}/cute/arch/copy_sm90_tma.hpp"
MAINLOOP = f"{CUTLASS}/cutlass/gemm/collective/mainloop.hpp"


def trap_inlined_in(*frames):
    """Each frame is a file and a line, the outermost first."""
    files = "".join(f'.file {i} "{name}"\n' for i, (name, _) in enumerate(frames, 1))
    places = [f"{i} {line} 1" for i, (_, line) in enumerate(frames, 1)]
    callers = ["", *(f", function_name f, inlined_at {place}" for place in places)]
    code = "".join(
        f".loc {place}{caller}\n" for place, caller in zip(places, callers, strict=False)
    )
    return Launch(ptx.kernel(code + "trap;", prelude=files))


@pytest.mark.parametrize(
    ("frames", "source"),
    [
        ([("main.cu", 9), ("gemm.cuh", 30), (MAINLOOP, 410), (WRAPPER, 705)], "gemm.cuh:30"),
        ([(f"{CUTLASS}/cutlass/kernel.h", 9), (MAINLOOP, 410), (WRAPPER, 705)], "mainloop.hpp:410"),
        ([("include/mine.cuh", 3), ("/usr/local/cuda/include/cuda_fp16.hpp", 8)], "mine.cuh:3"),
        ([("model.py", 5), ("/v/site-packages/triton/language/standard.py", 8)], "model.py:5"),
        ([(WRAPPER, 705)], "copy_sm90_tma.hpp:705"),
    ],
)
def test_a_site_leads_with_the_frame_nearest_to_the_user(tcsim, frames, source):
    (site,) = tcsim.finding(trap_inlined_in(*frames))["sites"]
    assert site["source"] == source
    assert site["inlined"] == [f"{name.split('/')[-1]}:{line}" for name, line in frames[::-1]]
    assert "code" not in site


@pytest.mark.parametrize(
    ("inside", "after", "line"), [("trap;", "", 7), ("", ".loc 1 8 1\ntrap;", 8)]
)
def test_inline_assembly_has_the_line_of_its_statement(tcsim, inside, after, line):
    code = f".loc 1 7 1\n// begin inline asm\n.loc 1 30 1\n{inside}\n// end inline asm\n{after}"
    (site,) = tcsim.finding(Launch(ptx.kernel(code, prelude='.file 1 "k.py"')))["sites"]
    assert site["source"] == f"k.py:{line}"


def test_the_line_is_quoted_as_plain_text(tcsim):
    (tcsim.folder / "k.cu").write_bytes(b"first\r\n\twait(\x1b[2Jfull);  \r\n")
    text = tcsim.run(trap_inlined_in(("k.cu", 2), (WRAPPER, 705)), "--read-from=.", status=1)
    assert "      | wait( [2Jfull);\n      inlined: copy_sm90_tma.hpp:705 < k.cu:2\n" in text


def test_an_asm_statement_is_quoted_from_its_start(tcsim):
    (tcsim.folder / "k.cu").write_text(
        'f();\n  asm volatile(\n    "trap;"\n    :: "r"(x)\n    : "memory");\n'
    )
    assert '      | asm volatile("trap;"\n' in tcsim.run(
        trap_inlined_in(("k.cu", 5)), "--read-from=.", status=1
    )


@pytest.mark.parametrize("name", ["k.cu", ".", "/dev/null"])
def test_a_line_that_is_not_there_is_not_quoted(tcsim, name):
    (tcsim.folder / "k.cu").write_text("only one line")
    assert " | " not in tcsim.run(trap_inlined_in((name, 2)), "--read-from=/", status=1)


def test_nvcc_s_inlined_calls_in_a_file_with_a_non_ascii_name(tcsim):
    source = tcsim.folder / "größe 行列.cu"
    source.write_text(
        "__device__ void put(int* p) { *p = 1; }  // à\n__global__ void k(int* p) {\n  put(p);\n}\n"
    )
    launch = Launch(compilers.nvcc(source, "sm_80", "-lineinfo"), args=[{"u64": 0}])
    (site,) = tcsim.finding(launch, "--read-from=.")["sites"]
    assert site["inlined"] == [f"{source.name}:1", f"{source.name}:3"]
    assert site["code"] == "__device__ void put(int* p) { *p = 1; }  // à"
