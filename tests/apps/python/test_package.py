"""import tcsim. These also run against the installed wheel, so they need nothing of the checkout."""

import signal
import threading
import time

import ml_dtypes
import numpy as np
import pytest
import tcsim
from tcsim import packing

F16 = "mma.m16n8k16.f32.f16.f16.f32"
NVFP4 = "tcgen05.mma.cta_group::1.kind::mxf4nvf4.block_scale.block16.m128n8k64.f32.e2m1.e2m1.ue4m3"
RANDOM = np.random.default_rng(0)
HEAD = ".version 8.0\n.target sm_90\n.address_size 64\n"
SCALE = (
    HEAD
    + """.entry scale(.param .u64 from, .param .u64 to, .param .f32 by) {
  .reg .b64 %a, %b; .reg .b32 %t, %x, %y;
  ld.param.u64 %a, [from]; ld.param.u64 %b, [to]; ld.param.f32 %y, [by]; mov.u32 %t, %tid.x;
  mad.wide.u32 %a, %t, 4, %a; mad.wide.u32 %b, %t, 4, %b;
  ld.global.f32 %x, [%a]; mul.f32 %x, %x, %y; st.global.f32 [%b], %x; }"""
)


def integers(*shape):
    return RANDOM.integers(-4, 5, shape).astype(np.float64)


def test_a_product_of_ml_dtypes_is_exact():
    a, b, sfa, sfb = integers(5, 64), integers(64, 7), 2 ** integers(5, 4), 2 ** integers(4, 7)
    scales = {"sfa": sfa.astype(ml_dtypes.float8_e4m3fn), "sfb": sfb}
    d = tcsim.gemm(
        NVFP4,
        a.astype(ml_dtypes.float4_e2m1fn),
        b.astype(ml_dtypes.bfloat16),
        arch="sm_100a",
        **scales,
    )
    assert d.dtype == np.float32
    np.testing.assert_array_equal(d, np.float32((a * sfa.repeat(16, 1)) @ (b * sfb.repeat(16, 0))))


def test_a_dot_product_is_cut_as_each_chip_cuts_it():
    a = np.float16([[1, 2**-12, 2**-12, 2**-12, 2**-12]])
    b = np.float16([[1, 2**-13, 2**-13, 2**-13, 2**-13]])
    assert [tcsim.dot(F16, a, b, arch=arch)[0] for arch in ("sm_80", "sm_90a")] == [1, 1 + 2**-23]


def test_rounding_is_told_and_bad_input_is_named():
    with pytest.warns(UserWarning, match="not exact in f16"):
        tcsim.dot(F16, [[0.1]], [[1.0]], arch="sm_80")
    with pytest.raises(tcsim.InputError, match="b has shape"):
        tcsim.gemm(F16, integers(2, 3), integers(4, 2), arch="sm_80")
    with pytest.raises(tcsim.InputError, match="3 parameters"):
        tcsim.run(SCALE, 1)


def test_a_kernel_works_on_the_callers_own_memory():
    values = np.arange(64, dtype=np.float32)
    result = tcsim.run(SCALE, values[:32], values[32:], 3, block=32)
    np.testing.assert_array_equal(values[32:], 3 * np.arange(32))
    assert np.shares_memory(result.buffers["arg0"], values)


def test_torch_tensors_are_not_copied():
    torch = pytest.importorskip("torch")
    values = torch.arange(64.0, requires_grad=True)
    tcsim.run(SCALE, values, values[32:], 0.5, block=32)
    assert values[63] == 15.5
    ones = torch.ones(3, 16, dtype=torch.bfloat16)
    assert tcsim.gemm("mma.m16n8k16.f32.bf16.bf16.f32", ones, ones.T, arch="sm_80")[0, 0] == 16


def test_an_exception_carries_the_findings():
    short = np.zeros(8, np.float32)
    with pytest.raises(tcsim.KernelError, match="buffer 'x'") as caught:
        tcsim.run(tcsim.Launch(SCALE, {"x": short, "y": short, "by": 1.0}))
    (finding,) = caught.value.findings
    assert (finding.kind, finding.sites[0].instruction) == ("out-of-bounds", "ld.global.f32")
    assert "&#x27;x&#x27;" in caught.value.result._repr_html_()


