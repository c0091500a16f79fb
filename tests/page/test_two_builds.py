"""The side-by-side page, and the matching of lines behind it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracer
from tests.support.in_step import check_in_step
from tests.support.programs import SAMPLES, run_cli, write_source
from tracer.render.page.lockstep import Match, Visit, align

ITEMS = st.lists(st.builds(Visit, st.integers(0, 12), st.booleans()), max_size=60)
HEADER = """static inline void greet(int k) {
    char text[16];
    keep(text, k);
}
"""
COPIES = """__attribute__((noipa)) void keep(char *text, int k) { *text = k; }
#include "greet.h"
__attribute__((noipa)) void small(int k) { greet(k); }
__attribute__((noipa)) void big(int k) { volatile long pad[6] = {1}; greet(k); small(k); *pad = 0; }
int main(void) { big(1); }
"""


@settings(derandomize=True, max_examples=150, deadline=None)
@given(ITEMS, ITEMS)
def test_alignment_keeps_every_item_in_order(left, right):
    pairs = [(i, j) for i, j, _ in align(left, right)]
    assert [i for i, _ in pairs if i is not None] == list(range(len(left)))
    assert [j for _, j in pairs if j is not None] == list(range(len(right)))
    assert all(left[i] == right[j] for i, j in pairs if None not in (i, j))


def test_rounds_that_cannot_be_told_are_not_shared():
    left, right = ([Visit(place, True) for place in text] for text in ("abbbcbd", "abbcbd"))
    matches = {i: match for i, _, match in align(left, right) if i is not None}
    assert [i for i in matches if matches[i] == Match.UNKNOWN] == [1, 2, 3]
    assert [i for i in matches if matches[i] == Match.SHARED] == [0, 4, 5, 6]


@pytest.mark.parametrize("seed", [1, 3])
def test_shared_lines_are_in_the_same_call_and_round(tmp_path, seed):
    """A slice of `make sweep-in_step`."""
    assert check_in_step(seed, tmp_path)["compared"] > 5


def diff_page(show, directory, *arguments):
    result = run_cli("diff", *arguments, "-o", directory / "two.html")
    assert result.returncode == 0, result.stderr
    return show(directory / "two.html")


def test_variables_are_linked_to_their_homes(show, tmp_path):
    tab = diff_page(show, tmp_path, SAMPLES / "add.c", "-m32")
    tab.click(".source .row:has-text('int result = x + y')")
    cards = [text.split("\n") for text in tab.locator(".variable").all_inner_texts()]
    assert cards == [
        ["[ebp+12]", "int y", "[esp+8]"],
        ["[ebp+8]", "int x", "[esp+4]"],
        ["[ebp-4]", "int result", "eax"],
    ]
    assert tab.locator(".links .arrow").count() == 5
    for level, side in zip(("-O0", "-O1"), tab.locator(".side").all(), strict=True):
        trace = tracer.run(SAMPLES / "add.c", flags=["-m32", level], detail="steps", tty=True)
        frame = tracer.stack(trace, at=int(side.get_attribute("data-step"))).frames[-1]
        shown = side.locator(".innermost .value").all_text_contents()
        assert (frame.name, shown) == ("add", [cell.value for cell in frame.cells])
    stop = tab.get_attribute("body", "data-stop")
    tab.wait_for_url(f"**#stop={stop}")


def test_both_builds_stay_in_the_same_call(show, tmp_path):
    tab = diff_page(show, tmp_path, SAMPLES / "factorial.c")
    seen = set()
    for _ in range(int(tab.get_attribute("[type=range]", "max"))):
        if tab.locator(".source .ran").count():
            seen.add(tuple(tab.locator(".innermost header code").all_text_contents()))
        tab.keyboard.press("ArrowRight")
    assert all(left == right for left, right in seen)
    assert seen >= {(f"factorial(n={n})",) * 2 for n in range(1, 6)}


def test_a_call_that_was_folded_away(show, tmp_path):
    text = "static int twice(int n) {\n return 2 * n;\n}\nint main() {\n return twice(0);\n}\n"
    tab = diff_page(show, tmp_path, write_source(tmp_path, text))
    tab.click(".source .row:has-text('2 * n')")
    assert tab.inner_text(".caption .instruction") == "twice"
    assert "nothing" in tab.locator(".listing").last.inner_text()
    assert "Only -O0" in tab.inner_text(".standing")
    assert not tab.locator(".source .ran").count()


def test_each_inlined_copy_has_its_own_slot_and_each_line_its_file(show, tmp_path):
    write_source(tmp_path, HEADER, "greet.h")
    tab = diff_page(show, tmp_path, write_source(tmp_path, COPIES), "-O2")
    tab.click(".source .row:has-text('void small')")
    assert tab.inner_text(".source .detail") != "greet.h"
    for _ in range(9):
        tab.keyboard.press("ArrowRight")
        if tab.locator(".source .ran", has_text="keep(text, k)").count():
            break
    row = tab.locator(".side").last.locator(".frame[data-name=small] .cell:has-text('text')")
    home = tab.locator(".variable:has-text('text') .home").last
    assert home.inner_text() == row.locator(".place").inner_text() == "[rsp]"
    dots = [dot.bounding_box()["y"] for dot in tab.locator(".links circle").all()]
    box = row.bounding_box()
    assert any(0 < y - box["y"] < box["height"] for y in dots)


def test_the_page_runs_to_the_end_of_both_builds(show, tmp_path):
    flags = "--left=-fno-stack-protector", "--right=-fstack-protector-all"
    tab = diff_page(show, tmp_path, SAMPLES / "buffer_overrun.c", *flags)
    tab.keyboard.press("End")
    assert all(name in tab.inner_text(".standing") for name in ("SIGSEGV", "SIGABRT"))
    tab.keyboard.press("ArrowLeft")
    assert "__stack_chk_fail" in tab.locator(".listing").last.inner_text()
