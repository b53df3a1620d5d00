"""A launch from a stranger reads nothing outside the folder that was named."""

import json
import os

import numpy as np
import pytest

from tests.support import ptx
from tests.support.launch import Launch

SECRET = "the secret line"


@pytest.fixture
def outside(tcsim):
    """A launch beside the folder `bug`, whose name begins the same way."""
    folder = Launch(ptx.kernel("", "out"), {"out": np.ones(4, "u4")}).save(tcsim.folder / "bug2")
    (folder / "notes.txt").write_text(SECRET + "\n")
    return folder


def launch_naming(tcsim, key, path):
    folder = Launch(ptx.kernel("", "out"), {"out": np.ones(4, "u4")}).save(tcsim.folder / "bug")
    description = json.loads((folder / "launch.json").read_text())
    (description if key == "ptx" else description["buffers"]["out"])[key] = str(path)
    (folder / "launch.json").write_text(json.dumps(description))
    return folder


def way_to(file, way):
    bug = file.parents[1] / "bug"
    bug.mkdir(exist_ok=True)
    (bug / "link").symlink_to(file)
    (bug / "folder").symlink_to(file.parent)
    return {
        "dots": f"../bug2/{file.name}",
        "absolute": file,
        "link": "link",
        "linked folder": f"folder/{file.name}",
    }[way]


WAYS = ["dots", "absolute", "link", "linked folder"]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("key", ["ptx", "data", "expect"])
def test_a_file_outside_is_read_only_if_the_user_says_so(tcsim, outside, key, way):
    launch_naming(tcsim, key, way_to(outside / ("kernel.ptx" if key == "ptx" else "out.npy"), way))
    assert "--read-from" in tcsim("run", "bug/launch.json", status=2)
    tcsim("run", "bug/launch.json", "--read-from", "bug2")


@pytest.mark.parametrize("command", [["run"], ["why"], ["explain"], ["view", "--out=page.html"]])
def test_every_command_refuses(tcsim, outside, command):
    launch_naming(tcsim, "data", outside / "out.npy")
    assert "leads outside" in tcsim(*command, "bug", status=2)


def test_launches_in_one_named_tree_may_share_files(tcsim, outside):
    launch_naming(tcsim, "data", "../bug2/out.npy")
    assert "2 passed" in tcsim("run", ".")
    assert "leads outside" in tcsim("run", "bug", outside, status=2)


def test_launch_json_may_not_be_a_link_to_elsewhere(tcsim, outside):
    (tcsim.folder / "bug").mkdir()
    (tcsim.folder / "bug/launch.json").symlink_to(outside / "notes.txt")
    assert "leads outside" in tcsim("run", "bug", status=2)


def test_a_fifo_is_not_waited_for(tcsim):
    os.mkfifo(launch_naming(tcsim, "data", "pipe") / "pipe")
    assert "not a regular file" in tcsim("run", "bug", status=2)


def all_output(tcsim, name, *flags):
    """What run, why and view say of kernels whose source file is `name`."""
    copy = "ld.global.u32 %r0, [%out+4]; st.global.u32 [%out], %r0;"
    for code, folder in (("trap;", "bug/trap"), (copy, "bug/store")):
        text = ptx.kernel(f".loc 1 1 1\n{code}", "out", prelude=f'.file 1 "{name}"')
        Launch(text, {"out": np.arange(4, dtype="u4")}, block=(1, 1, 1)).save(tcsim.folder / folder)
    tcsim("view", "bug/trap", "--out", "page.html", *flags)
    return [
        tcsim("run", "bug/trap", *flags, status=1),
        json.dumps(tcsim.report("run", "bug/trap", *flags, status=1)),
        tcsim("why", "bug/store", *flags),
        (tcsim.folder / "page.html").read_text(),
    ]


@pytest.mark.parametrize("name", ["{}/notes.txt", "bug2/notes.txt", "../../bug2/notes.txt"])
def test_source_outside_is_quoted_only_if_the_user_says_so(tcsim, outside, name):
    name = name.format(outside)
    assert not any(SECRET in text for text in all_output(tcsim, name))
    assert all(SECRET in text for text in all_output(tcsim, name, "--read-from", outside))


def test_source_inside_is_quoted_unless_it_is_a_link_to_elsewhere(tcsim, outside):
    (tcsim.folder / "bug/trap").mkdir(parents=True)
    (tcsim.folder / "bug/trap/k.cu").write_text("__trap();")
    (tcsim.folder / "bug/trap/link.cu").symlink_to(outside / "notes.txt")
    assert "| __trap();" in all_output(tcsim, "k.cu")[0]
    assert SECRET not in all_output(tcsim, "link.cu")[0]
