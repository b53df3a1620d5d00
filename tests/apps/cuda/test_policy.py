"""The policy and the baseline of a whole program, under exec and through the GitHub Action."""

import json
import os
import re
import subprocess
import textwrap
from xml.etree import ElementTree

import pytest

from tests.apps.cuda.programs import HERE, build, execute, ptx_only
from tests.conftest import BINARY
from tests.support.launch import ROOT


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("policy")
    return build(HERE / "policy.cu", folder / "policy", ptx_only("sm_90a"), "-lineinfo")


def test_allowing_one_instantiation_leaves_the_other(tcsim, program):
    allow = "--allow=race@kernel=ns::swap_halves<int>"
    assert execute(tcsim, allow, "--", program, "first", "first") == (
        "tcsim: 3 launches on sm_90a; 1 finding allowed\n"
    )
    text = execute(tcsim, allow, "--junit=j.xml", "--", program, "first", "float", status=1)
    assert text.count("error[race]") == 1
    assert text.endswith("with errors; 1 finding allowed\n")
    cases = ElementTree.parse(tcsim.folder / "j.xml").findall(".//testcase")
    failures = {case.get("name"): case.findtext("failure") for case in cases}
    assert "tile[t] = t;" in failures.pop("ns::swap_halves")
    assert failures == {"clean": None, str(program): None}


def test_allowing_every_finding_does_not_allow_an_empty_run(tcsim):
    execute(tcsim, "--allow=*", "--", "true", status=3)


def test_the_baseline_counts_across_processes_and_folders(tcsim, program):
    (tcsim.folder / "tcsim.toml").write_text('baseline = "known.json"')
    execute(tcsim, "--update-baseline", "--", program, "first")
    script = f"cd /; {program} first; {program} float"
    assert "error" not in execute(tcsim, "--", "sh", "-c", script)
    # Each process has one such race, but the baseline has room for only one of the two.
    text = execute(tcsim, "--", "sh", "-c", f"{script}; {program} second", status=1)
    assert text.count("error[race]") == 1
    assert "1 kernel that did not run (ns::swap_halves)" in execute(tcsim, "--", program)
    execute(tcsim, "--update-baseline", "--", "sh", "-c", f"{program}; exit 7", status=7)
    execute(tcsim, "--", program, "first")


def test_the_action_passes_its_inputs_as_flags(tmp_path, program):
    step = (ROOT / "action.yml").read_text().partition("- name: Run\n")[2]
    variables = re.findall(r"(\w+): \$\{\{ inputs\.(\S+) }}", step)

    def run(**inputs):
        inputs |= {"run": f"{program} first", "arch": "sm_90a", "report": "r.json"}
        environment = {name: inputs.get(key.replace("-", "_"), "") for name, key in variables}
        return subprocess.run(
            ["bash", "-e", "-c", textwrap.dedent(step.partition("run: |\n")[2])],
            cwd=tmp_path,
            env=os.environ | environment | {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"},
        ).returncode

    assert run() == 1
    assert run(allow="leak\n*@kernel=swap_halves<int>\n", sarif="a b.sarif", junit="j.xml") == 0
    assert json.loads((tmp_path / "a b.sarif").read_text())["runs"][0]["results"][0]["suppressions"]
    assert (tmp_path / "j.xml").exists()
    assert run(baseline="known.json", update_baseline="true") == 0
    assert run(baseline="known.json") == 0
