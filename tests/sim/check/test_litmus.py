"""The checker against a separate statement of the ISA's axioms, on generated litmus tests."""

import random
from collections import Counter

import pytest

from tests.support import litmus


def verdicts(tcsim, tests, *flags):
    """For each test, whether tcsim finds a race. One command runs them all."""
    for index, test in enumerate(tests):
        test.launch().save(tcsim.folder / f"tests/{index:04}")
    findings = tcsim.report("run", "tests", *flags, status=(0, 1))["findings"]
    assert {each["kind"] for each in findings if each["severity"] == "error"} == {"race"}
    racy = {int(each["case"][-4:]) for each in findings if each["kind"] == "race"}
    return [index in racy for index in range(len(tests))]


@pytest.mark.parametrize("count", [300, pytest.param(5000, marks=pytest.mark.slow)])
def test_message_passing_and_chains(tcsim, count):
    tests = [litmus.generate(random.Random(seed)) for seed in range(count)]
    expected = [litmus.has_race(test) for test in tests]
    assert min(Counter(expected).values()) > count / 4
    for seed in (0, 1):
        for test, wanted, found in zip(
            tests, expected, verdicts(tcsim, tests, "--seed", seed), strict=True
        ):
            assert found == wanted, str(test)


def test_store_buffering(tcsim):
    tests = [litmus.store_buffering(random.Random(seed)) for seed in range(100)]
    expected = [litmus.store_buffering_has_race(test) for test in tests]
    assert min(Counter(expected).values()) > 10
    for test, wanted, found in zip(tests, expected, verdicts(tcsim, tests), strict=True):
        assert found == wanted, str(test)
