from contextlib import ExitStack
from pathlib import Path
from weakref import WeakKeyDictionary

import pytest

import tracer
from tests.support.browser import chromium, new_tab, opened, showing

_PAGES = WeakKeyDictionary()


@pytest.fixture(scope="session")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="session")
def spare_tabs():
    """Most tests need no options, and a new tab costs as much as loading a page."""
    return []


@pytest.fixture
def show(browser, spare_tabs, tmp_path):
    """Shows a page, a file or the page of a trace, in a tab that no other test is using."""
    with ExitStack() as tabs:

        def open_page(page, fragment="", ready="main", **options):
            if isinstance(page, tracer.Trace):
                page = _PAGES.get(page) or _PAGES.setdefault(page, tracer.view(page))
            path = page
            if not isinstance(page, Path):
                page.save(path := tmp_path / f"{len(list(tmp_path.glob('*.html')))}.html")
            if options:
                return tabs.enter_context(opened(browser, path, fragment, ready, **options))
            tab = spare_tabs.pop() if spare_tabs else new_tab(browser)
            tabs.callback(spare_tabs.append, tab)
            return tabs.enter_context(showing(tab, path, fragment, ready))

        yield open_page
