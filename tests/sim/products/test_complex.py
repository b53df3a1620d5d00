"""A complex product pairs a real part with an imaginary one, which is no wrong layout."""

import numpy as np
import pytest

from tests.kernels import blackwell
from tests.support import compilers
from tests.support.launch import Launch, integers, pointers

# The strides along a line, along k and from part to part.
LAYOUTS = {
    "interleaved": (32, 2, 1),
    "interleaved_transposed": (2, 16, 1),
    "planar": (16, 1, 128),
    "planar_rows": (32, 1, 16),
}
OUTPUTS = {"interleaved": (2, 1), "planar": (1, 64)}


def launch(a_layout, b_layout, output, alpha=1, fault=0):
    buffers, matrices = {"d": np.zeros(128)}, []
    for seed, (name, layout) in enumerate({"a": a_layout, "b": b_layout}.items()):
        buffers[name] = np.float64(blackwell.small(seed, 16, 16)).ravel()
        places = np.tensordot(LAYOUTS[layout], np.indices((8, 16, 2)), 1)
        matrices.append(buffers[name][places] @ [1, 1j])
    product = (alpha * matrices[0] @ matrices[1].T).view("f8").reshape(64, 2)
    return Launch(
        compilers.nvcc("tests/sim/products/complex_product.cu", "sm_80"),
        buffers,
        pointers("a", "b", "d")
        + integers(
            *LAYOUTS[a_layout], *LAYOUTS[b_layout], *OUTPUTS[output], int(alpha.imag), fault
        ),
        block=(32, 1, 1),
        expect={"d": (product.T if output == "planar" else product).ravel() + 0.0},
    )


@pytest.mark.parametrize("alpha", [1, 1 + 2j])
@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("b_layout", LAYOUTS)
@pytest.mark.parametrize("a_layout", LAYOUTS)
def test_a_right_product_has_no_warning(tcsim, a_layout, b_layout, output, alpha):
    right = launch(a_layout, b_layout, output, alpha).save(tcsim.folder / "right")
    assert tcsim.report("run", right)["findings"] == []


def test_explain_says_what_it_leaves_open(tcsim):
    right = launch("interleaved", "interleaved", "interleaved").save(tcsim.folder / "right")
    assert tcsim("explain", right).count("the parts of complex numbers") == 1


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_scattered_tile_is_still_named(tcsim, layout):
    wrong = launch(layout, layout, "interleaved", fault=1).save(tcsim.folder / "wrong")
    assert "layout" in [each["kind"] for each in tcsim.report("run", wrong, status=1)["findings"]]
