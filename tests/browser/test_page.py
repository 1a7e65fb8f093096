"""The report in Chromium. `-rP` shows how long the large page took, and build/ gets screenshots."""

import os
import shutil
import time
from pathlib import Path

import pytest
from gpu_binaries import fatbin
from harness import BUILD, KERNELS, cli, write
from playwright.sync_api import sync_playwright


@pytest.fixture
def show():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        problems = []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda each: each.url.startswith("file:") or problems.append(each.url))
        yield lambda path: page.goto(Path(path).absolute().as_uri()) and page
        assert problems == []


def test_filters_and_one_kernels_occupancy(daemon, show):
    gpus = "a100,l40s,h100,rtx-5090"
    os.symlink(KERNELS, "kernels")
    daemon.cli("warm", "kernels/warm.toml", "-t", gpus, "--html", "r.html", status=None)
    page = show("r.html")
    page.screenshot(path=BUILD / "report.png")
    rows = page.locator("#kernels tbody tr")
    everything = rows.count()
    page.select_option("#state", "REFUSED")
    assert 0 < rows.count() < everything
    assert "SHARED_MEMORY_EXCEEDED" in page.inner_text("#detail")
    page.select_option("#state", "")
    page.fill("#search", "HISTOGRAM")
    assert rows.count() == 1 and page.locator("#detail polyline").count() == 4
    page.fill("#search", "no such kernel")
    assert page.inner_text("#count") == "No kernel matches."
    page.fill("#search", "")
    page.set_viewport_size({"width": 420, "height": 900})
    page.screenshot(path=BUILD / "report-narrow.png")
    assert page.evaluate("document.documentElement.scrollWidth") <= 420


def test_a_name_is_never_markup(daemon, show):
    name = "a</script><img src=x onerror=alert(1)>"
    write(name, fatbin(daemon, "k.fatbin", ["sm_80"]).read_bytes())
    cli("check", name, "--html", "r.html")
    page = show("r.html")
    assert name in page.inner_text("#detail") and page.locator("img").count() == 0


def test_a_baselines_changes_come_first_and_its_gaps_are_known(daemon, show):
    old = fatbin(daemon, "old.fatbin", ["sm_80"])
    new = fatbin(daemon, "new.fatbin", ["sm_90"])
    cli("check", new, "--baseline", old, "--device", "t4,a100", "--html", "r.html", status=1)
    page = show("r.html")
    assert "new: fill in new.fatbin: no image: 1 kernel on A100" in page.inner_text("#families")
    assert "T4 (sm_75): no new gaps" in page.inner_text("#totals")
    assert "no image (known)" in page.inner_text("#detail")


def test_25_000_kernels(show):
    entry = ".visible .entry kernel_{}(.param .u64 p) {{ st.global.u32 [0], 1; ret; }}\n"
    entries = "".join(map(entry.format, range(25000)))
    write("many.ptx", f".version 8.0\n.target sm_80\n.address_size 64\n{entries}")
    cli("check", "many.ptx", "--device", "t4,a100,h100,b200", "--html", "r.html", status=1)
    start = time.monotonic()
    page = show("r.html")
    assert page.inner_text("#count") == "1 to 100 of 25,000 kernels"
    print(f"opened in {time.monotonic() - start:.2f} s")
    page.click("#next")
    assert page.inner_text("#count") == "101 to 200 of 25,000 kernels"
    page.fill("#search", "kernel_24999")
    assert page.inner_text("#count") == "1 to 1 of 1 kernels"
