"""Follows a page of the manual as a reader would.

A `console` block's commands are run, and must print what it shows; `...` stands for any text.
A shown line that starts with the debugger's prompt is also typed as input.
A `diff` block is applied to the one source file that has its old lines, and a `cpp` block must be
in one.
"""

import os
import re
import subprocess
from pathlib import Path

from tests.support.compilers import nvcc_path
from tests.support.launch import ROOT

BLOCK = re.compile(r"(?ms)^```(console|diff|cpp)\n(.*?)^```")
LESSONS = sorted(ROOT.glob("docs/tutorial/[0-9]*.md"))


def follow(page, folder, *tool_folders):
    toolkit = Path(nvcc_path()).parents[1]
    environment = os.environ | {
        "PATH": ":".join(map(str, [*tool_folders, toolkit / "bin", os.environ["PATH"]])),
        "LIBRARY_PATH": str(toolkit / "lib"),  # The nvcc of the toolkit's wheels needs this.
        "CUDA_VISIBLE_DEVICES": "",
        "TCSIM_REQUIRE_GPU": "0",
    }
    for kind, block in BLOCK.findall(page.read_text()):
        if kind == "console":
            run_commands(block, folder, environment)
        elif kind == "diff":
            apply_diff(block, folder)
        elif page in LESSONS:
            source_with(block, folder)


def run_commands(block, folder, environment):
    status = 0
    for step in re.split(r"(?m)^\$ ", block)[1:]:
        command, shown = step.replace("\\\n", "").split("\n", 1)
        done = subprocess.run(
            f"(exit {status}); {command}",
            shell=True,
            cwd=folder,
            env=environment,
            input="".join(re.findall(r"(?m)^\(tcsim\) (.*\n)", shown)),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
            check=False,
        )
        status = done.returncode
        pattern = ".*?".join(re.escape(part.strip()) for part in shown.split("..."))
        assert re.fullmatch(pattern, done.stdout.strip(), re.DOTALL), f"{command}\n{done.stdout}"


def apply_diff(block, folder):
    lines = block.splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
    source = source_with(old, folder)
    source.write_text(source.read_text().replace(old, new))


def source_with(text, folder):
    sources = [path for path in folder.iterdir() if path.suffix in (".cu", ".py")]
    found = [path for path in sources if text in path.read_text()]
    assert len(found) == 1, f"{len(found)} files have:\n{text}"
    return found[0]
