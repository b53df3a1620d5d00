"""Every console block of the manual is run, and must print what it shows. `...` stands for any text."""

import os
import re
import subprocess

import pytest

from tests.conftest import BINARY
from tests.support.launch import ROOT

BLOCK = re.compile(r"```console\n(.*?)```", re.DOTALL)
PAGES = [
    page
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
    if "```console" in page.read_text()
]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_a_page_shows_what_its_commands_print(page, tmp_path):
    (tmp_path / "traces").symlink_to(ROOT / "traces")
    (tmp_path / "build").symlink_to(BINARY.parents[1])
    environment = os.environ | {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
    for step in re.split(r"(?m)^\$ ", "".join(BLOCK.findall(page.read_text())))[1:]:
        command, shown = step.replace("\\\n", "").split("\n", 1)
        printed = subprocess.run(
            command,
            shell=True,
            cwd=tmp_path,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        ).stdout
        pattern = ".*?".join(re.escape(part.strip()) for part in shown.split("..."))
        assert re.fullmatch(pattern, printed.strip(), re.DOTALL), f"{command}\n{printed}"
