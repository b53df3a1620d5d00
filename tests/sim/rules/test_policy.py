"""Allowing and denying rules, the settings file, baselines and SARIF, on launches."""

import json
import shutil

import numpy as np
import pytest

from tests.support.launch import Launch

SYMBOL = "_ZN2ns4kernIfLi128EEEvPf"  # ns::kern<float, 128>(float*)
STORE = "add.u32 %t, %t, 1; st.shared.b32 [%own], %t;"
LOAD = """ld.shared.b32 %v, [%far];
    ld.global.b32 %sum, [%out]; add.u32 %v, %v, %sum; st.global.b32 [%out], %v;"""
# Each line of the made-up source, with its PTX.
RACE = [("tile[t] = t;", STORE), ("out[t] += tile[t ^ 32];", LOAD), ("sync();", "bar.sync 0;")]
OTHER_RACE = [("tile[t] = 2 * t;", STORE), *RACE[1:]]
WARNING = [
    ("volatile_tile[t] = t;", "st.volatile.shared.b32 [%own], %t;"),
    ("v = volatile_tile[t ^ 1];", "ld.volatile.shared.b32 %v, [%near]; st.global.b32 [%out], %v;"),
]
TRAP = [("__trap();", "trap;")]
RULE = "race/between-warps"


def project(folder, lines, source="src/kern.cu", symbol=SYMBOL, line_info=True):
    """Writes a source file, and a launch of PTX that has its line numbers."""
    file = folder / source
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(f"{text}\n" for text, _ in lines))
    body = "".join(
        f".loc 1 {number} 1\n" * line_info + code.replace("; ", ";\n") + "\n"
        for number, (_, code) in enumerate(lines, 1)
    )
    ptx = f""".version 8.0\n.target sm_80\n.address_size 64\n.file 1 "{file}"
        .entry {symbol}(.param .u64 p) {{
        .shared .align 256 .b32 tile[64]; .reg .b32 %t, %v, %sum, %own, %far, %near; .reg .b64 %out;
        mov.u32 %t, %tid.x; mov.u32 %own, tile; mad.lo.u32 %own, %t, 4, %own;
        xor.b32 %far, %own, 128; xor.b32 %near, %own, 4;
        ld.param.u64 %out, [p]; mad.wide.u32 %out, %t, 4, %out;\n{body}}}"""
    launch = Launch(ptx, {"out": np.zeros(64, np.int32)}, block=(64, 1, 1))
    return ["run", launch.save(folder / "launch"), "--read-from", folder]


def test_an_allowed_finding_is_counted_and_reported_apart(tcsim):
    run = project(tcsim.folder, RACE)
    text = tcsim(*run, "--allow", "race")
    assert "error[" not in text
    assert text.endswith("; 1 finding allowed\n")
    report = tcsim.report(*run, "--allow", "race")
    assert (report["ok"], report["findings"]) == (True, [])
    (allowed,) = report["allowed"]
    assert (allowed["rule"], allowed["allowed_by"]) == (RULE, "--allow race")
    assert not {"text", "context"} & allowed.keys()


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        (["--allow=race/between-*"], 0),
        (["--allow=protocol"], 1),
        (["--allow=race", "--deny=race"], 1),
        (["--deny=race", "--allow=race"], 0),
        ([f"--deny={RULE}", "--allow=race"], 1),
        (["--allow=*@kernel=kern", f"--deny={RULE}"], 0),
        (["--deny=*@kernel=kern@path=src", f"--allow={RULE}@kernel=kern"], 1),
        *[
            ([f"--allow=race@kernel={name}"], 0)
            for name in [
                *["kern", "ns::kern", "::ns::kern", "ns::*", "k*", SYMBOL, "kern<float, 128>"],
                *["ns::kern<float,*>", "ns::kern<float, 128>(float*)"],
            ]
        ],
        *[
            ([f"--allow=race@kernel={name}"], 1)
            for name in ["ker", "s::kern", "other::kern", "::kern", "kern<float, 64>"]
        ],
        *[
            ([f"--allow=race@path={path}"], 0)
            for path in ["src", "./src/", "src/kern.cu", "kern.cu", "*.cu", "."]
        ],
        *[([f"--allow=race@path={path}"], 1) for path in ["sr", "lib", "src/other.cu", "tmp"]],
        (["--allow=race@file=src"], 2),
        (["--allow=race@kernel="], 2),
        (["--deny=races"], 2),
        (["--update-baseline"], 2),
        (["--baseline=absent.json"], 2),
    ],
)
def test_which_entry_decides(tcsim, flags, status):
    tcsim(*project(tcsim.folder, RACE), *flags, status=status)


