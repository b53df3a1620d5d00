"""why shows the arithmetic of an epilogue, and takes the shape of a tensor map."""

import json

import numpy as np

from tests.sim.inspect.test_why import TRACES, tile_product
from tests.sim.products.test_faults import fragments_from_global
from tests.support import ptx


def expression_of(tcsim, launch, element):
    return json.loads(tcsim("why", launch, element, "--json")).get("expression")


def test_each_factor_of_an_epilogue_has_its_element_and_its_line(tcsim):
    epilogue = """ld.global.b32 %r40, [%d+516]; ld.global.u16 %h0, [%d+522]; mov.b32 %r41, {0, %h0};
        mul.f32 %r42, %r40, 0f40000000; fma.rn.f32 %r43, %r30, %r42, %r41;
        max.f32 %r44, %r43, 0f00000000; st.global.b32 [%rd2], %r44;"""
    launch = fragments_from_global(range(4), range(2), [], epilogue)
    launch.buffers["a"] += 1
    launch.buffers["b"] += 2
    launch.buffers["d"][16, 1:3] = 3, -5
    found = expression_of(tcsim, launch.save(tcsim.folder / "launch"), "d[1,2]")
    assert found["text"] == "max(d[16,2] + P1 * d[16,1] * 2, 0)"
    parts = {part["name"]: part for part in found["parts"]}
    assert {name: part["value"] for name, part in parts.items()} == {
        "d[16,2]": "-5",
        "P1": "32",
        "d[16,1]": "3",
    }
    assert parts["P1"]["is"] == "1 MMA of a[1,0]..a[1,15] and b[2,0]..b[2,15]"
    assert parts["d[16,1]"]["used_at"] == f"ptx {ptx.line_of(launch.ptx, 'mul.f32')}"


def test_a_plain_sum_has_no_expression(tcsim):
    assert expression_of(tcsim, TRACES / "pipelined", "d[19,21]") is None


def test_attention_shows_its_row_maximum(tcsim):
    found = expression_of(tcsim, TRACES / "attention_sm80_fp16", "out[0,3,5]")
    meanings = " ".join(part["is"] for part in found["parts"])
    assert "ex2(" in found["text"] + meanings
    assert "max(" in meanings
    assert "of q[0,3,0]..q[0,3,31] and k[0," in meanings


def test_a_flat_buffer_has_the_shape_of_its_tensor_map(tcsim):
    launch = tile_product(128, 1024, 0x4000004000010080)
    launch.buffers["a"] = np.ravel(launch.buffers["a"])
    launch.save(tcsim.folder / "launch")
    assert "a[3,0]..a[3,15]" in tcsim("why", "launch", "d[3,1]")
    assert tcsim("why", "launch", "a[3,5]").startswith("a[3,5] = 0x5a28 (197)")
    assert "whose shape is [64, 64]" in tcsim("why", "launch", "a[64,0]", status=2)
