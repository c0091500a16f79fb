"""Drives pages in the system's Chromium, from file:// only."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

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
    """A new 1280x720 tab that shows a file."""
    with new_tab(browser, **options) as tab, showing(tab, path, fragment, ready):
        yield tab


def new_tab(browser, **options):
    options = {"viewport": {"width": 1280, "height": 720}, "offline": True} | options
    return browser.new_page(**options)


@contextmanager
def showing(tab, path, fragment="", ready="main"):
    """A console message, a dialog or a request fails the test."""
    url, complaints = path.resolve().as_uri(), []

    def on_request(request):
        if request.url != url and not request.url.startswith("data:"):
            complaints.append(f"requested {request.url}")

    listeners = {
        "request": on_request,
        "console": lambda message: complaints.append(message.text),
        "pageerror": lambda error: complaints.append(error.stack),
        "dialog": lambda dialog: (complaints.append(dialog.message), dialog.dismiss()),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)
    try:
        tab.goto(url + fragment)
        tab.wait_for_selector(ready)
        yield tab
    finally:
        for event, listener in listeners.items():
            tab.remove_listener(event, listener)
        assert not complaints, complaints
