"""Fresh memory holds poison, and stays marked as never written wherever its bytes go."""

import json

import pytest

from tests.apps.cuda.programs import HERE, build, execute, link_to, ptx_only

pytestmark = pytest.mark.release
ERROR, OWN_CHECK = 1, 5
FAULTS = {
    "copied_back": (OWN_CHECK, ["uninitialized/copied-to-host"]),
    "managed_read_by_host": (OWN_CHECK, []),
    "managed_read_by_kernel": (ERROR, ["uninitialized/never-written"]),
    "managed_copied": (ERROR, ["uninitialized/never-written"]),
    "copied_to_managed": (ERROR, ["uninitialized/never-written"]),
    "pinned_read_by_kernel": (ERROR, ["uninitialized/never-written"]),
    "pinned_uploaded": (ERROR, ["uninitialized/never-written"]),
    "short_memset": (ERROR, ["uninitialized/never-written"]),
    "padding_used_by_kernel": (ERROR, ["uninitialized/never-written"]),
    "padding_copied_after_masked_use": (ERROR, ["uninitialized/never-written"]),
    "padding_never_read": (ERROR, ["uninitialized/never-written"]),
    "cublas": (ERROR, ["uninitialized/library-input"]),
}


def test_each_fault_is_found_and_its_mended_twin_is_quiet(tcsim):
    flags = ptx_only("sm_90"), *link_to("libcublas.so.13")
    program = build(HERE / "unwritten.cu", tcsim.folder / "unwritten", *flags)

    def rules(*case, status=0):
        execute(tcsim, "--report=report.json", "--", program, *case, status=status)
        findings = json.loads((tcsim.folder / "report.json").read_text())["findings"]
        return [finding["rule"] for finding in findings]

    for case, (status, first) in FAULTS.items():
        assert rules(case, status=status)[:1] == first, case
        assert rules(case, "fixed") == [], case
    execute(tcsim, "--no-check", "--", program, "copied_back", status=OWN_CHECK)
    assert rules("huge", "fixed") == ["uninitialized/copied-to-host"]
