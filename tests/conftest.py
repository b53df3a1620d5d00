"""Fixtures for the tests that drive the command line."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.launch import ROOT

BINARY = Path(os.environ.get("TCSIM", ROOT / "build/bin/tcsim")).resolve()
SHARED = Path(os.environ.get("TCSIM_SHARED", ROOT.parent / "shared")).resolve()


class Tcsim:
    """Runs the binary in a scratch folder, and insists on an exit status."""

    def __init__(self, folder):
        self.folder = folder
        self.environment = {}

    def __call__(self, *args, status=0, stderr=True):
        done = subprocess.run(
            [BINARY, *map(str, args)],
            cwd=self.folder,
            env=os.environ | self.environment,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=1200,
            check=False,
        )
        assert done.returncode in (status if isinstance(status, tuple) else [status]), (
            done.stdout + done.stderr
        )
        return done.stdout + (done.stderr if stderr else "")

    def report(self, *args, status=0):
        self(*args, "--report", "report.json", status=status)
        return json.loads((self.folder / "report.json").read_text())

    def finding(self, launch, *args):
        """The one error of a faulty launch."""
        findings = self.report("run", launch.save(self.folder / "faulty"), *args, status=1)[
            "findings"
        ]
        (error,) = [finding for finding in findings if finding["severity"] == "error"]
        return error

    def run(self, launch, *args, status=0):
        return self("run", launch.save(self.folder / "launch"), *args, status=status)


@pytest.fixture
def tcsim(tmp_path):
    return Tcsim(tmp_path)


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip(f"{SHARED} is missing")
    return SHARED
