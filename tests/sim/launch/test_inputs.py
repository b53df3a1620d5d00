"""Files as users save them give the same result, and damaged ones a message with the cause."""

import json
import shutil
import subprocess
import xml.etree.ElementTree as ET

import numpy as np
import pytest

from tests.conftest import BINARY
from tests.support import ptx
from tests.support.launch import ROOT, Launch


@pytest.fixture
def trace(tmp_path):
    return shutil.copytree(ROOT / "traces/kernels/quadpairs_2x2", tmp_path / "a trace é")


def rewrite(file, change):
    file.write_bytes(change(file.read_bytes()))


HARMLESS = {
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "bom": lambda text: b"\xef\xbb\xbf" + text,
    "no final newline": bytes.rstrip,
}


@pytest.mark.parametrize("name", HARMLESS)
@pytest.mark.parametrize("file", ["kernel.ptx", "launch.json"])
def test_text_as_editors_save_it(tcsim, trace, file, name):
    rewrite(trace / file, HARMLESS[name])
    assert "equals the recording" in tcsim("run", trace)


def test_ptx_may_end_in_nul(tcsim, trace):
    rewrite(trace / "kernel.ptx", lambda text: text + b"\0")
    assert "equals the recording" in tcsim("run", trace)


@pytest.mark.parametrize(
    "change", [np.asfortranarray, lambda a: a.astype(a.dtype.newbyteorder(">"))]
)
def test_any_order_and_endianness(tcsim, trace, change):
    for file in trace.glob("*.npy"):
        np.save(file, change(np.load(file)))
    assert "equals the recording" in tcsim("run", trace)


DAMAGED_FILES = [
    ("kernel.ptx", lambda text: text[: len(text) // 2], "kernel.ptx:"),
    ("kernel.ptx", lambda _: b"", ".version"),
    ("kernel.ptx", lambda _: b"\x7fELF\2\1\1" + bytes(range(256)), "kernel.ptx:1"),
    ("launch.json", lambda text: text[:-20], "not valid JSON"),
    ("launch.json", lambda _: b"[" * 100_000, "nests"),
    ("launch.json", lambda text: text.replace(b'"grid"', b'"block"'), "given twice"),
    ("a.npy", lambda data: data[:-1], "cut short"),
    ("a.npy", lambda data: b"PK" + data, "zip"),
    ("a.npy", lambda data: data.replace(b"<f2", b"|O8"), "dtype"),
]


@pytest.mark.parametrize(("file", "damage", "words"), DAMAGED_FILES)
def test_damaged_files(tcsim, trace, file, damage, words):
    rewrite(trace / file, damage)
    output = tcsim("run", trace, "--out", "out", "--report", "report.json", status=2)
    assert file in output
    assert words in output
    assert sorted(tcsim.folder.iterdir()) == [trace]


def with_map(**changes):
    return {
        "tensormap": {
            "buffer": "a",
            "dtype": "float16",
            "dims": [64, 8],
            "strides": [128],
            "box": [16, 8],
        }
        | changes
    }


IMPOSSIBLE = [
    ({"args": []}, "has 5 parameters, but args has 0"),
    ({"args": [{"u32": 0}] * 5}, "args[0] has 4 bytes"),
    ({"args": [{"buffer": "x"}] * 5}, "there is no buffer 'x'"),
    ({"args": [{"u32": -1}] * 5}, "args[0].u32"),
    ({"block": [2048, 1, 1]}, "from 1 to 1024"),
    ({"grid": [0, 1, 1]}, "grid[0]"),
    ({"cluster": [3, 1, 1]}, "not a whole number of clusters"),
    ({"shared_bytes": 1 << 20}, "shared memory"),
    ({"kernel": "nothing"}, "quadpairs_4x1"),
    ({"arch": "sm_70"}, "does not run on sm_70"),
    ({"ptx": "missing.ptx"}, "No such file"),
    ({"version": 2}, "version 1"),
    ({"gird": 1}, 'unknown key "gird"'),
]


@pytest.mark.parametrize(("change", "words"), IMPOSSIBLE)
def test_impossible_launches(tcsim, trace, change, words):
    rewrite(trace / "launch.json", lambda text: json.dumps(json.loads(text) | change).encode())
    assert words in tcsim("run", trace, status=2)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (
            {"box": [48, 8], "swizzle": 32},
            "96 bytes, but the inner dimension must fit in the 32-byte swizzle",
        ),
        ({"box": [4, 8]}, "multiple of 16 bytes"),
        ({"box": [16, 257]}, "box[1] is 257"),
        ({"strides": [136]}, "strides[0] is 136"),
        ({"offset": 8}, "address must be a multiple of 16"),
        ({"dtype": "int32", "oob_fill": "nan"}, "only a float type"),
        ({"interleave": 16}, "rank"),
    ],
)
def test_tensor_maps_are_refused_by_rule(tcsim, changes, words):
    launch = Launch(ptx.kernel("", "map"), {"a": np.zeros(512, np.float16)}, [with_map(**changes)])
    assert words in tcsim.run(launch, status=2)


