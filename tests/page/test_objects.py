"""The globals, the heap and opened arrays on the page."""

import re
from functools import cache

import pytest

import tracer
from tests.support.programs import ROOT, write_source

PROGRAMS = ROOT / "tests/objects/programs"
_BOXES = """() => [...document.querySelectorAll(".object[data-object]")].map((box) => ({
  name: box.querySelector("code").textContent,
  standing: ["live", "freed", "lost"].find((name) => box.classList.contains(name)),
  values: [...box.querySelectorAll(".leaf > .value")].map((value) => value.textContent),
  tags: [...box.previousSibling.children].map((tag) => tag.textContent),
  at: [box.offsetLeft, box.offsetTop],
}))"""


@cache
def built(name, flags=""):
    trace = tracer.run(PROGRAMS / name, flags=flags, detail="steps")
    return trace, tracer.view(trace)


def go(tab, trace, at):
    step = at if isinstance(at, int) else tracer.stack(trace, at=at).step
    tab.evaluate(f"location.hash = 'step={step}'")
    tab.wait_for_function(f"document.body.dataset.step === '{step}'")
    return {box["name"]: box for box in tab.evaluate(_BOXES)}


@pytest.mark.parametrize("flags", ["", "-m32 -O2"])
def test_the_boxes_are_the_objects_of_stack(show, flags):
    trace, page = built("fates.c", flags)
    tab, seen = show(page), set()
    for step in [event.step for event in trace.events("store")]:
        boxes = go(tab, trace, step)
        objects = {each.name: each for each in tracer.stack(trace, at=step).objects}
        assert {n: b["standing"] for n, b in boxes.items()} == {
            name: each.standing for name, each in objects.items()
        }
        for name, each in objects.items():
            values = re.sub(r"[{}]|\w+=", "", each.value).split(", ")
            assert boxes[name]["values"] == (["?", "?"] if values == ["?"] else values), name
            seen.add(each.standing)
    assert seen >= {"live", "lost"}


def test_a_list_reads_from_its_head_and_stays_put_as_it_grows(show):
    trace, page = built("fates.c")
    tab = show(page, viewport={"width": 2400, "height": 900})
    early, late = go(tab, trace, "fates.c:11#2"), go(tab, trace, "fates.c:25")
    assert all(late[name]["at"] == box["at"] for name, box in early.items())
    places = [late[f"node#{number}"]["at"][::-1] for number in (5, 4, 3, 2)]
    assert places == sorted(places) and tab.locator(".route").count() == 3
    assert (late["node#5"]["tags"], late["table"]["tags"]) == (["head"], ["third"])


def test_a_store_is_a_stop_with_a_target_and_a_history(show):
    trace, page = built("fates.c")
    tab = show(page)
    go(tab, trace, "fates.c:10#2")
    tab.keyboard.press("w")
    assert tab.inner_text(".effect") == "n->next ← &node#2"
    tab.keyboard.press("w")
    tab.click(".object.global .leaf.written")
    writes = tab.locator("[aria-label='Selected part'] .write")
    assert writes.locator(".value").all_inner_texts() == ["4", "3", "2", "1"]
    writes.first.click()
    assert tab.inner_text(".effect") == "counter ← 4"
    pane, sp = (tab.locator(each).bounding_box() for each in (".registers", ".register.sp"))
    assert sp["y"] + sp["height"] < pane["y"] + pane["height"]


def test_the_element_just_written_is_in_view(show):
    trace, page = built("arrays.c")
    tab = show(page)
    for line, expected in (
        (15, "class[2].age = 23"),
        (16, "squares[321] = -1"),
        (17, "line[66] = 33 '!'"),
        (18, "word.real = 1.5"),
        (19, "sized[17] = 99"),
    ):
        go(tab, trace, f"arrays.c:{line}")
        leaf, pane = tab.locator(f'.leaf.written[title$="{expected}"]'), tab.locator(".picture")
        inner, outer = leaf.bounding_box(timeout=2000), pane.bounding_box()
        assert 0 <= inner["y"] - outer["y"] <= outer["height"] - inner["height"], expected
    opener = tab.get_by_label("Parts of sized")
    opener.click()
    assert opener.get_attribute("aria-expanded") == "false"


def test_long_lists_fold_and_a_child_has_its_own(show):
    trace = tracer.run(PROGRAMS / "sharing.c", flags="-pthread", detail="steps").process(1)
    tab = show(trace)
    boxes = go(tab, trace, "in_child")
    assert len(boxes) < 20 and "1,201 blocks, 19,216 bytes, 600 lost" in tab.inner_text(
        ".objects h2"
    )
    tab.locator(".folded").first.click()
    assert len(tab.evaluate(_BOXES)) > len(boxes)


def test_containers_show_their_contents_and_their_code_is_a_librarys(show):
    trace, page = built("containers.cc", "-static")
    tab = show(page)
    boxes = go(tab, trace, "containers.cc:20")
    person = next(box for box in boxes.values() if box["tags"] == ["person"])
    assert person["values"] == ['"Ada"', "{90, 85}"] and boxes["words"]["values"] == ['{"hi"}']
    assert "{1, 7, 9, 16, 25}" in tab.inner_text(".frames")
    go(tab, trace, "Counted::Counted#2")
    assert tab.locator(".frame:not(.library, .free)").count() == 2


def test_a_value_that_is_half_written_is_not_known(show, tmp_path):
    text = """int main(void) {
        long *p = __builtin_malloc(sizeof *p);
        ((int *)p)[0] = 7;
        ((int *)p)[1] = 0;
    }"""
    trace = tracer.run(write_source(tmp_path, text), detail="steps")
    tab, steps = show(trace), [event.step for event in trace.events("store")][-2:]
    for step, value in zip(steps, ("?", "7"), strict=True):
        assert go(tab, trace, step)["long#1"]["values"] == [value]
        assert tracer.stack(trace, at=step).objects[0].value == value
