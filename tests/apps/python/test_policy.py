"""The policy and the baseline, in `run`, `simulate` and the pytest plugin."""

import json

import pytest
import tcsim

from tests.apps.python.test_pytest_option import run_pytest
from tests.sim.products.tiled import tiled
from tests.sim.rules.test_policy import RACE, RULE, WARNING, project


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_run_reads_the_settings(tmp_path):
    project(tmp_path, RACE)
    with pytest.raises(tcsim.KernelError):
        tcsim.run("launch")
    (tmp_path / "tcsim.toml").write_text('allow = ["race@kernel=ns::kern"]')
    result = tcsim.run("launch")
    assert (result.findings, [found["rule"] for found in result.report["allowed"]]) == ([], [RULE])
    (tmp_path / "tcsim.toml").write_text("allow = 1")
    with pytest.raises(tcsim.InputError, match=r"tcsim\.toml:1"):
        tcsim.run("launch")


def test_the_plugin_takes_a_baseline_under_xdist(tmp_path):
    project(tmp_path / "a", RACE)
    project(tmp_path / "b", WARNING, "model.py")
    tests = """import pytest, tcsim
@pytest.mark.parametrize("name", "ab")
def test_launch(name):
    tcsim.run(name + "/launch")
"""
    options = ["--tcsim-arch=sm_80", "--tcsim-baseline=known.json"]
    done = run_pytest(tmp_path, tests, *options, "-n2", "--tcsim-update-baseline")
    assert done.returncode == 0, done.stdout
    assert "1 warning in generated" in done.stdout
    assert "2 launches on sm_80; 1 finding allowed by the baseline" in done.stdout
    outputs = ["--tcsim-sarif=s", "--tcsim-junit=j", "--tcsim-report=r"]
    done = run_pytest(tmp_path, tests, *options, *outputs, "--tcsim-deny=race/volatile-payload")
    assert "1 failed, 1 passed" in done.stdout
    assert len(json.loads((tmp_path / "s").read_text())["runs"][0]["results"]) == 2
    assert len(json.loads((tmp_path / "r").read_text())["allowed"]) == 1
    assert 'failures="1"' in (tmp_path / "j").read_text()


def test_a_block_takes_the_flags(tmp_path):
    project(tmp_path, RACE)
    with tcsim.simulate("sm_80", baseline="known.json", update_baseline=True, sarif="s"):
        tcsim.run("launch")
    assert RULE in (tmp_path / "s").read_text()
    for options in ({"baseline": "known.json"}, {"allow": ["race"]}):
        with tcsim.simulate("sm_80", **options):
            assert tcsim.run("launch").report["allowed"]
    with pytest.raises(tcsim.KernelError), tcsim.simulate("sm_80", allow=["race"], deny=[RULE]):
        tcsim.run("launch")


def test_run_holds_a_kernel_to_a_declared_product(tmp_path):
    tiled().save(tmp_path / "launch")
    (product,) = tcsim.run("launch", expect="d[m,n] = a[m,k] * b[n,k]").report["products"]
    assert product["verdict"] == "proved"
    with pytest.raises(tcsim.UnsupportedError, match="unproved"):
        tcsim.run("launch", expect=["a[m,n] = d[m,k] * b[n,k]"])
    (tmp_path / "tcsim.toml").write_text('expect = ["d[m,n] = a[m,k] * b[k,n]"]')
    with pytest.raises(tcsim.KernelError, match="declared product"):
        tcsim.run("launch")
