"""Drives pages in the system's Chromium, from file:// only."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import Browser, sync_playwright

_QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "Chromium is not on PATH: `make test-setup` installs it"
    with sync_playwright() as playwright:
        flags = [f"--disable-{name}" for name in _QUIET]
        yield playwright.chromium.launch(executable_path=path, args=flags)


@contextmanager
def opened(browser, path, fragment="", ready="main", **options):
    """A 1280x720 tab that shows a file. A console message or a request fails the test.

    `browser` may also be one of its contexts, which has the options already.
    """
    if isinstance(browser, Browser):
        options = {"viewport": {"width": 1280, "height": 720}, "offline": True} | options
    tab, complaints = browser.new_page(**options), []
    url = path.resolve().as_uri()

    def on_request(request):
        if request.url != url and not request.url.startswith("data:"):
            complaints.append(f"requested {request.url}")

    tab.on("request", on_request)
    tab.on("console", lambda message: complaints.append(message.text))
    tab.on("pageerror", lambda error: complaints.append(error.stack))
    tab.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
    try:
        tab.goto(url + fragment)
        tab.wait_for_selector(ready)
        yield tab
    finally:
        tab.close()
        assert not complaints, complaints
