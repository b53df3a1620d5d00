"""The pages of tcsim view, driven by keyboard and mouse in headless Chromium."""

import html
import json
import re
import shutil

import pytest

from tests.kernels import blackwell
from tests.support import compilers
from tests.support.launch import ROOT

pytestmark = pytest.mark.release

HELPERS = """
const canvases = document.querySelectorAll("canvas");
const text = (id) => document.getElementById(id).textContent;
const press = (i, ...keys) => keys.forEach((key) => canvases[i].dispatchEvent(new KeyboardEvent("keydown", { key })));
const lit = () => [...canvases].map((canvas) => Number(canvas.dataset.lit));
const names = () => [...document.querySelectorAll("figcaption b")].map((name) => name.textContent);
"""


def drive(tcsim, script, *args):
    """What `script` returns in the page."""
    tcsim("view", *args, "--out=page.html")
    page = (tcsim.folder / "page.html").read_text()
    assert not re.search(r"https?://|\bsrc=|\bhref=|url\(", page)
    driver = f"<script>{HELPERS} document.body.dataset.result = JSON.stringify((() => {{ {script} }})());</script>"
    (tcsim.folder / "driven.html").write_text(page.replace("</body>", driver + "</body>"))
    flags = [
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--disable-background-networking",
        "--dump-dom",
    ]
    profile = f"--user-data-dir={tcsim.folder}/profile"
    dom = compilers.output_of(
        compilers.tool("chromium"), *flags, profile, tcsim.folder / "driven.html"
    )
    return json.loads(html.unescape(re.search(r'data-result="(.*?)"', dom)[1]))


def test_selecting_a_result_lights_its_owners_and_sources(tcsim):
    script = "press(2, 'ArrowDown', 'ArrowDown', 'ArrowRight'); return [text('status'), lit()];"
    status, lit = drive(tcsim, script, "mma.m16n8k16.f32.f16.f16.f32", "--arch=sm_80")
    assert status.startswith("D[1,1]: lane 4, register 1")
    assert lit == [16, 16, 4]


def test_pointing_at_a_tiling_shows_every_owner(tcsim):
    script = """const box = canvases[0].getBoundingClientRect();
        canvases[0].dispatchEvent(new MouseEvent("mousemove", { clientX: box.x + 5, clientY: box.y + 5 }));
        return text("status");"""
    status = drive(
        tcsim, script, "SM70_8x8x4_F32F16F16F32_NT", "--arch=sm_70", "--atoms=(2,2):(2,1)"
    )
    assert status == "A[0,0]: thread 0, value 0; thread 4, value 0"


def test_a_wrong_run_shows_its_finding_and_steps_through_its_mmas(tcsim):
    folder = shutil.copytree(
        ROOT / "traces/kernels/specialised_fp16", tcsim.folder / "<b>bug&amp;<!--"
    )
    file = folder / "launch.json"
    file.write_text(file.read_text().replace('"swizzle": 128', '"swizzle": 0', 1))
    script = """const step = document.getElementById("step");
        step.value = 2; step.dispatchEvent(new Event("input"));
        press(0, "ArrowDown", "ArrowDown");
        return [text("title"), text("text"), text("products"), text("status")];"""
    title, findings, products, status = drive(tcsim, script, folder.name)
    assert title == "<b>bug&amp;<!-- on sm_90a"
    assert "warning[layout]" in findings
    assert "a[1,24]" in products
    assert re.match(r"d\[1,0\] = .*, but 63.6.* is expected", status)


def test_a_pair_shows_both_ctas_tmem(tcsim):
    launch = blackwell.tensor_core_gemm("pair_nvfp4").save(tcsim.folder / "pair")
    assert len([name for name in drive(tcsim, "return names();", launch) if "TMEM" in name]) == 2


def test_a_page_draws_the_product_and_its_broken_hop(tcsim):
    job = shutil.copytree(ROOT / "traces/kernels/specialised_fp16", tcsim.folder / "job")
    description = (job / "launch.json").read_text()
    (job / "launch.json").write_text(description.replace('"swizzle": 128', '"swizzle": 0', 1))
    script = """const all = (selector) => [...document.querySelectorAll(selector)].map((node) => node.textContent);
    return [all("#inference h2"), all(".broken b"), all(".read")[0], all(".meant")[0]];"""
    assert drive(tcsim, script, job, "--element=d[1,0]") == [
        ["d[m,n] = sum over k < 640 of a[?] * b[n,k]"],
        ["cp.async", "wgmma.mma_async"],
        "1,8",
        "1,0",
    ]


def test_a_page_sets_two_layouts_side_by_side(tcsim):
    script = "press(0, 'ArrowDown', 'ArrowDown'); return [text('status'), lit()];"
    status, lit = drive(tcsim, script, "Sw<3,3,3> o (8,64):(64,1)", "--against=(8,64):(64,1)")
    assert status == "left[1,0]: address 0x90, bit 0\nright[1,0]: address 0x80, bit 0"
    assert lit == [1, 1]
