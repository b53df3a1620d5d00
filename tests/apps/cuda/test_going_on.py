"""What a program gets after a fault that a card most often survives, and from its build's options."""

import numpy as np
import pytest

from tests.apps.cuda.programs import build, execute
from tests.support import ptx
from tests.support.launch import Launch

pytestmark = pytest.mark.release


def built(tcsim, text, *flags):
    (tcsim.folder / "main.cu").write_text(f"#include <cstdio>\n{text}")
    return build(tcsim.folder / "main.cu", tcsim.folder / "main", *(flags or ["-arch=sm_90a"]))


def with_main(kernel, launch):
    return f"""{kernel}
    int main() {{
      int *d, value = 0;
      cudaMalloc(&d, 256);
      cudaMemset(d, 0, 256);
      {launch};
      int first = cudaDeviceSynchronize();
      cudaGetLastError();
      int second = cudaMemcpy(&value, d, 4, cudaMemcpyDefault);
      printf("%d %d value %x\\n", first, second, value);
    }}"""


@pytest.mark.parametrize(("index", "statuses"), [(64, "0 0 "), (-1, "0 0 "), (1 << 24, "700 700 ")])
def test_only_a_wild_access_ends_all_later_work(tcsim, index, statuses):
    text = with_main("__global__ void k(int* d, int i) { d[i] = 1; }", f"k<<<1, 1>>>(d, {index})")
    assert statuses in execute(tcsim, "--", built(tcsim, text), status=1)


def test_a_launch_finishes_after_a_small_overrun(tcsim):
    kernel = """__global__ void k(int* d) {
      const int beyond = d[threadIdx.x + 1];
      __syncthreads();
      d[threadIdx.x + 64] = 5;
      d[threadIdx.x] = threadIdx.x == 63 ? beyond : 9;
    }"""
    program = built(tcsim, with_main(kernel, "k<<<1, 64>>>(d)"))
    printed = execute(tcsim, "--", program, status=1)
    assert "0 0 value 9" in printed
    assert printed.count("error[") == printed.count("tcsim rules out-of-bounds/buffer") == 2
    assert "0 0 value 9" in execute(tcsim, "--skip-checks=k", "--", program, status=1)
    assert "700 0 " in execute(tcsim, "--no-check", "--", program, status=1)
    assert "700 0 " in execute(tcsim, "--capture=saved", "--", program, status=1)
    assert "out-of-bounds/buffer" in tcsim("run", "saved", status=1)


def test_an_access_across_the_end_stops_only_its_launch(tcsim):
    launch = "int2* e; cudaMalloc(&e, 12); k<<<1, 2>>>(e)"
    text = with_main("__global__ void k(int2* e) { e[threadIdx.x] = {1, 2}; }", launch)
    assert "700 0 " in execute(tcsim, "--", built(tcsim, text), status=1)


def test_a_race_gives_the_results_of_warps_that_keep_pace(tcsim):
    kernel = """__global__ void k(int* d, int rounds) {
      __shared__ int cells[64];
      cells[threadIdx.x] = threadIdx.x;
      for (int i = 0; i < rounds; ++i) asm volatile("pmevent 0;" ::: "memory");
      d[threadIdx.x] = cells[threadIdx.x ^ 32];
    }"""
    printed = execute(tcsim, "--", built(tcsim, with_main(kernel, "k<<<1, 64>>>(d, 40)")), status=1)
    assert "race/between-warps" in printed
    assert "value 20" in printed


def test_a_copy_that_races_with_a_store_takes_longer(tcsim):
    kernel = """__global__ void k(int* d) {
      __shared__ int cell;
      unsigned at = __cvta_generic_to_shared(&cell);
      if (threadIdx.x == 0) asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(at), "l"(d + 1));
      if (threadIdx.x == 32) cell = 7;
      asm volatile("cp.async.wait_all;" ::: "memory");
      __syncthreads();
      if (threadIdx.x == 0) *d = cell + 1;
    }"""
    assert "value 1" in execute(
        tcsim, "--", built(tcsim, with_main(kernel, "k<<<1, 64>>>(d)")), status=1
    )


# (1 + 2^-12)^2 - 1 is 2^-11 + 2^-24, and a product that is rounded first loses the 2^-24.
@pytest.mark.parametrize(
    ("flags", "value"),
    [([], "3a000400"), (["-Xptxas=--fmad=false"], "3a000000"), (["-Xptxas=-O0"], "3a000000")],
)
def test_the_options_of_ptxas_decide_fusion(tcsim, flags, value):
    kernel = """__global__ void k(int* d, float x) {
      asm("{ .reg .f32 t; mul.f32 t, %1, %1; sub.f32 %0, t, 1.0; }" : "=f"(x) : "f"(x));
      *d = __float_as_int(x);
    }"""
    text = with_main(kernel, "k<<<1, 1>>>(d, 1 + 0x1p-12f)")
    assert f"value {value}" in execute(tcsim, "--", built(tcsim, text, "-arch=sm_90a", *flags))


def test_newer_ptx_never_runs_in_place_of_the_machine_code_that_a_card_takes(tcsim):
    text = with_main("__global__ void k(int* d) { *d = 1; }", "k<<<1, 1>>>(d)")
    codes = ["-gencode=arch=compute_90,code=sm_90", "-gencode=arch=compute_90a,code=compute_90a"]
    printed = execute(tcsim, "--", built(tcsim, text, *codes), status=3)
    assert "a card would take the machine code for sm_90" in printed


@pytest.mark.parametrize(("c", "rules"), [("%r0", ["compiler/fp8-shared-sum"]), ("%r1", [])])
def test_a_known_miscompile_is_a_warning(tcsim, c, rules):
    code = f"""mma.sync.aligned.m16n8k32.row.col.f16.e4m3.e4m3.f16
        {{%r0, %r1}}, {ptx.registers(2, 4)}, {ptx.registers(6, 2)}, {{%r0, {c}}};"""
    folder = Launch(ptx.kernel(code)).save(tcsim.folder / "launch")
    assert [finding["rule"] for finding in tcsim.report("run", folder)["findings"]] == rules


@pytest.mark.parametrize(
    ("arch", "rules"), [("sm_90a", ["compiler/cp-async-cache-hint"]), ("sm_80", [])]
)
def test_a_copy_with_a_cache_hint_is_a_warning_from_hopper_on(tcsim, arch, rules):
    code = """.shared .align 16 .b8 tile[16];
        createpolicy.fractional.L2::evict_first.b64 %rd1, 1.0;
        @%first cp.async.cg.shared.global.L2::cache_hint [tile], [%out], 16, %rd1;
        cp.async.wait_all;
        mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%r0, %r1}, {%r2, %r3}, {%r4}, {%r0, %r1};"""
    launch = Launch(ptx.kernel(code, "out", target=arch), {"out": np.zeros(4, np.uint32)})
    findings = tcsim.report("run", launch.save(tcsim.folder / "launch"))["findings"]
    assert [finding["rule"] for finding in findings] == rules