def test_a_warning_can_be_denied_and_an_entry_beats_the_warnings_flag(tcsim):
    run = project(tcsim.folder, WARNING)
    assert "warning[race]" in tcsim(*run)
    assert "error[race]" in tcsim(*run, "--deny=race/volatile-payload", "--warnings=off", status=1)
    tcsim(*run, "--allow=race/volatile-payload", "--warnings=error")


def test_a_fault_that_stops_the_launch_never_passes(tcsim):
    run = project(tcsim.folder, TRAP)
    for flags in (["--allow=*"], ["--allow=trap/abort"], ["--baseline=b", "--update-baseline"]):
        assert "cannot be allowed" in tcsim(*run, *flags, status=1)
    tcsim(*run, "--baseline=b", status=1)
    endless = [("for (;;) ++v;", "L: add.u32 %t, %t, 1; st.global.b32 [%out], %t; bra L;")]
    tcsim(*project(tcsim.folder, endless), "--max-steps=1000", "--allow=step-limit", status=3)


def test_settings_are_found_above_and_flags_override_them(tcsim):
    root = tcsim.folder
    run = project(root, RACE)
    entry = 'allow = [{ rule = "race", path = "src", kernel = "ns::kern", reason = "Known" }]\n'
    (root / "pyproject.toml").write_text("[tool.tcsim]\n" + entry)
    tcsim.folder = root / "launch"
    (tcsim.folder / "pyproject.toml").write_text("not TOML, and not for us")
    (allowed,) = tcsim.report(*run)["allowed"]
    assert (allowed["allowed_by"], allowed["reason"]) == ("pyproject.toml:2", "Known")
    tcsim(*run, "--deny=*", status=1)
    (root / "tcsim.toml").write_text('allow = ["race"]\ndeny = ["race"]')
    tcsim(*run, status=1)
    tcsim(*run, "--settings=../pyproject.toml")
    (root / "tcsim.toml").write_bytes(b'\xef\xbb\xbfdeny = ["race"]\r\nallow = ["race"]\r\n')
    tcsim(*run)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('alow = ["race"]', "unknown key 'alow'"),
        ('allow = "race"', "must be a list"),
        ('allow = ["race/no-syncwrap"]', "the nearest are race/no-syncwarp"),
        ('allow = [{ rule = "race", file = "a" }]', "unknown key 'file'"),
        ('allow = [{ kernel = "a" }]', "rule must be a string"),
        ('warnings = "loud"', "brief, full, off or error"),
        ("baseline = 3", "must be a string"),
        ("allow = [race]", "Error while parsing"),
    ],
)
def test_bad_settings_name_their_line(tcsim, line, cause):
    (tcsim.folder / "tcsim.toml").write_text(f"# Settings\n{line}\n")
    text = tcsim(*project(tcsim.folder, RACE), status=2)
    assert "tcsim.toml:2: " in text
    assert cause in text


