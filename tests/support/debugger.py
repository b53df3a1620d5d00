"""Drives `tcsim debug` through a pipe."""

import subprocess

from tests.conftest import BINARY
from tests.support import ptx
from tests.support.launch import ROOT

PROMPT = "(tcsim) "
VARIABLES = ROOT / "tests/apps/debug/variables.cu"


def debug(folder, arguments, *commands, status=0):
    """Returns what each command prints, errors included."""
    done = subprocess.run(
        [BINARY, "debug", *map(str, arguments)],
        cwd=folder,
        input="".join(f"{command}\n" for command in commands),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == status, done.stdout
    return [part.partition("\n")[2] for part in done.stdout.split(PROMPT)[1:]]


def line_in(file, text):
    return ptx.line_of(file.read_text(), text)


def first_line_in(file, text):
    return file.read_text().split(text)[0].count("\n") + 1