def test_a_saved_launch_runs_and_explains_itself(tmp_path):
    x, y = np.arange(32, dtype=np.float32), np.zeros(32, np.float32)
    tcsim.Launch(SCALE, {"x": x, "y": y, "by": np.float32(2)}).save(tmp_path / "saved")
    assert tcsim.compare(2 * x, tcsim.run(tmp_path / "saved").buffers["y"]) is None
    assert "x[5]" in tcsim.why(tmp_path / "saved", "y[5]").text
    assert not y.any()


def test_a_tensor_map_is_made_from_its_array():
    ptx = (
        HEAD
        + """.entry k(.param .align 64 .b8 map[128]) { .shared .align 128 .b8 tile[128]; .reg .b64 %m;
      st.shared.u32 [tile], 7; fence.proxy.async; cvta.param.u64 %m, map;
      cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%m, {4, 2}], [tile];
      cp.async.bulk.commit_group; cp.async.bulk.wait_group 0; }"""
    )
    matrix = np.zeros((6, 16), np.int32)
    tcsim.run(ptx, tcsim.TensorMap(matrix[1:, 8:], [4, 1]), block=1, check=False)
    assert np.argwhere(matrix).tolist() == [[3, 12]]


def test_ctrl_c_stops_an_endless_kernel():
    def interrupt():
        time.sleep(0.2)  # This thread runs only if the kernel's has let go of the GIL.
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    count = ".reg .b64 n; .reg .pred p; again: add.u64 n, n, 1; setp.ne.u64 p, n, 0; @p bra again;"
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    threading.Thread(target=interrupt).start()
    with pytest.raises(KeyboardInterrupt):
        tcsim.run(HEAD + f".entry k() {{ {count} }}", max_steps=2**62)


def test_layouts_answer_and_draw():
    a = tcsim.layout(F16, "a", arch="sm_80")
    assert a.owners_of(9, 3)[["lane", "register", "bit"]].tolist() == [(5, 1, 16)]
    assert a._repr_html_().startswith("<iframe")
    split = tcsim.tile(F16, "c", arch="sm_80", atoms="(1,1,2)")
    assert split.owners_of(0, 0)["thread"].tolist() == [0, 32]
    assert "partial sums" in split.audit


def test_compare_names_a_pattern():
    x = RANDOM.normal(size=(32, 32))
    assert "transposed" in tcsim.compare(x, x.T)


def test_narrow_floats_are_packed_with_no_gaps():
    assert packing.pack([0.5, -6], "e2m1").tolist() == [0xF1]
    assert packing.pack([0.125, 0, 0, -7.5], "e2m3").tolist() == [1, 0, 0xFC]
    for format in ("e2m1", "e3m2", "e4m3", "bf16", "tf32", "s4", "f64"):
        values = integers(3, 8)
        np.testing.assert_array_equal(packing.unpack(packing.pack(values, format), format), values)


@pytest.mark.parametrize(
    ("value", "format"),
    [
        (5, "e2m1"),
        (np.nan, "e2m1"),
        (3, "ue8m0"),
        (-1, "ue4m3"),
        (8, "s4"),
        (1 + 2**-11, "tf32"),
        (2, "b1"),
    ],
)
def test_a_value_that_does_not_fit_is_named(value, format):
    with pytest.raises(tcsim.InputError, match=r"at \[1\]"):
        packing.encode([1, value], format)


def test_scale_tiles_are_where_the_instruction_reads_them():
    scales = 2 ** integers(130, 6)
    tiles = packing.pack_scales(scales, "ue4m3")
    owners = tcsim.layout(NVFP4.replace("n8", "n128"), "sfa-shared", arch="sm_100a").owners
    np.testing.assert_array_equal(
        packing.decode(tiles[0, 0, owners["address"]], "ue4m3"),
        scales[owners["row"], owners["col"]],
    )
    np.testing.assert_array_equal(packing.unpack_scales(tiles, "ue4m3", scales.shape), scales)


