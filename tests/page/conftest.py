from contextlib import ExitStack
from weakref import WeakKeyDictionary

import pytest

import tracer
from tests.support.browser import chromium, opened

_PAGES = WeakKeyDictionary()


@pytest.fixture(scope="session")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="session")
def window(browser):
    """Most tests need no options, and a tab opens far sooner than a browser context."""
    return browser.new_context(viewport={"width": 1280, "height": 720}, offline=True)


@pytest.fixture
def show(browser, window, tmp_path):
    """Opens a page, or that of a trace, in a tab that lasts as long as the test."""
    with ExitStack() as tabs:

        def open_page(page, fragment="", ready="main", **options):
            if isinstance(page, tracer.Trace):
                page = _PAGES.get(page) or _PAGES.setdefault(page, tracer.view(page))
            path = tmp_path / f"{len(list(tmp_path.glob('*.html')))}.html"
            page.save(path)
            host = browser if options else window
            return tabs.enter_context(opened(host, path, fragment, ready, **options))

        yield open_page
