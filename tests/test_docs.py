"""The manual's commands print what it shows, and its pictures are what they draw."""

import shutil
import sys
from pathlib import Path

import pytest

from tests.conftest import BINARY
from tests.support import manual
from tests.support.launch import ROOT

# The guides repeat a lesson's build, or import PyTorch and a compiler several times.
SLOW = ROOT / "docs/guides"
PAGES = [
    pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.parent == SLOW))
    for page in sorted((ROOT / "README.md", *ROOT.glob("docs/**/*.md")))
    if "```console" in page.read_text()
]


@pytest.mark.release
@pytest.mark.parametrize("page", PAGES)
def test_a_page_shows_what_its_commands_print(page, tmp_path):
    for examples in ("tutorial", "python"):
        shutil.copytree(ROOT / "examples" / examples, tmp_path, dirs_exist_ok=True)
    (tmp_path / "traces").symlink_to(ROOT / "traces")
    (tmp_path / "build").symlink_to(BINARY.parents[1])
    manual.follow(page, tmp_path, BINARY.parent, Path(sys.executable).parent)
    for picture in tmp_path.glob("*.svg"):
        assert picture.read_text() == (ROOT / "docs/images" / picture.name).read_text()
