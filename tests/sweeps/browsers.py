"""A short pass through both pages in Firefox and in WebKit. tests/page has the one by touch."""

import tempfile
from pathlib import Path

import tracer
from tests.support import drivers
from tests.support.programs import ROOT, SAMPLES, run_cli
from tests.sweeps.sweep import sweep

RIGHT, DOWN, ENTER, END = "\ue014", "\ue015", "\ue007", "\ue010"
STEP = "document.body.dataset.step"


def check(name):
    with tempfile.TemporaryDirectory() as temporary:
        directory = Path(temporary)
        tracer.view(SAMPLES / "add.c", flags="-m32").save(directory / "add.html")
        tracer.view(ROOT / "docs/examples/list.c").save(directory / "list.html")
        assert not run_cli(
            "diff", SAMPLES / "add.c", "-m32", "-o", directory / "two.html"
        ).returncode
        with getattr(drivers, name)(directory) as browser:
            _one_run(browser, directory / "add.html")
            browser.open(directory / "list.html")
            browser.press(*"w" * 25)
            browser.wait("document.querySelector('.route')")
            browser.open(directory / "two.html")
            browser.click(".source .row", "int result")
            browser.wait("document.querySelectorAll('.variable').length == 3")
            browser.press(END)
            browser.wait("document.querySelector('.standing').textContent.includes('exits')")
    return {"browsers": 1}


def _one_run(browser, path):
    browser.open(path)
    start = int(browser.value(STEP))
    browser.press(RIGHT)
    browser.wait(f"{STEP} == {start + 1}")
    browser.click(".calls .row", "add")
    browser.wait(f"{STEP} > {start + 1}")
    browser.click(".source .row", "int result")
    browser.wait("document.querySelector('.effect')?.textContent == '[ebp-4] ← 8'")
    assert browser.value("document.querySelector('.cell.written .slot').offsetWidth") > 150
    assert browser.value("document.querySelectorAll('.arrow.link').length") == 1
    browser.click(".innermost .slot", "int y")
    browser.wait("document.querySelector('.bytes')?.textContent == '05 00 00 00'")
    browser.press(DOWN, ENTER)
    browser.wait("document.querySelector('.bytes').textContent == '03 00 00 00'")
    browser.press("d")
    browser.wait("location.hash.includes('theme=')")
    step = browser.value(STEP)
    browser.press(END)
    browser.wait("document.querySelector('.notice.end')")
    browser.value("history.back()")
    browser.wait(f"{STEP} == {step}")


if __name__ == "__main__":
    sweep(check, ["firefox", "webkit"])
