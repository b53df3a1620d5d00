import re

import pytest

from tests.conftest import BINARY
from tests.support import compilers


@pytest.mark.release
def test_tmem_and_descriptor_layouts_are_cutes(tmp_path):
    program = tmp_path / "cute_layouts"
    library = BINARY.parents[1] / "ref/libtcsim_ref.a"
    includes = ["-I.", "-Iinclude", f"-I{compilers.CUTLASS}"]
    sources = ["-x", "c++", "-std=c++20", "-w", "-c", "tests/ref/cute_layouts.cu"]
    compilers.output_of(compilers.nvcc_path(), *includes, *sources, "-o", f"{program}.o")
    compilers.output_of("g++", f"{program}.o", library, "-lfmt", "-o", program)
    output = compilers.output_of(program)
    assert "differs" not in output, re.findall("differs.*", output)
    assert int(re.search(r"(\d+) compared, 0 differ", output)[1]) > 200_000