@pytest.mark.parametrize("line_info", [True, False])
def test_a_baseline_passes_only_what_it_knows(tcsim, line_info):
    def run(lines, *flags, folder="first", status=0):
        command = project(tcsim.folder / folder, lines, line_info=line_info)
        return tcsim(*command, "--baseline=known.json", *flags, status=status)

    known = tcsim.folder / "known.json"
    run(RACE, "--update-baseline")
    written = known.read_text()
    assert str(tcsim.folder) not in written
    moved = [("// New.", ""), *[(f"\t{text}  // Why.", code) for text, code in RACE]]
    assert run(moved, folder="second").endswith("1 finding allowed by the baseline\n")
    run(moved, "--update-baseline")
    assert known.read_text() == written

    assert run(RACE + RACE, status=1).count("error[race]") == 1
    run(OTHER_RACE, status=int(line_info))
    assert f"stale in the baseline: {RULE} in ns::kern" in run(RACE[:1], "--report=r.json")
    assert len(json.loads((tcsim.folder / "r.json").read_text())["stale"]) == 1
    run(TRAP, "--update-baseline", status=1)
    assert known.read_text() == written
    run(RACE[:1], "--update-baseline")
    run(RACE, status=1)


def test_a_baseline_keeps_reasons_and_works_without_the_source(tcsim):
    run = [*project(tcsim.folder, RACE), "--baseline=known.json"]
    tcsim(*run, "--update-baseline")
    file = tcsim.folder / "known.json"
    file.write_text(file.read_text().replace('"count"', '"reason": "Later", "count"'))
    shutil.rmtree(tcsim.folder / "src")
    tcsim(*run, "--update-baseline")
    assert tcsim.report(*run)["allowed"][0]["reason"] == "Later"
    assert "tile[t] = t;" in file.read_text()


def test_no_other_file_is_replaced_by_a_baseline_or_replaces_one(tcsim):
    run = project(tcsim.folder, RACE)
    tcsim.report(*run, status=1)
    assert "tcsim_baseline" in tcsim(*run, "--baseline=report.json", "--update-baseline", status=2)
    tcsim(*run, "--baseline=b", "--update-baseline")
    assert "is the baseline" in tcsim(*run, "--baseline=b", "--sarif=./b", status=2)
    tcsim(*run, "--baseline=b")


@pytest.mark.parametrize(
    ("source", "is_generated"),
    [("model.py", True), ("cutlass/include/cutlass/gemm.h", True), ("include/own.cuh", False)],
)
def test_warnings_in_generated_code_are_only_counted(tcsim, source, is_generated):
    run = project(tcsim.folder, WARNING, source)
    text = tcsim(*run)
    assert ("1 warning in generated" in text, "warning[" in text) == (
        is_generated,
        not is_generated,
    )
    assert "warning[race]" in tcsim(*run, "--warnings=full")
    assert tcsim.report(*run)["findings"][0].get("generated", False) == is_generated
    assert "error[race]" in tcsim(*project(tcsim.folder, RACE, source), status=1)


def test_sarif_has_relative_places_stable_fingerprints_and_suppressions(tcsim):
    def results(lines, *flags, status, **options):
        run = project(tcsim.folder, lines, "my src/kern.cu", **options)
        tcsim(*run, "--sarif=out.sarif", *flags, status=status)
        (found,) = json.loads((tcsim.folder / "out.sarif").read_text())["runs"]
        for result in found["results"]:
            assert found["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"]
        return found["results"]

    def places(result):
        found = [at["physicalLocation"] for at in result["locations"] + result["relatedLocations"]]
        return sorted((at["artifactLocation"]["uri"], at["region"]["startLine"]) for at in found)

    (first,) = results(RACE, status=1)
    assert (first["ruleId"], first["level"], first["suppressions"]) == (RULE, "error", [])
    assert places(first) == [("my%20src/kern.cu", 1), ("my%20src/kern.cu", 2)]
    (moved,) = results([("", ""), *RACE], "--allow=race", status=0)
    assert moved["partialFingerprints"] == first["partialFingerprints"]
    assert moved["suppressions"][0]["justification"] == "allowed by --allow race"
    assert len({str(r["partialFingerprints"]) for r in results(RACE * 2, status=1)}) == 2
    assert places(results(RACE, status=1, line_info=False)[0])[0][0] == "launch/kernel.ptx"
    tcsim("run", "launch", "--sarif=out.sarif", "--allow=typo", status=2)
    assert not (tcsim.folder / "out.sarif").exists()