@pytest.mark.parametrize(
    ("code", "status", "words"),
    [
        ("tex.1d.v4.f32.s32 {%r0, %r1, %r2, %r3}, [%rd0, {%r4}];", 3, "does not support"),
        ("frobnicate.b32 %r0;", 2, "not a PTX instruction"),
        ("add.magic.u32 %r0, %r0, 1;", 2, "'.magic'"),
        ("add.u32 %r0, %nowhere, 1;", 2, "'%nowhere' is not declared"),
        ("add.u32 %r0, %rd0, 1;", 2, "has 64 bits"),
        (
            "mma.sync.aligned.m16n8k32.row.col.f32.f16.f16.f32 {%r0}, {%r0}, {%r0}, {%r0};",
            2,
            "m16n8k16",
        ),
        ("{" * 100_000, 2, "nest"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refused_instructions_name_their_line(tcsim, code, status, words):
    text = ptx.kernel(code)
    output = tcsim.run(Launch(text), status=status)
    assert f"kernel.ptx:{ptx.line_of(text, code)}:" in output
    assert words in output


def test_only_the_launched_kernel_must_be_supported(tcsim):
    other = ".entry other() { suld.b.1d.b8.trap %r0, [%rd0, {%r1}]; }"
    assert "ok" in tcsim.run(Launch(ptx.kernel("", prelude=other), more={"kernel": "test"}))


HOSTILE = "a\x1b[2J\x9b\ufffe\udcff<&z"


def test_names_stay_text_on_the_terminal_and_in_junit(tcsim):
    text = ptx.kernel(".loc 1 1 1\ntrap;", prelude='.file 1 "\\033[2J\\377.cu"')
    Launch(text).save(tcsim.folder / "all" / HOSTILE)
    Launch(text, more={"\x1b[2J": 1}).save(tcsim.folder / "all/unknown key")
    printed = tcsim("run", "all", "--junit", "junit.xml", status=2)
    printed += tcsim("why", f"all/{HOSTILE}", status=1)
    printed += tcsim("run", "all", f"--{HOSTILE}", status=2)
    assert not {"\x1b", "\x9b", "\ufffe"} & set(printed)
    names = [case.get("name") for case in ET.parse(tcsim.folder / "junit.xml").iter("testcase")]
    assert names[0] == "all/a\\u001b[2J\\u009b\\ufffe\ufffd<&z"


@pytest.mark.release
@pytest.mark.parametrize("command", ["run", "why"])
def test_running_out_of_memory_is_said_in_words(tcsim, command):
    launch = Launch(ptx.kernel(""), args=[], more={"buffers": {"big": {"bytes": 1 << 30}}})
    done = subprocess.run(
        ["prlimit", f"--as={1 << 29}", BINARY, command, launch.save(tcsim.folder / "big")],
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 3
    assert "out of memory" in done.stderr
