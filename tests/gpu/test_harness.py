"""record, diff and fuzz, on a fake driver that misbehaves on demand."""

import json

import numpy as np
import pytest

from tests.conftest import BINARY
from tests.support import ptx
from tests.support.launch import ROOT, Launch

PROBE = "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"


@pytest.fixture(autouse=True)
def fake_driver(tcsim):
    tcsim.environment = {
        "LD_LIBRARY_PATH": str(BINARY.parents[1] / "fake_cuda"),
        "TCSIM_REQUIRE_GPU": "0",
    }


def save(tcsim, name, behaviour=""):
    code = f"// {behaviour}\nmul.f32 %r0, 1.5, 3.0; add.f32 %r0, %r0, 1.0; @%first st.global.b32 [%d], %r0;"
    launch = Launch(ptx.kernel(code, "d", target="sm_80"), {"d": np.zeros(2, np.float32)})
    return launch.save(tcsim.folder / name)


@pytest.mark.parametrize("command", ["record x --out y", "diff x", "fuzz"])
def test_no_card_is_status_3_or_a_failure_on_request(tcsim, command):
    tcsim.environment["FAKE_CUDA"] = "absent"
    assert "no GPU: the NVIDIA driver says CUDA_ERROR_NO_DEVICE" in tcsim(
        *command.split(), status=3
    )
    tcsim(*command.split(), "--require-gpu", status=1)


def test_record_makes_a_trace_that_replays(tcsim):
    tcsim("record", save(tcsim, "launch"), "--out", "trace")
    assert np.load(tcsim.folder / "trace/d.expect.npy").tolist() == [5.5, 0]
    origin = json.loads((tcsim.folder / "trace/launch.json").read_text())["origin"]
    assert (origin["device"], origin["toolkit"]) == ("Fake card", "12.8")
    assert "equals the recording" in tcsim("run", "trace")
    assert "already exists" in tcsim("record", "launch", "--out", "trace", status=2)


@pytest.mark.parametrize(
    ("behaviour", "words"),
    [
        ("fault", "ILLEGAL_ADDRESS"),
        ("hang", "hung"),
        ("crash", "crashed"),
        ("vary", "not deterministic"),
    ],
)
def test_a_bad_kernel_costs_its_own_case_and_leaves_no_trace(tcsim, behaviour, words):
    save(tcsim, "all/1", behaviour)
    save(tcsim, "all/2")
    assert words in tcsim("record", "all", "--out", "traces", "--timeout", 2, status=1)
    assert [path.name for path in (tcsim.folder / "traces").iterdir()] == ["2"]


def test_diff_gives_a_verdict_for_each_launch(tcsim):
    verdicts = {
        "differ": "different",
        "fault": "gpu-failed",
        "fuse": "fusion",
        "good": "same",
        "vary": "not-deterministic",
    }
    for behaviour in verdicts:
        save(tcsim, f"all/{behaviour}", behaviour)
    cases = tcsim.report("diff", "all", status=1)["cases"]
    assert [case["verdict"] for case in cases] == list(verdicts.values())
    assert "still do with mul-add fusion ruled out" in cases[0]["summary"]


def test_fuzz_prints_its_seed_and_counts_outputs(tcsim):
    output = tcsim("fuzz", "--only", PROBE, "--seed", 7, "--outputs", "1,280")
    assert "1,280 outputs of 10 cases compared, seed 7" in output


def test_a_mismatch_is_saved_as_a_trace(tcsim):
    tcsim.environment["FAKE_CUDA"] = "differ"
    assert "the GPU gives" in tcsim("fuzz", "--only", PROBE, "--outputs", 1, status=1)
    assert "mismatch" in tcsim("run", "counterexamples", status=1)


def test_a_recorded_sweep_replays_and_counts_as_evidence(tcsim):
    tcsim("fuzz", "--only", PROBE, "--outputs", 256, "--record", "mine/card.sweeps.json")
    assert "1 passed" in tcsim("fuzz", "--replay", "mine/card.sweeps.json")
    rows = json.loads(tcsim("support", "--arch=sm_80", "--traces=mine", "--format=json"))
    assert [row["instruction"] for row in rows if row["evidence"] == "silicon"] == [PROBE]
    tcsim.environment["FAKE_CUDA"] = "differ"
    tcsim("fuzz", "--only", PROBE, "--outputs", 256, "--record", "wrong.json")
    tcsim("fuzz", "--replay", "wrong.json", status=1)


