"""The table of rules: `tcsim rules`, the reference page, folding, and a program for every rule."""

import json
import re

import pytest

from tests.sim.check.test_races import launch_of
from tests.support.launch import ROOT


def test_the_reference_page_is_current(tcsim):
    assert (ROOT / "docs/rules.md").read_text() == tcsim("rules", "--markdown")


def test_every_rule_is_triggered_by_a_test(tcsim):
    """Tests name a rule's id, beside the small program that breaks the rule."""
    words = set()
    for path in [*ROOT.glob("tests/**/*.py"), *ROOT.glob("tests/**/*_test.cpp")]:
        words.update(re.findall(r"[\w/-]+", path.read_text()))
    ids = [rule["id"] for rule in json.loads(tcsim("rules", "--json"))]
    assert [each for each in ids if each not in words] == []


def test_every_id_in_the_source_is_in_the_table(tcsim):
    rules = json.loads(tcsim("rules", "--json"))
    kinds = "|".join({rule["kind"] for rule in rules if "/" in rule["id"]})
    named = set()
    for path in [path for top in ("sim", "apps", "gpu") for path in ROOT.glob(f"{top}/**/*.cpp")]:
        named.update(re.findall(rf'"((?:{kinds})/[a-z0-9-]+)"', path.read_text()))
    assert len(named) > 50
    assert named - {rule["id"] for rule in rules} == set()


def test_a_rule_is_explained(tcsim):
    assert "help: put a barrier" in tcsim("rules", "race/between-warps")
    rule = json.loads(tcsim("rules", "trap/assertion", "--json"))
    assert (rule["kind"], rule["severity"], rule["cuda_status"]) == ("trap", "error", 710)
    assert [line.split()[0] for line in tcsim("rules", "leak").splitlines()] == ["leak/tmem"]
    assert "race/between-warps" in tcsim("rules", "race/betwen-warps", status=2)


def exchange(offset, store="", load=""):
    """Each warp stores its half of an array, and loads the other half with no barrier."""
    return f"""mad.lo.u32 %r0, %t, 4, %s; xor.b32 %r1, %r0, 128;
        {store} st.shared.b32 [%r0+{offset}], %t;
        {load} ld.shared.b32 %r2, [%r1+{offset}];
        bar.sync 0;
        """


@pytest.mark.parametrize(
    ("locations", "count"),
    [
        ([(), ()], 2),
        ([(".loc 1 5 1\n", ".loc 1 6 1\n")] * 2, 1),
        ([(".loc 1 5 1\n", ".loc 1 6 1\n"), (".loc 1 8 1\n", ".loc 1 9 1\n")], 2),
    ],
    ids=["no line info", "an unrolled loop", "two places"],
)
def test_races_fold_by_their_instructions(tcsim, locations, count):
    launch = launch_of(exchange(0, *locations[0]) + exchange(256, *locations[1]), 64)
    launch.ptx += '.file 1 "k.cu"\n'
    report = tcsim.report("run", launch.save(tcsim.folder / "two"), status=1)
    assert [finding["rule"] for finding in report["findings"]] == ["race/between-warps"] * count


def test_the_text_shows_a_few_findings_of_a_rule_and_the_report_all(tcsim):
    launch = launch_of("".join(exchange(256 * i) for i in range(10)), 64)
    text = tcsim.run(launch, "--report=report.json", status=1)
    assert text.count("error[race]: ") == text.count("see: tcsim rules race/between-warps") == 4
    assert "and 6 more of race/between-warps" in text
    assert len(json.loads((tcsim.folder / "report.json").read_text())["findings"]) == 10