def test_packed_sparse_fragments_multiply_in_a_kernel():
    sparse = "mma.sp::ordered_metadata.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
    a = integers(16, 16) * RANDOM.permuted(np.tile([0, 0, 1, 1], (64, 1)), axis=1).reshape(16, 16)
    b = integers(16, 8)
    stored, metadata = packing.compress(a)
    np.testing.assert_array_equal(packing.expand(stored, metadata), a)
    parts = {"a": stored, "b": b, "metadata": metadata}
    words = np.vstack(
        [packing.pack_fragment(x, sparse, name, arch="sm_90a") for name, x in parts.items()]
    )
    ptx = (
        HEAD.replace("8.0", "8.5")
        + f""".entry k(.param .u64 words) {{ .reg .b32 %r<6>; .reg .b64 %p;
      ld.param.u64 %p, [words]; mov.u32 %r0, %tid.x; mad.wide.u32 %p, %r0, 4, %p; mov.b32 %r5, 0;
      {"".join(f"ld.global.b32 %r{i}, [%p+{128 * i}];" for i in range(5))}
      {sparse} {{%r0, %r1, %r2, %r3}}, {{%r0, %r1}}, {{%r2, %r3}}, {{%r5, %r5, %r5, %r5}}, %r4, 0;
      {"".join(f"st.global.b32 [%p+{128 * i}], %r{i};" for i in range(4))} }}"""
    )
    tcsim.run(ptx, words)
    np.testing.assert_array_equal(packing.unpack_fragment(words, sparse, "d", arch="sm_90a"), a @ b)
    with pytest.raises(tcsim.InputError, match=r"\[0, 0..3\]"):
        packing.compress(np.ones((1, 4)))


def test_a_struct_carries_pointers_and_a_tensor_map():
    ptx = (
        HEAD
        + """.entry k(.param .align 64 .b8 s[192]) {
  .reg .b64 %a, %b, %m; .reg .b32 %x, %y;
  ld.param.u32 %y, [s]; ld.param.u64 %a, [s+8]; ld.param.u64 %b, [s+16]; ld.param.u64 %m, [s+64];
  ld.global.u32 %x, [%a]; add.u32 %x, %x, %y; st.global.u32 [%b], %x;
  ld.global.u32 %x, [%m]; st.global.u32 [%b+4], %x; }"""
    )
    x, out, mapped = np.int32([5, 6]), np.zeros(2, np.int32), np.full((4, 4), 9, np.int32)
    inner = tcsim.Struct(x[1:], out)
    tcsim.run(ptx, tcsim.Struct(np.int32(10), inner, map=tcsim.TensorMap(mapped, [4, 4])), block=1)
    assert out.tolist() == [16, 9]  # A tensor map begins with its address.
    with pytest.raises(tcsim.InputError, match="16 bytes, but its parameter has 192"):
        tcsim.run(ptx, inner)
    with pytest.raises(tcsim.InputError, match=r"arg0\.0 is 7, whose size is unknown"):
        tcsim.run(ptx, tcsim.Struct(7))


@pytest.mark.parametrize("through_a_view", [False, True])
def test_a_kernel_may_read_a_read_only_array_but_not_write_it(through_a_view):
    both = np.ones(64, np.float32)
    frozen, free = (both[:32], both[32:]) if through_a_view else (both[:32].copy(), both[32:])
    frozen.flags.writeable = False
    tcsim.run(SCALE, frozen, free, 2.0)
    assert (free == 2).all()
    with pytest.raises(tcsim.InputError, match="writes to arg1, which is a read-only array"):
        tcsim.run(SCALE, free, frozen, 3.0)
    assert (frozen == 1).all()


def test_a_read_only_view_does_not_freeze_a_writable_argument():
    array = np.ones(32, np.float32)
    tcsim.run(SCALE, np.broadcast_to(array, 32), array, 2.0)
    assert (array == 2).all()


def test_a_launch_folder_reads_elsewhere_only_with_read_from(tmp_path):
    folder = tmp_path / "\x1b[2J"
    tcsim.Launch(SCALE, [np.ones(32, np.float32), np.zeros(32, np.float32), 2.0]).save(folder)
    (folder / "arg0.npy").rename(tmp_path / "shared.npy")
    (folder / "arg0.npy").symlink_to("../shared.npy")
    with pytest.raises(tcsim.InputError, match=r"u001b\[2J/arg0.npy: leads outside"):
        tcsim.run(folder)
    assert (tcsim.run(folder, read_from=[tmp_path]).buffers["arg1"] == 2).all()


def test_compare_takes_two_float_types_and_minds_shapes():
    values = np.arange(6.0).reshape(2, 3)
    for dtype in (ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float6_e3m2fn):
        assert tcsim.compare(values, values.astype(dtype)) is None
        assert "1 of the 6" in tcsim.compare(values, (2 * values).astype(dtype))
    assert "shapes differ" in tcsim.compare(values, values.reshape(3, 2))
