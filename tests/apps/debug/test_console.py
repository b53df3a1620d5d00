"""The debugger's commands, from a pipe, a file and a terminal."""

import os
import pty
import re
import select
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from tests.apps.cuda import programs
from tests.conftest import BINARY
from tests.kernels import blackwell
from tests.support import ptx
from tests.support.debugger import VARIABLES, debug, first_line_in, line_in
from tests.support.launch import ROOT, Launch

TRACES = ROOT / "traces/kernels"

# Thread t of CTA c adds t + 100 c to its element of `out` in each of four rounds.
ROUNDS = """
mad.lo.u32 %r1, %cta, 64, %t; mad.wide.u32 %rd0, %r1, 4, %out; mad.lo.u32 %r2, %cta, 100, %t;
mov.b32 %r0, 0; mov.b32 %r3, 0;
again:
add.u32 %r3, %r3, %r2;
st.global.u32 [%rd0], %r3;
add.u32 %r0, %r0, 1;
setp.lt.u32 %p0, %r0, 4;
@%p0 bra again;"""


@pytest.fixture
def rounds(tmp_path):
    """Runs commands on ROUNDS, in which STORE stands for the line of the store."""
    launch = Launch(
        ptx.kernel(ROUNDS, "out"), {"out": np.zeros((2, 64), "i4")}, None, (2, 1, 1), (64, 1, 1)
    )
    launch.save(tmp_path / "rounds")
    store = str(ptx.line_of(launch.ptx, "st.global"))
    return lambda *commands, **options: debug(
        tmp_path, ["rounds"], *(command.replace("STORE", store) for command in commands), **options
    )


def step_of(text):
    return int(re.search(r"Step (\d+)", text)[1])


def test_a_breakpoint_picks_its_cta_warp_and_visit(rounds):
    _, stop, value, stored, end = rounds(
        "break STORE cta 1 warp 1 visit 3", "run", "print %r3[5]", "print out[1,37]", "continue"
    )
    assert "st.global.u32  CTA (1,0,0), warp 1" in stop
    assert value == f"%r3[5] = {3 * 137}, in %r3 of lane 5\n"
    assert stored == f"out[1,37] = {2 * 137}\n"
    assert "has finished with 0 findings" in end


def test_steps_backwards_undo_steps_forwards(rounds):
    look = ("info registers", "print out[0,0:4]")
    texts = rounds("tbreak STORE visit 2", "run", *look, "stepi 7", *look, "reverse-stepi 7", *look)
    assert step_of(texts[4]) == step_of(texts[1]) + 7
    assert texts[6] == "out[0,0:4] = {0, 3, 6, 9}\n"
    assert step_of(texts[7]) == step_of(texts[1])
    assert texts[8:] == texts[2:4]
    assert texts[9] == "out[0,0:4] = {0, 1, 2, 3}\n"


def test_reverse_continue_visits_the_same_stops_in_reverse(rounds):
    texts = rounds("break STORE", *["continue"] * 17, *["reverse-continue"] * 17)
    forwards, backwards = texts[1:17], texts[18:34]
    assert len({step_of(text) for text in forwards}) == 2 * 2 * 4
    assert backwards == forwards[::-1]
    assert "There is no earlier step" in texts[34]


def test_a_watch_shows_each_write_in_both_directions(rounds):
    texts = rounds("watch out[1,3]", "run", "continue", "continue", "rc", "rc", "print out[1,3]")
    changes = [re.search(r"(\d+) becomes (\d+)", text).groups() for text in texts[1:6]]
    assert changes == [("0", "103"), ("103", "206"), ("206", "309"), ("206", "309"), ("103", "206")]
    assert texts[6] == "out[1,3] = 103\n"


def test_last_write_goes_back_from_the_end_through_memory_and_a_register(rounds):
    _, store, add, _, before = rounds(
        "run", "last-write out[0,40]", "last-write %r3[8]", "bt", "p %r3[8]"
    )
    assert "120 becomes 160" in store
    assert "st.global.u32  CTA (0,0,0), warp 1" in store
    assert "add.u32" in add
    assert before.startswith("%r3[8] = 120")


