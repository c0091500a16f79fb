"""Takes the README's picture of the page: `make picture`."""

import tempfile
from pathlib import Path

import tracer
from tests.support.browser import chromium, opened
from tests.support.programs import ROOT, SAMPLES


def main():
    page = tracer.view(SAMPLES / "factorial.c")
    with tempfile.TemporaryDirectory() as directory, chromium() as browser:
        page.save(path := Path(directory, "page.html"))
        with opened(browser, path, device_scale_factor=1.5) as tab:
            # Three calls in, and then two writes on.
            for key in "cccww":
                tab.keyboard.press(key)
            tab.screenshot(path=ROOT / "docs/page.png")


if __name__ == "__main__":
    main()
