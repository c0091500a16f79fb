"""The panes, and the ways to move through a run."""

from functools import cache

import pytest

import tracer
from tests.support.programs import SAMPLES, write_source
from tests.support.tours import tour


@cache
def sample(name, flags="-m32"):
    return tracer.run(SAMPLES / name, flags=flags, detail="steps", tty=True)


def step_of(tab):
    return int(tab.get_attribute("body", "data-step"))


def line_of(tab):
    return int(tab.inner_text(".source .ran .number"))


def press(tab, *keys):
    for key in keys:
        tab.keyboard.press(key)


def slot(tab, label):
    return tab.locator(".innermost .cell", has=tab.get_by_text(label, exact=True))


def test_the_panes_agree_on_a_write(show):
    tab = show(sample("add.c"))
    tab.click(".source .row:has-text('int result = x + y')")
    assert tab.inner_text(".caption .instruction") == "movl %eax, -4(%ebp)"
    assert tab.inner_text(".code .ran code").split() == ["movl", "%eax,", "-4(%ebp)"]
    assert tab.inner_text(".sentence") == "Writes int result."
    assert tab.inner_text(".effect") == "[ebp-4] ← 8"
    assert tab.locator(".cell.written .label").all_inner_texts() == ["int result"]
    assert tab.inner_text(".cell:has(.tag.fp) .label") == "saved ebp"
    assert tab.inner_text(".cell:has(.tag.sp) .place") == "[ebp-16]"
    assert tab.locator(".arrow.link").count() == 1
    assert tab.inner_text(".calls .ran code") == "add(x=3, y=5)"
    press(tab, "s")
    assert tab.inner_text(".caption .instruction") == "mov dword ptr [ebp - 4], eax"


@pytest.mark.parametrize("flags", ["-m32", "-m64 -O1"])
def test_registers_are_those_before_the_next_instruction(show, flags):
    trace = sample("sum_printf.c", flags)
    tab = show(trace)
    for event in trace.events("step"):
        tab.evaluate("step => { location.hash = `step=${step}` }", event.step - 1)
        tab.wait_for_selector(f"body[data-step='{event.step - 1}']")
        titles = tab.eval_on_selector_all(
            ".register:not(.wide)", "all => all.map(each => each.title)"
        )
        shown = {name: int(value, 16) for name, value, _ in (t.split(" = ") for t in titles)}
        state = trace.state_at(event.step - 1)
        expected = {name: state.register(name) for name in shown} | (event.registers or {})
        assert shown.items() <= expected.items()


def test_stepping_by_call_write_and_line(show):
    trace = sample("nested_calls.c", "-m64")
    tab, calls = show(trace), [call for call in trace.calls() if call.user]
    stops = sorted(step for call in calls for step in (call.entered, call.left))
    assert [view["step"] for view in tour(tab, "c", len(stops))] == stops

    press(tab, "Home")
    user = {call.frame for call in calls}
    writes = [event.step for event in trace.events("write") if event.frame in user]
    tab.click("button:text('Write')")
    assert [view["step"] for view in tour(tab, "ArrowRight", len(writes) + 1)][1:] == writes
    press(tab, "Shift+W")
    assert step_of(tab) == writes[-2]

    tab.click(".calls .row:has-text('inner')")
    lines = [(press(tab, "l"), line_of(tab))[1] for _ in range(4)]
    assert lines == [9, 10, 11, 12]
    press(tab, "o")
    assert step_of(tab) == trace.calls("middle")[0].left


def test_the_url_holds_the_position(show):
    tab = show(sample("add.c"))
    press(tab, "c", "w", "s")
    step, instruction = step_of(tab), tab.inner_text(".instruction")
    tab.wait_for_url(f"**#step={step}&syntax=intel")
    tab.reload()
    tab.wait_for_selector("main")
    assert (step_of(tab), tab.inner_text(".instruction")) == (step, instruction)
    assert (
        step_of(show(sample("add.c"), "#step=junk&thread=9"))
        == sample("add.c").calls("main")[0].entered
    )


