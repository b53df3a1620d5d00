"""--expect holds a kernel to the product that its author declares."""

import json
import shutil

import numpy as np
import pytest

from tests.apps.cuda.programs import build, execute, ptx_only
from tests.sim.products.tiled import Fault, tiled
from tests.support.launch import ROOT

TRACES = ROOT / "traces/kernels"
PLAIN = "d[m,n] = a[m,k] * b[n,k]"
SHUFFLED = "d[m,n] = a[m,k] * b[n/8,k/16,n%8,k%16]"


def run(tcsim, launch, product, status):
    launch.expect = {}
    folder = launch.save(tcsim.folder / "launch")
    return tcsim.report("run", folder, "--expect", product, status=status)


@pytest.mark.parametrize(
    ("options", "product"),
    [
        ({}, PLAIN),
        ({"depth": 80}, "d[i,j] = sum over k < 80 of b[j,k]*a[i,k]"),
        ({"kernel": "shuffled"}, SHUFFLED),
        ({"kernel": "quantised"}, PLAIN),
        ({"kernel": "quantised", "packing": 1}, "d[m,n] = a[m,k] * b[k/8,n,k%8]"),
        ({"kernel": "quantised", "packing": 2}, "d[m,n] = a[m,k] * b[n,k/8,k%2,k/2%4]"),
    ],
)
def test_the_declared_product_is_proved(tcsim, options, product):
    (found,) = run(tcsim, tiled(**options), product, 0)["products"]
    assert (found["verdict"], found["declared"]) == ("proved", product)


@pytest.mark.parametrize(
    ("options", "product", "says"),
    [
        ({"kernel": "shuffled"}, PLAIN, "d[0,1] gets a[0,0] * b[0,16] in place of a[0,0] * b[1,0]"),
        ({"kernel": "quantised", "packing": 2}, PLAIN, "d[0,0] gets a[0,1] * b[0,4] in place of"),
        ({}, SHUFFLED, "d[0,1] gets"),
        ({}, "d[m,n] = a[m,k] * a[n,k]", "d gets a product of other arrays"),
        ({}, "d[m,n] = sum over k < 100 of a[m,k] * b[n,k]", "b[0,100], which is beyond the sum"),
        ({"fault": Fault.last_tile_left_out}, PLAIN, "d[0,0] lacks a[0,64] * b[0,64]"),
        ({"fault": Fault.stale_end_of_k, "depth": 80}, PLAIN, "gets a[0,16] * b[0,16] twice"),
        ({"fault": Fault.half_of_the_rows}, PLAIN, "no MMA reads row 16 of A"),
        ({"fault": Fault.edge_tile_unswizzled}, PLAIN, "d[65,0] gets a[65,8] * b[0,0] in place"),
    ],
)
def test_any_other_product_is_an_error_with_its_first_wrong_element(tcsim, options, product, says):
    (finding,) = run(tcsim, tiled(**options), product, 1)["findings"]
    assert (finding["rule"], finding["severity"]) == ("layout/declared", "error")
    assert says in finding["message"]


def test_a_square_operand_is_not_taken_for_its_transpose(tcsim):
    run(tcsim, tiled(depth=16), "d[m,n] = a[m,k] * b[n,k]", 0)
    shutil.rmtree(tcsim.folder / "launch")
    (finding,) = run(tcsim, tiled(depth=16), "d[m,n] = a[m,k] * b[k,n]", 1)["findings"]
    assert "d[0,1] gets a[0,0] * b[1,0] in place of a[0,0] * b[0,1]" in finding["message"]


def test_the_fix_is_the_one_that_gives_the_declared_product(tcsim):
    shutil.copytree(TRACES / "specialised_fp16", tcsim.folder / "job")
    file = tcsim.folder / "job/launch.json"
    tcsim("explain", "job", "--expect", PLAIN)
    file.write_text(file.read_text().replace('"swizzle": 128', '"swizzle": 0', 1))
    (finding,) = json.loads(tcsim("explain", "job", "--expect", PLAIN, "--json", status=1))[
        "findings"
    ]
    assert "d[1,0] gets a[1,8] * b[0,0] in place of a[1,0] * b[0,0]" in finding["message"]
    assert "with the 128-byte swizzle in the tensor map" in finding["help"]


def test_the_settings_file_declares_products_by_kernel(tcsim):
    (tcsim.folder / "tcsim.toml").write_text(f'expect = ["{SHUFFLED} @kernel=plain"]')
    assert "error[layout]" in tcsim.run(tiled(), status=1)
    tcsim("run", TRACES / "pipelined", TRACES / "locks")


def test_a_product_that_nothing_stores_is_not_checked(tcsim):
    launch = tiled()
    launch.buffers["e"] = np.zeros((80, 16), "f4")
    report = run(tcsim, launch, "e[m,n] = a[m,k] * b[n,k]", 3)
    assert report["unchecked"][0].endswith("[unproved]")


@pytest.mark.parametrize(
    ("product", "says"),
    [
        ("d[m,n] = a[m,k] b[n,k]", "expected `*` at 'b[n,k]'"),
        ("d[m,n] = a[m,k] * b[n,k", "expected `]` at the end"),
        ("d[m,n] = a[m,k] * b[n,j]", "k must be an index of at least two"),
        ("d[m,n] = a[m,k] * b[n,k/8,k%4]", "b must have all of k once"),
        ("d[m,n] = a[m,k] * b[n,k/0]", "a number from 1"),
        ("d[m,n] = a[m,k] * w[n,k]", "the launch has no buffer 'w'"),
        ("", "expected the name of an array"),
    ],
)
def test_a_bad_declaration_is_refused(tcsim, product, says):
    assert says in tcsim("explain", TRACES / "pipelined", "--expect", product, status=2)


PROGRAM = """#include "{source}"
int main() {{
  __half* a;
  cudaMalloc(&a, 1 << 16);
  cudaMemset(a, 0, 1 << 16);
  shuffled<<<2, 32>>>(a + 8, a + 8192, reinterpret_cast<float*>(a + 16384), 64, 64, 0);
  return cudaDeviceSynchronize();
}}"""


def test_a_program_s_arrays_start_at_its_arguments(tcsim):
    source = tcsim.folder / "program.cu"
    source.write_text(PROGRAM.format(source=ROOT / "tests/sim/products/tiled.cu"))
    program = build(source, tcsim.folder / "program", ptx_only("sm_80"), "-lineinfo")

    def declare(product, status):
        return execute(tcsim, "--expect", product, "--", program, status=status)

    declare(f"{SHUFFLED} for k < 64", 0)
    declare("y[m,n] = x[m,k] * w[n/8,k/16,n%8,k%16] for k < 64", 0)
    assert "in place of a[0,0] * b[1,0]" in declare(f"{PLAIN} for k < 64", 1)
    assert "[unproved]" in declare(SHUFFLED, 3)
    assert "[unproved]" in declare(f"{PLAIN} @kernel=plain", 3)
