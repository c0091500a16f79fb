"""What a reader does in class: clicks, keys, Back, narrow windows, threads and signals."""

import re

import pytest

import tracer
from tests.page.test_controls import line_of, press, sample, slot, step_of
from tests.support.programs import write_source
from tests.support.tours import tour

LIBRARIES = """#include <setjmp.h>
#include <stdlib.h>
static jmp_buf back;
static int order(const void *a, const void *b) { return *(int *)a - *(int *)b; }
static double half(double of, const char *a_name_that_is_long) { return of / 2; }
int main(int count, char **words) {
    int pair[2] = {2, 1}, total = 0;
    for (int i = 0; i < 52; i++)
        total += i;
    qsort(pair, 2, sizeof *pair, order);
    half(5, "and a value that is longer still");
    if (count > 1)
        total = -1;
    if (!setjmp(back))
        longjmp(back, 1);
    exit(0);
}
"""
SIGNALS = """#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
static sigjmp_buf back;
static char spare[65536];
static void trapped(int number) {}
static void faulted(int number) { siglongjmp(back, 1); }
static void *work(void *unused) { pthread_exit(0); }
int main(void) {
    pthread_t thread;
    pthread_create(&thread, 0, work, 0);
    pthread_join(thread, 0);
    signal(SIGTRAP, trapped);
    __asm__("int3");
    sigaltstack(&(stack_t){spare, 0, sizeof spare}, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = faulted, .sa_flags = SA_ONSTACK}, 0);
    return sigsetjmp(back, 1) ? 0 : *(volatile int *)0;
}
"""
FAMILY = """#include <sys/wait.h>
#include <unistd.h>
static int child(int n) { return n; }
int main(void) {
    int inherited = 7;
    if (!fork())
        _exit(child(inherited));
    wait(0);
}
"""


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    return tracer.run(write_source(tmp_path_factory.mktemp("c"), LIBRARIES), detail="steps")


def click_line(tab, text):
    tab.locator(".source .row", has_text=text).dispatch_event("click")


def test_lines_that_end_in_a_library(show, libraries):
    tab = show(libraries, viewport={"width": 1280, "height": 1100})
    steps = [(libraries.program.line_at(e.pc).line, e.step) for e in libraries.events("step")]
    for text, line in ("exit(0)", 16), ("longjmp(back", 15), ("static int order", 4):
        click_line(tab, text)
        assert (line_of(tab), step_of(tab)) == min(each for each in steps if each[0] == line)
    assert "idle" in tab.get_attribute(".source .row:has-text('total = -1')", "class")
    click_line(tab, "total = -1")
    assert tab.inner_text(".remark") == "Line 13 does not run on this page."
    press(tab, "Home")
    stops = {view["step"] for view in tour(tab, "l", 200)}
    assert {libraries.calls("order")[0].left, libraries.calls("exit")[0].entered} <= stops


def test_every_write_to_a_slot_flags_vectors_and_whole_values(show, libraries):
    tab = show(libraries)
    click_line(tab, "qsort(")
    slot(tab, "int total").click()
    assert tab.locator(".inspector .write", has_text="by main").count() == 53
    tab.locator(".inspector .write").nth(50).click()
    assert tab.inner_text(".inspector .bytes") == "01 00 00 00"
    assert tab.locator(".write.future").count() == 50

    press(tab, "l")
    assert tab.inner_text(".register:has-text('flags') dd") == "CF PF AF SF"  # 2 - 51 = 0x…cf
    tab.click(".calls .row:has-text('half')")
    press(tab, "o")
    call = tab.locator(".calls .row:has-text('half')")
    assert 'longer still")' in call.inner_text()
    assert call.evaluate("row => [...row.children].every((e) => e.scrollWidth <= e.clientWidth)")
    tab.locator(".calls .row:has-text('half')").click()
    effects = [(press(tab, "i"), tab.inner_text(".story"))[1] for _ in range(7)]
    assert any("xmm0 ← 2.5" in effect for effect in effects)


def test_a_parameter_before_its_call_and_the_way_back(show):
    tab = show(sample("add.c"))
    click_line(tab, "return result")
    slot(tab, "int y").click()
    tab.click("button:text('Line')")
    press(tab, "d", "i")
    before = step_of(tab)
    tab.click(".inspector .write")
    assert tab.inner_text(".inspector .bytes") == "05 00 00 00"
    assert tab.inner_text(".cell.selected .value") == "5"
    for move in tab.go_back, tab.reload:
        move()
        tab.wait_for_selector(f"body[data-step='{before}']")
        assert tab.evaluate("document.documentElement.style.colorScheme") == "dark"
        assert tab.get_attribute("button:text('Line')", "aria-pressed") == "true"
        assert tab.inner_text(".inspector h2 code") == "int y"


