"""The side-by-side page, and the matching of lines behind it."""

from hypothesis import given, settings
from hypothesis import strategies as st

import tracer
from tests.support.browser import opened
from tests.support.programs import SAMPLES, run_cli, write_source
from tracer.render.page.lockstep import align

ITEMS = st.lists(st.integers(0, 60), max_size=90)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(ITEMS, ITEMS)
def test_alignment_keeps_every_item_in_order(left, right):
    pairs = list(align(left, right))
    assert [i for i, _ in pairs if i is not None] == list(range(len(left)))
    assert [j for _, j in pairs if j is not None] == list(range(len(right)))
    assert all(left[i] == right[j] for i, j in pairs if None not in (i, j))


def test_alignment_gets_past_a_long_loop_that_one_side_lacks():
    assert list(align([1, *[2, 3] * 500, 4], [1, 4]))[-1] == (1001, 1)


def diff_page(browser, directory, *arguments):
    result = run_cli("diff", *arguments, "-o", directory / "two.html")
    assert result.returncode == 0, result.stderr
    return opened(browser, directory / "two.html")


def test_variables_are_linked_to_their_homes(browser, tmp_path):
    with diff_page(browser, tmp_path, SAMPLES / "add.c", "-m32") as tab:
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


def test_both_builds_stay_in_the_same_call(browser, tmp_path):
    with diff_page(browser, tmp_path, SAMPLES / "factorial.c") as tab:
        seen = set()
        for _ in range(int(tab.get_attribute("[type=range]", "max"))):
            if not tab.locator(".listing .empty").count():
                seen.add(tuple(tab.locator(".innermost header code").all_text_contents()))
            tab.keyboard.press("ArrowRight")
        assert all(left == right for left, right in seen)
        assert seen >= {(f"factorial(n={n})",) * 2 for n in range(1, 6)}


def test_a_call_that_was_folded_away(browser, tmp_path):
    text = "static int twice(int n) {\n return 2 * n;\n}\nint main() {\n return twice(0);\n}\n"
    with diff_page(browser, tmp_path, write_source(tmp_path, text)) as tab:
        tab.click(".source .row:has-text('2 * n')")
        assert tab.inner_text(".caption .instruction") == "twice"
        assert "nothing" in tab.locator(".listing").last.inner_text()
