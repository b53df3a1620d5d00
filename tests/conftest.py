"""Fixtures for the tests that drive the command line."""

import json
import os
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from tests.support.launch import ROOT

BINARY = Path(os.environ.get("TCSIM", ROOT / "build/bin/tcsim")).resolve()
SHARED = Path(os.environ.get("TCSIM_SHARED", ROOT.parent / "shared")).resolve()


class Tcsim:
    """Runs the tcsim binary in a scratch folder, and asserts its exit status."""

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
        """Runs a faulty launch, asserts that it has exactly one error, and returns that finding."""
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


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Turns a skip into a failure if the shared folder is present, since such a machine is meant to
    run everything. Only a test that needs a GPU may skip."""
    report = yield
    if item.get_closest_marker("gpu") is None and not hasattr(report, "wasxfail"):
        forbid_skip(report)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    """Turns a skip into a failure for a whole module that skips as it is imported."""
    report = yield
    forbid_skip(report)
    return report


def skip_reason(report):
    return report.longrepr[2].removeprefix("Skipped: ")


def forbid_skip(report):
    if report.skipped and SHARED.is_dir():
        report.longrepr = f"only tests marked gpu may skip, but this did: {skip_reason(report)}"
        report.outcome = "failed"


def pytest_terminal_summary(terminalreporter):
    """Ends the run with what was not tested, and why."""
    untested = defaultdict(Counter)
    for report in terminalreporter.stats.get("skipped", []):
        untested[skip_reason(report)][report.nodeid.partition("[")[0]] += 1
    if untested:
        terminalreporter.section("not tested", yellow=True)
    for reason, tests in untested.items():
        terminalreporter.line(f"{reason}:")
        for name, count in sorted(tests.items()):
            terminalreporter.line(f"  {name}" + (f" ({count} cases)" if count > 1 else ""))
