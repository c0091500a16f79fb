"""Source, names and output stay text, whatever they hold."""

import xml.etree.ElementTree as ET

import pytest

import tracer
from tests.support.browser import opened
from tests.support.programs import run_cli

MARKUP = "</script><img src=x onerror=alert(1)><!--'&amp;$title"
SYMBOL = "</script><b>'x'"
SOURCE = f"""
#include <unistd.h>
/* {MARKUP} \udcff \x1b[2J */
__attribute__((noipa)) int odd(const char *text) __asm__("\\"{SYMBOL}\\377\\"");
int odd(const char *text) {{ return write(1, text, 4); }}
int main(void) {{
    char text[] = "</script>\\"";
    write(1, "{MARKUP}\\xff\\0\\xc3", {len(MARKUP) + 3});
    write(1, "\\xa9", 1);
    return odd(text) != 4;
}}
""".encode(errors="surrogateescape")


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "<" / "script><i>'\"\udcff.c"
    path.parent.mkdir()
    path.write_bytes(SOURCE)
    return path


def test_in_the_page(show, source):
    tab = show(tracer.view(source))
    assert "script><i>'\"" in tab.inner_text(".source .detail")
    assert "script><i>'\"" in tab.title()
    tab.click(".calls .row:has-text('<b>')")
    assert tab.inner_text(".innermost header code").startswith(SYMBOL + "\\xff")
    assert SYMBOL in tab.inner_text(".sentence")
    assert tab.inner_text(".cell:has-text('text[') .value").startswith('"</script>\\"')
    assert f"/* {MARKUP} \ufffd \\x1b[2J */" in tab.inner_text(".source .sheet")
    assert tab.inner_text(".output pre") == MARKUP + "\\xff\\x00é"
    assert tab.locator("img, i:not(.flag), script").count() == 3


def test_in_the_page_of_two_builds(browser, source, tmp_path):
    assert run_cli("diff", source, "-o", tmp_path / "two.html").returncode == 0
    with opened(browser, tmp_path / "two.html") as tab:
        tab.click(".source .row:has-text('return write')")
        assert tab.inner_text(".caption .instruction").startswith(SYMBOL)
        assert tab.locator("img, i, script").count() == 3


def test_in_a_notebook(show, source):
    page = tracer.view(source)
    (frame,) = show(type(page)("", f"<main>{page._repr_html_()}</main>")).main_frame.child_frames
    assert SYMBOL in frame.inner_text(".calls")


def test_in_svg(source, tmp_path):
    assert run_cli("stack", source, "--at", "write#3", "-o", tmp_path / "s.svg").returncode == 0
    root = ET.parse(tmp_path / "s.svg").getroot()
    assert SYMBOL in "".join(root.itertext())
    assert not any(element.tag.endswith(("}script", "}b")) for element in root.iter())
