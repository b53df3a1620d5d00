"""What a session remembers from launch to launch never hides a fault."""

import json
from pathlib import Path

import pytest

from tests.apps.cuda.programs import build, ptx_only
from tests.support.launch import ROOT

pytestmark = pytest.mark.release


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    source = Path(__file__).with_name("many_launches.cu")
    folder = tmp_path_factory.mktemp("session")
    return build(source, folder / "many_launches", ptx_only("sm_90a"), "-lineinfo", f"-I{ROOT}")


def kinds(report):
    return [finding["kind"] for finding in report["findings"]]


def test_layouts_are_checked_for_every_set_of_sizes(tcsim, program):
    tcsim("exec", "--arch=sm_90a", "--report=report.json", "--", program, "late_layout")
    report = json.loads((tcsim.folder / "report.json").read_text())
    assert (report["launches"], kinds(report)) == (20, ["layout"])


def test_a_capture_keeps_the_bytes_that_were_never_written(tcsim, program):
    tcsim("exec", "--arch=sm_90a", "--capture=saved", "--", program, "half_written", status=1)
    (folder,) = (tcsim.folder / "saved").iterdir()
    buffers = json.loads((folder / "launch.json").read_text())["buffers"]
    assert buffers["values"]["unwritten"] == [[48 * 4, 80 * 4]]
    assert kinds(tcsim.report("run", folder, status=1)) == ["uninitialized"]