def test_silicon_means_that_a_sweep_is_in_traces(tcsim):
    matrix = tcsim("support", "--format=markdown")
    assert matrix == tcsim("support", "--format=markdown", "--traces", ROOT / "traces")
    assert matrix in (ROOT / "docs/support.md").read_text()


def verdict_of(tcsim, code, behaviour, *flags, status=0, grid=1, **buffers):
    text = ptx.kernel(f"// {behaviour}\n{code}", *buffers, target="sm_80")
    folder = Launch(text, buffers, grid=[grid], block=[256]).save(tcsim.folder / "launch")
    printed = tcsim("diff", folder, "--report=report.json", *flags, status=status)
    (case,) = json.loads((tcsim.folder / "report.json").read_text())["cases"]
    return case["verdict"], printed


LOAD = "mad.wide.u32 %rd0, %t, 4, %x; ld.global.b32 %r0, [%rd0];"
TERMS = np.random.default_rng(0).random(256, np.float32)


@pytest.mark.parametrize(
    ("terms", "behaviour", "verdict", "status"),
    [
        (TERMS, "reorder", "reordered", 0),
        (TERMS, "lose", "different", 1),
        # Small whole numbers have one sum in every order, so even its last bit must agree.
        (np.ones(256, np.float32), "differ", "different", 1),
    ],
)
def test_a_float_sum_may_differ_only_as_its_order_allows(tcsim, terms, behaviour, verdict, status):
    code = f"{LOAD} red.global.add.f32 [%d], %r0;"
    buffers = {"x": terms, "d": np.zeros(1, np.float32)}
    assert verdict_of(tcsim, code, behaviour, status=status, **buffers)[0] == verdict


@pytest.mark.parametrize(
    ("value", "verdict", "status"), [("%r0", "reordered", 0), ("%r2", "not-comparable", 3)]
)
def test_tickets_may_permute_a_list(tcsim, value, verdict, status):
    code = f"""{LOAD} atom.global.add.u32 %r1, [%n], 1; add.u32 %r2, %r0, %r1;
        mad.wide.u32 %rd1, %r1, 4, %d; st.global.b32 [%rd1], {value};"""
    buffers = {"x": TERMS, "n": np.zeros(1, np.uint32), "d": np.zeros(256, np.float32)}
    assert verdict_of(tcsim, code, "reorder", status=status, **buffers)[0] == verdict


MARK = "mad.wide.u32 %rd0, %cta, 4, %d; @%first st.global.b32 [%rd0], 6;"


@pytest.mark.parametrize(("behaviour", "verdict"), [("", "same"), ("differ", "different")])
def test_a_sample_compares_what_its_clusters_write(tcsim, behaviour, verdict):
    status, d = int(verdict != "same"), np.zeros(100, np.uint32)
    got, printed = verdict_of(tcsim, MARK, behaviour, "--ctas=5", status=status, grid=100, d=d)
    assert got == verdict
    assert "5 of 100 clusters were simulated" in printed
    assert status == 1 or "every bit of 20 bytes" in printed


def test_a_sample_that_depends_on_other_clusters_grows_to_the_whole_launch(tcsim):
    code = f"{MARK} @%first red.global.add.u32 [%n], 1;"
    buffers = {"n": np.zeros(1, np.uint32), "d": np.zeros(100, np.uint32)}
    assert (
        "every bit of 404 bytes" in verdict_of(tcsim, code, "", "--ctas=5", grid=100, **buffers)[1]
    )


def test_a_difference_that_is_gone_at_o0_blames_ptxas(tcsim):
    verdict, printed = verdict_of(tcsim, MARK, "miscompile", status=1, d=np.zeros(1, np.uint32))
    assert verdict == "compiler"
    assert "ptxas 12.8 is the suspect" in printed