def test_a_slow_click_during_play(show, libraries):
    tab = show(libraries)
    click_line(tab, "total += i")
    box = slot(tab, "return address").bounding_box()
    tab.select_option("[title=Speed]", "20")
    tab.click(".icon.play")
    # A release just before the press must not end the wait for its click.
    release = "() => dispatchEvent(new Event('pointerup'))"
    tab.evaluate(f"document.addEventListener('pointerdown', {release}, true)")
    tab.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, delay=200)
    assert tab.inner_text(".inspector h2 code") == "return address"
    press(tab, "Home")


def test_the_keyboard_alone(show):
    tab, focus = show(sample("add.c")), "document.activeElement.textContent"
    for pane, downs in (".calls", 3), (".code", 3), (".source", 2):
        tab.focus(f"{pane} .scroll")
        press(tab, *["ArrowDown"] * downs)
        before, row = step_of(tab), tab.evaluate("document.activeElement.dataset.key")
        press(tab, "Enter")
        assert step_of(tab) != before
        assert tab.get_attribute(f"{pane} :focus", "data-key") == row
    slot(tab, "return address").focus()
    press(tab, "Enter", "i")
    assert "return address" in tab.evaluate(focus)


def test_by_touch_in_a_narrow_window(show):
    tab = show(sample("add.c"), has_touch=True, viewport={"width": 390, "height": 800})
    start, sizes = step_of(tab), []
    tab.tap(".icon.forward")
    assert step_of(tab) == start + 1
    tab.tap(".calls .row:has-text('add')")
    slot(tab, "int y").tap()
    assert tab.inner_text(".inspector .bytes") == "05 00 00 00"
    tab.tap("button:text('Legend')")
    assert "A return address" in tab.inner_text("#legend")
    for width, height in (390, 800), (683, 384), (1093, 614), (1366, 768):
        tab.set_viewport_size({"width": width, "height": height})
        # The page is drawn anew on `resize`, which comes just before the next frame.
        tab.wait_for_function(f"innerWidth === {width}")
        tab.evaluate("new Promise(requestAnimationFrame)")
        assert tab.locator(".innermost .slot").first.bounding_box()["width"] > 220
        assert tab.evaluate("document.documentElement.scrollWidth") == width
        size = tab.evaluate("parseFloat(getComputedStyle(document.body).fontSize)")
        sizes.append(size * 1366 / width)
    # On one screen, these are zooms of 200%, 125% and 100%.
    assert sizes[1] > 1.15 * sizes[2] > 1.15**2 * sizes[3]


def test_threads(show):
    tab = show(sample("threads.c", "-pthread"))
    tab.select_option("[aria-label=Thread]", "1")
    click_line(tab, "*number = total")
    assert re.fullmatch(
        r"&numbers(\[0\])? in main", tab.inner_text(".cell:has-text('void *argument') .value")
    )
    press(tab, "o", "o")
    assert tab.inner_text(".stack h2 .detail") == "of thread 1"
    press(tab, "p")
    assert tab.inner_text(".remark") == "This leaves thread 1, and follows thread 0."


def test_signals_and_the_end_of_a_thread(show, tmp_path):
    trace = tracer.run(write_source(tmp_path, SIGNALS), flags="-pthread", detail="steps")
    tab = show(trace)
    told = " ".join(view["sentence"] for view in tour(tab, "i", 200))
    assert "Thread 1 ends." in told and "jumps out of work" not in told
    assert told.count("Faults, and does not complete: the kernel sends SIGSEGV.") == 1
    tab.click(".calls .row code:text-matches('^trapped')")
    press(tab, "o")
    assert tab.inner_text(".cell:has(.tag.sp) .label") == "the kernel's signal frame"
    assert "signal frame" in str(tracer.stack(trace, at=step_of(tab)))
    assert not tab.locator(".apart").count()
    tab.click(".calls .row code:text-matches('^faulted')")
    assert "another stack" in tab.inner_text(".apart")


def test_a_child_process(show, tmp_path):
    tab = show(tracer.run(write_source(tmp_path, FAMILY), detail="steps"))
    assert "child" not in tab.inner_text(".calls")
    tab.select_option("[aria-label=Process]", "1")
    tab.click(".calls .row:has-text('child')")
    assert tab.inner_text(".innermost header code") == "child(n=7)"
    assert tab.inner_text(".cell:has-text('int inherited') .value") == "7"
    press(tab, "End")
    assert "status 7" in tab.inner_text(".notice.end")
