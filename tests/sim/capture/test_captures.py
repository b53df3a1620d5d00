"""What `exec --capture` saves of pointers.cu, whose launches must then run alone."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.apps.cuda.programs import build, ptx_only
from tests.conftest import Tcsim

pytestmark = pytest.mark.release

SOURCE = Path(__file__).with_name("pointers.cu")


def build_pointers(folder, arch="sm_90a"):
    return build(SOURCE, folder / "pointers", ptx_only(arch), "-lineinfo")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("captures")
    Tcsim(folder)("exec", "--arch=sm_90a", "--capture=saved", "--", build_pointers(folder))
    return folder / "saved"


def capture(saved, kernel):
    (folder,) = saved.glob(f"*-{kernel}")
    return folder


def description(saved, kernel):
    return json.loads((capture(saved, kernel) / "launch.json").read_text())


def tile_of_retargeted_map():
    tile = 1000 + np.arange(256, dtype="f4").reshape(8, 32)[:4, :16]
    tile[3] = 0
    return tile.ravel()


@pytest.mark.parametrize(
    ("kernel", "buffer", "expected"),
    [
        ("sum_range", "total", np.float32([sum(range(10, 256))])),
        ("read_table", "found", np.float32([0, 6, 12, 18])),
        ("apply", "results", np.int32([4, -3, 16, -5])),
        ("drain_list", "digits", np.int32([4321])),
        ("load_tile", "copy", tile_of_retargeted_map()),
    ],
)
def test_a_capture_runs_alone(tcsim, saved, kernel, buffer, expected):
    tcsim("run", capture(saved, kernel), "--out=out")
    result = np.load(tcsim.folder / f"out/{buffer}.npy")
    np.testing.assert_array_equal(result.view(expected.dtype), expected, strict=True)


def test_a_number_that_looks_like_a_pointer_stays_a_number(saved):
    launch = description(saved, "look_alike")
    fields = launch["args"][0]["struct"]["fields"]
    assert [field["at"] for field in fields] == [0, 8]
    assert all(entry.keys() <= {"data", "bytes", "as"} for entry in launch["buffers"].values())
    given = np.load(capture(saved, "look_alike") / f"{fields[0]['buffer']}.npy")
    assert given.dtype == np.int8
    assert given[64:72].any()
    assert (np.delete(given, range(64, 72)) == 1).all()


def test_only_the_words_that_hold_addresses_are_left_out(tcsim, saved):
    launch = description(saved, "fill_table")
    assert launch["buffers"]["table"]["addresses"] == [[at, 8] for at in (0, 16, 32, 48)]
    folder = shutil.copytree(capture(saved, "fill_table"), tcsim.folder / "trace")
    launch["buffers"]["table"]["expect"] = "expected.npy"
    (folder / "launch.json").write_text(json.dumps(launch))
    np.save(folder / "expected.npy", np.int64([-1, 0, -1, 3, -1, 6, -1, 9]))
    assert "4 words that hold addresses are left out" in tcsim("run", folder)
    np.save(folder / "expected.npy", np.int64([-1, 0, -1, 3, -1, 7, -1, 9]))
    assert "table[5]" in tcsim("run", folder, status=1)


def test_buffers_have_their_names_types_and_shapes(tcsim, saved):
    folder = capture(saved, "convert")
    source = (np.arange(24 * 64) % 100).astype("f2").reshape(24, 64)
    np.testing.assert_array_equal(np.load(folder / "source.npy"), source, strict=True)
    assert "negated[17,6] = 0xc2bc (-94)" in tcsim("why", folder, "negated[17,6]")
    assert "negated[1094] = 0xc2bc (-94)" in tcsim(
        "why", folder, "negated[1094]", "--as=negated=bf16[1536]"
    )
    assert "takes 8 bytes" in tcsim("run", folder, "--as=negated=f32[2]", status=2)


def test_processes_share_one_folder_of_captures(tcsim, saved):
    twice = ["sh", "-c", '"$0" & "$0" && wait $!', saved.with_name("pointers")]
    tcsim("exec", "--arch=sm_90a", "--capture=both", "--", *twice)
    numbers = sorted(int(folder.name[:4]) for folder in (tcsim.folder / "both").iterdir())
    assert numbers == list(range(1, 2 * len(list(saved.iterdir())) + 1))


def test_a_capture_by_the_first_release_still_runs(tcsim):
    """It is of `gather` in tests/apps/cuda/captured.cu."""
    tcsim("run", Path(__file__).with_name("released"), "--out=out")
    result = np.load(tcsim.folder / "out/buffer3.npy").view("i4")
    np.testing.assert_array_equal(result, 3 * np.arange(1, 5)[::-1] + 100)


def test_a_launch_that_faults_keeps_the_pointers_that_it_did_not_reach(tcsim):
    program = build(SOURCE.with_name("stopped.cu"), tcsim.folder / "stopped", ptx_only("sm_80"))
    tcsim("exec", "--arch=sm_80", "--capture=saved", "--", program, status=1)
    fields = description(tcsim.folder / "saved", "look_up")["args"][0]["struct"]["fields"]
    assert [field["at"] for field in fields] == [0, 40]
    assert "out-of-bounds" in tcsim("run", "saved", status=1)
