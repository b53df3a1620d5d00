"""Faulty programs, and programs that need machine code, in the frameworks that `make test` does not
install. Each runs under an `exec` of its own."""

import sys

import pytest

from tests.apps.cuda.programs import execute

# The line that ends in a comment is the one that the finding must name.
FAULTS = {
    "numba": """from numba import cuda, float32
@cuda.jit
def reverse(x):
    cells = cuda.shared.array(64, float32)
    cells[cuda.threadIdx.x] = cuda.threadIdx.x  # race
    x[cuda.threadIdx.x] = cells[63 - cuda.threadIdx.x]
reverse[1, 64](cuda.device_array(64))""",
    "warp": """import warp as wp
@wp.kernel
def shift(x: wp.array(dtype=float)):
    x[wp.tid() + 1] = 1.0  # out-of-bounds
wp.launch(shift, 64, [wp.zeros(64)])""",
    "cutile": """import cuda.tile as ct, torch
@ct.kernel
def mark(x):
    ct.store(x, index=(0,), tile=ct.full((32,), ct.bid(0), ct.int32))  # race
ct.launch(0, (2, 1, 1), mark, (torch.zeros(32, dtype=torch.int32, device="cuda"),))""",
    "mosaic": """import jax
from jax.experimental.pallas import mosaic_gpu
def mark(out):
    out[...] = jax.numpy.full(128, jax.lax.axis_index("x"))  # race
print(mosaic_gpu.kernel(mark, jax.ShapeDtypeStruct((128,), "int32"), grid=(2,), grid_names=("x",))())""",
}
OVERRUN_IN_PALLAS = """import jax
from jax.experimental import pallas as pl
from jax.experimental.pallas import triton
def mark(out):
    out[pl.ds(32 * pl.program_id(0) + 8, 32)] = jax.numpy.full(32, 1)
shape, parameters = jax.ShapeDtypeStruct((64,), "int32"), triton.CompilerParams()
print(pl.pallas_call(mark, shape, grid=(2,), compiler_params=parameters)())"""
MACHINE_CODE = {
    "cudnn": "import jax; x = jax.numpy.ones((1, 8, 8, 8)); print(jax.lax.conv(x, x, (1, 1), 'SAME'))",
    "libcufft": "import jax; print(jax.numpy.fft.fft(jax.numpy.ones(64)))",
    "warp.so": "import warp as wp; wp.utils.array_scan(wp.ones(8), wp.zeros(8))",
}


def run(tcsim, text, status):
    (tcsim.folder / "main.py").write_text(text)
    return execute(tcsim, "--", sys.executable, "main.py", status=status)


@pytest.mark.parametrize("name", FAULTS)
def test_a_finding_names_its_line_of_python(tcsim, name, request):
    if name == "cutile":
        request.getfixturevalue("tileiras")
    before, _, after = FAULTS[name].partition("  # ")
    printed = run(tcsim, FAULTS[name], 1)
    assert f"error[{after.split()[0]}]" in printed
    assert f"main.py:{len(before.splitlines())} " in printed


def test_an_array_of_jax_has_exact_bounds(tcsim):
    assert "writes 4 bytes at offset 256" in run(tcsim, OVERRUN_IN_PALLAS, 1)


@pytest.mark.parametrize("library", MACHINE_CODE)
def test_a_library_of_machine_code_is_named(tcsim, library):
    assert library in run(tcsim, MACHINE_CODE[library], 3).lower()