def test_playing_scrubbing_and_output(show):
    trace = sample("sum_printf.c")
    tab = show(trace)
    assert tab.inner_text(".output pre") == ""
    tab.select_option("[title=Speed]", "60")
    tab.click(".icon.play")
    tab.wait_for_selector(f"body[data-step='{trace.steps}']")
    assert tab.inner_text(".output pre") == "sum = 30\n"
    assert "exits with status 0" in tab.inner_text(".notice")
    tab.click(".chart input", position={"x": 2, "y": 10})
    assert step_of(tab) == trace.calls("main")[0].entered
    assert tab.inner_text(".output pre") == ""


def test_peak_finding_and_crash(show):
    trace = sample("nested_calls.c", "-m64")
    tab = show(trace)
    tab.click("button:has-text('Peak')")
    assert step_of(tab) == tracer.stack(trace, at="peak").step
    assert tab.inner_text(".reading b") == f"{tracer.usage(trace).peak} bytes"
    assert tab.locator(".zone").count() == 1

    trace = sample("buffer_overrun.c", "-fno-stack-protector")
    tab = show(trace)
    tab.click("button:has-text('Finding')")
    assert "return-address-overwritten" in tab.inner_text(".notices")
    finding = next(f for f in tracer.check(trace) if f.rule == "return-address-overwritten")
    assert line_of(tab) == finding.line
    assert f"return address: was {finding.old:#x} (main+" in tab.inner_text(".notices")
    assert f"is now {finding.new:#x}" in tab.inner_text(".notices")
    assert slot(tab, "return address").get_attribute("class").endswith("written")
    tab.click("button:has-text('Crash')")
    assert "SIGSEGV" in tab.inner_text(".notice.crash")


def test_after_a_wild_return_the_caller_stands_at_its_call(show, tmp_path):
    text = """void hop(void) { ((void *volatile *)__builtin_frame_address(0))[1] = (void *)0x41; }
        int main(void) {
            hop();
        }"""
    tab = show(tracer.run(write_source(tmp_path, text), detail="steps"))
    tab.click("button:has-text('Crash')")
    assert tab.locator(".innermost header > *").all_inner_texts() == ["main()", "line 3"]


def test_a_slot_tells_who_wrote_it(show):
    tab = show(sample("add.c"))
    tab.click(".source .row:has-text('return result')")
    slot(tab, "int y").click()
    assert tab.inner_text(".inspector .bytes") == "05 00 00 00"
    assert "by main line 16" in tab.inner_text(".inspector .write")
    tab.click(".inspector .write")
    assert tab.inner_text(".caption .instruction") == "pushl $5"
    press(tab, "Escape")
    assert tab.is_hidden(".inspector")


def test_popped_bytes_stay(show):
    tab = show(sample("add.c"))
    tab.click(".source .row:has-text('return result')")
    address = slot(tab, "int result").get_attribute("data-address")
    press(tab, "o")
    stale = tab.locator(f".free .cell[data-address='{address}'] .slot")
    assert stale.inner_text().split() == ["left", "by", "add", "8"]


def test_a_picked_thread_is_the_only_one_stepped(show):
    trace = sample("threads.c", "-pthread")
    tab = show(trace)
    tab.select_option("[aria-label=Thread]", "2")
    press(tab, "Home")
    own = [event.step for event in trace.events("step") if event.thread == 2]
    assert [view["step"] for view in tour(tab, "ArrowRight", 99)][1:] == own
    assert tab.inner_text(".stack h2 .detail") == "of thread 2"


def test_themes_and_small_windows(show):
    colour = "getComputedStyle(document.body).backgroundColor"
    light = show(sample("add.c"))
    dark = show(sample("add.c"), color_scheme="dark", viewport={"width": 1024, "height": 600})
    assert light.evaluate(colour) != dark.evaluate(colour)
    press(light, "d")
    assert light.evaluate(colour) == dark.evaluate(colour)
    size = "[document.documentElement.scrollWidth, document.documentElement.scrollHeight]"
    assert dark.evaluate(size) == [1024, 600]


def test_inline_in_a_notebook(show):
    page = tracer.view(SAMPLES / "add.c")
    notebook = type(page)("notebook", f"<main>{page._repr_html_() * 2}</main>")
    first, second = show(notebook).main_frame.child_frames
    start = int(second.get_attribute("body[data-step]", "data-step"))
    first.click(".icon.forward")
    assert (step_of(first), step_of(second)) == (start + 1, start)
