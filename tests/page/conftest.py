from contextlib import ExitStack

import pytest

import tracer
from tests.support.browser import chromium, opened


@pytest.fixture(scope="session")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page, or that of a trace, in a tab that lasts as long as the test."""
    with ExitStack() as tabs:

        def open_page(page, fragment="", **options):
            page = tracer.view(page) if isinstance(page, tracer.Trace) else page
            path = tmp_path / f"{len(list(tmp_path.glob('*.html')))}.html"
            page.save(path)
            return tabs.enter_context(opened(browser, path, fragment, **options))

        yield open_page