def test_a_disabled_or_deleted_breakpoint_does_not_stop(rounds):
    texts = rounds("b STORE", "run", "disable 1", "c", "enable 1", "run", "delete", "c")
    assert ["finished" in text for text in texts[1::2]] == [False, True, False, True]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("frobnicate", "there is no command 'frobnicate'"),
        ("re", "may mean any of"),
        ("break", "name a line"),
        ("break 99999", "no instruction at or after ptx 99999"),
        ("break a.cu:3", "-lineinfo"),
        ("break STORE warp x", "'x' is not a whole number"),
        ("break gemm", "those that run are: test"),
        ("break rule nonsense", "nonsense"),
        ("delete 7", "there is no breakpoint 7"),
        ("print e", "the buffers are: out"),
        ("print out[2,0]", "axis 0 has the indices 0:2"),
        ("print out[0,0,0]", "too many indices"),
        ("print out[-1]", "'-1' is not a whole number"),
        ("print out[0", "is not a subscript"),
        ("print/f17 out", "is not x, d, u or a type"),
        ("print shared(0, f16[64,64])", "past the CTA's shared memory"),
        ("print shared(0, f16[99999999999])", "not the shape of a tile"),
        ("print *0x123456789abc", "is in no buffer"),
        ("print tmem", "has not allocated TMEM"),
        ("print \x1b[2J", "\\u001b"),
        ("watch out", "name one of its elements"),
        ("last-write out[0,0]", "has not written out[0,0]"),
        ("save rounds/out.npy out", "one of the launch's own files"),
        ("warp 2", "not in the cluster"),
        ("finish", "no call to leave"),
        ("access 2", "there is no finding 1"),
        ("start 2", "there is no launch 2"),
    ],
)
def test_a_bad_command_names_its_cause_and_changes_nothing(rounds, command, cause):
    _, error, after, _ = rounds("start", command, "stepi", "quit")
    assert error.startswith("tcsim: ")
    assert cause in error
    assert step_of(after) == 1


def test_a_failure_sets_the_status_unless_quit_follows(rounds, tcsim):
    assert "no kernel is running yet" in rounds("info warps", status=2)[0]
    assert len(rounds("info warps", "quit", "run")) == 2
    (tcsim.folder / "script").write_text("start\nprint nothing\nrun\n")
    text = tcsim("debug", "rounds", "-x", "script", status=2)
    assert "script:2: there is no operand" in text
    assert "finished" not in text
    assert "name either launches, or a program" in tcsim("debug", status=2)


def test_a_race_leads_to_the_visit_that_has_the_same_bytes(tmp_path):
    code = """
    setp.eq.u32 %p1, %t, 32; mov.b32 %r0, 0;
    again: mad.lo.u32 %r1, %r0, 4, %s;
    @%first st.shared.u32 [%r1], %r0;
    add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 8; @%p0 bra again;
    @%p1 ld.shared.u32 %r2, [%s+12];
    @%p1 st.global.u32 [%out], %r2;"""
    buffers = {"out": np.zeros(1, "i4")}
    launch = Launch(ptx.kernel(code, "out"), buffers, block=(64, 1, 1), more={"shared_bytes": 64})
    launch.save(tmp_path / "race")
    load, store, index, again = debug(tmp_path, ["race"], "run", "access 2", "p %r0[0]", "access 1")
    assert "error[race]" in load
    assert re.search(r"before:\n.*st.shared.u32  CTA \(0,0,0\), warp 0", store)
    assert index.startswith("%r0[0] = 3,")
    assert step_of(again) == step_of(load)
    assert "finished" in debug(tmp_path, ["race", "--allow=race"], "run")[0]
    assert "error[race]" in debug(tmp_path, ["race"], "delete 0", "break rule race/*", "run")[2]


def test_a_deadlock_stops_with_its_waiters(tmp_path):
    code = f"""@%first mbarrier.init.shared.b64 [%s], 2; bar.sync 0;
    @%first mbarrier.arrive.shared.b64 _, [%s];
    {ptx.wait("%s", 0)}"""
    Launch(ptx.kernel(code), block=(96, 1, 1), more={"shared_bytes": 8}).save(tmp_path / "hang")
    stop, barriers, warps, _, arrival = debug(
        tmp_path, ["hang"], "run", "info mbarriers", "info warps", "watch mbarrier %s", "rc"
    )
    assert "error[deadlock]" in stop
    assert "phase 0, with 1 of 2 arrivals" in barriers
    assert "warps 0-2, waits" in barriers
    assert "warps 0-2, waiting for parity 0" in warps
    assert "phase 0: 1 arrived" in arrival


def test_a_tile_reads_alike_as_an_operand_by_its_descriptor_and_by_its_swizzle(tmp_path):
    folder = TRACES / "specialised_fp16"
    line = first_line_in(folder / "kernel.ptx", "wgmma.mma_async")
    text = (folder / "kernel.ptx").read_text().split("wgmma.mma_async")[1]
    descriptor = re.search(r"\}, (%rd\d+)", text)[1]
    texts = debug(
        tmp_path,
        [folder],
        f"tbreak {line} warp 5",
        "run",
        "save a.npy A",
        "save b.npy B",
        "save d.npy D",
        f"save described.npy desc({descriptor}, f16[64,16])",
        "save swizzled.npy shared(0x400, f16[64,64], swizzle=128)",
        "why A[17,3]",
        "watch D[17,3]",
        "continue",
        "info async",
    )
    a, b = (np.load(folder / f"{name}.npy").astype("f8") for name in "ab")
    saved = {path.stem: np.load(path) for path in tmp_path.glob("*.npy")}
    np.testing.assert_array_equal(saved["a"], a[16:32, :16])
    np.testing.assert_array_equal(saved["b"], b[: saved["b"].shape[1], :16].T)
    np.testing.assert_allclose(saved["d"], saved["a"] @ saved["b"], rtol=1e-5, atol=1e-5)
    np.testing.assert_array_equal(saved["described"], a[:64, :16])
    np.testing.assert_array_equal(saved["swizzled"], a[:64, :64])
    assert "It comes from a[17,3]" in texts[7]
    # The four wgmmas of a stage complete together.
    assert float(re.findall(r"becomes (\S+)", texts[9])[-1]) == pytest.approx(
        a[17, :64] @ b[3, :64], 1e-4
    )


