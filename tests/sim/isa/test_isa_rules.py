"""Each rule that is broken gives its finding, and the kernel that keeps it gives none."""

import pytest

from tests.conftest import Tcsim
from tests.sim.isa import blackwell, hopper, rubin
from tests.support import compilers

RULES = hopper.RULES + blackwell.RULES + rubin.RULES
each_rule = pytest.mark.parametrize("rule", RULES, ids=lambda rule: f"{rule.section} {rule.text}")


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """By rule, the cases of the kernel that breaks it and of its twin, each with its findings."""
    tcsim = Tcsim(tmp_path_factory.mktemp("rules"))
    for index, rule in enumerate(RULES):
        for side, launch in enumerate(rule.launches()):
            launch.save(tcsim.folder / f"all/{index:03}-{side}")
    report = tcsim.report("run", "all", status=(1, 2))
    cases = [
        case | {"findings": [each for each in report["findings"] if each["case"] == case["name"]]}
        for case in sorted(report["cases"], key=lambda case: case["name"])
    ]
    return dict(zip(RULES, zip(cases[::2], cases[1::2], strict=True), strict=True))


@each_rule
def test_a_broken_rule_is_found(outcomes, rule):
    wrong, right = outcomes[rule]
    assert (right["status"], right["findings"]) == ("passed", []), right
    if rule.finding == "refused":
        assert wrong["status"] == "bad-input", wrong
        assert rule.words in wrong["summary"]
        return
    severity, rule_id = ["error", *rule.finding.split()][-2:]
    assert wrong["status"] == ("failed" if severity == "error" else "passed"), wrong
    findings = [each for each in wrong["findings"] if each["severity"] == severity]
    assert [finding["rule"] for finding in findings] == [rule_id], wrong
    assert rule.words in str(findings)
    lines = enumerate(rule.launches()[0].ptx.split("\n"), 1)
    marked = {number for number, line in lines if "/* here */" in line}
    assert marked <= {site["ptx_line"] for site in findings[0]["sites"]}, findings


def test_what_failed_on_the_card_is_an_error():
    answers = hopper.answers()
    assert list(answers) == [rule.text for rule in hopper.RUNNABLE]
    for rule in hopper.RUNNABLE:
        assert answers[rule.text] == "ran" or not rule.finding.startswith("warning"), rule.text


def test_a_launch_stops_only_where_the_card_did(outcomes):
    """The card ran these two, but what it did with their operands is not known."""
    unknown = [
        "an im2col offset fits its field",
        "tensormap.replace works on global or shared memory",
    ]
    for rule in hopper.RUNNABLE:
        stops = "stopped" in outcomes[rule][0]["summary"]
        assert stops == (hopper.answers()[rule.text] != "ran" or rule.text in unknown), rule.text


@pytest.mark.slow
@each_rule
def test_the_kernel_that_keeps_a_rule_assembles(tmp_path, rule):
    compilers.assemble(rule.launches()[1].ptx, tmp_path)