def test_tmem_has_the_product_and_why_follows_it(tmp_path):
    launch = blackwell.tensor_core_gemm("single", (128, 128, 128))
    file = launch.save(tmp_path / "gemm") / "kernel.ptx"
    kernel = launch.ptx.index(".entry single")
    line = launch.ptx.count("\n", 0, launch.ptx.index("tcgen05.ld", kernel)) + 1
    assert "tcgen05.ld" in file.read_text().split("\n")[line - 1]
    texts = debug(
        tmp_path,
        ["gemm"],
        f"tbreak {line} warp 1",
        "run",
        "save/f32 tmem.npy tmem[:,0:128]",
        "save tile.npy tile",
        "why/f32 tmem[40,7]",
        "last-write tmem[40,7]",
    )
    np.testing.assert_array_equal(np.load(tmp_path / "tmem.npy"), launch.expect["d"])
    tile = np.load(tmp_path / "tile.npy")
    np.testing.assert_array_equal(tile, launch.expect["d"][32:64, : tile.shape[1]])
    assert "the sum of 8 MMAs" in texts[4]
    assert "a[40,112]..a[40,127]" in texts[4]
    assert "tcgen05.mma" in texts[5]


@pytest.mark.release
def test_a_program_built_with_g_has_variables_calls_and_several_launches(tmp_path):
    program = programs.build(VARIABLES, tmp_path / "variables", "-G", programs.ptx_only("sm_90"))
    call, callee, after, end = (
        f"variables.cu:{line_in(VARIABLES, text)}"
        for text in ("The call", "In the callee", "After the call", "The end")
    )
    script = [
        (f"tbreak {call} visit 2", call),
        ("run", "Launch 1, accumulate"),
        ("info locals", "round = {1 <repeats 32 times>}"),
        ("print pair.x[7]", "= 7,"),
        ("print narrow[3]", "= 1.5,"),
        ("print sums[4]", "= {9, 2}"),
        ("step 2", callee),
        ("backtrace", f"#1  accumulate at {VARIABLES.parent}/{call}"),
        ("print value[2]", "= 3,"),
        ("finish", call),
        ("next", after),
        ("reverse-next", call),
        ("reverse-step", "round < rounds"),
        ("watch sums[4,1]", "Watchpoint"),
        ("continue", "2 becomes 12"),
        ("delete", ""),
        (f"break {end}", end),
        ("continue", "Launch 1"),
        ("print staged[0:3]", "= {5, 9, 13}"),
        ("list", "=> 27"),
        ("continue", "Launch 2"),
        ("print rounds", "= 2,"),
        ("reverse-continue", "Launch 1"),
        ("print rounds", "= 3,"),
    ]
    texts = debug(tmp_path, ["--", program], *(command for command, _ in script))
    for (command, wanted), text in zip(script, texts, strict=True):
        assert wanted in text, command


def cpu_ticks(process):
    assert process.poll() is None
    return int(Path(f"/proc/{process.pid}/stat").read_text().split()[13])


@pytest.mark.release
def test_a_terminal_has_completion_history_and_interrupts(tmp_path):
    code = "mov.b32 %r0, 0; again: add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 30000000; @%p0 bra again;"
    Launch(ptx.kernel(code)).save(tmp_path / "long")
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    command = [BINARY, "debug", tmp_path / "long"]
    with subprocess.Popen(command, env=os.environ | {"TERM": "dumb"}, **streams) as debugger:

        def expect(keys, wanted):
            os.write(ours, keys.encode())
            seen = ""
            while not re.search(wanted, seen, re.DOTALL):
                assert select.select([ours], [], [], 60)[0], seen
                seen += os.read(ours, 4096).decode()

        try:
            expect("", r"\(tcsim\) ")
            expect("sta\t\n", r"Step 0,.*\(tcsim\) ")
            expect("stepi\n", r"Step 1,.*\(tcsim\) ")
            expect("\n", r"Step 2,.*\(tcsim\) ")
            expect("\x10\n", r"Step 3,.*\(tcsim\) ")  # Ctrl-P
            idle = cpu_ticks(debugger)
            os.write(ours, b"continue\n")
            while cpu_ticks(debugger) < idle + 5:
                time.sleep(0.01)
            debugger.send_signal(signal.SIGINT)
            expect("", r"Interrupted.*\(tcsim\) ")
            os.write(ours, b"quit\n")
            assert debugger.wait(60) == 0
        finally:
            debugger.kill()
            os.close(ours)
            os.close(theirs)
