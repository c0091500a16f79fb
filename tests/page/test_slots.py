"""What the page draws equals `tracer stack --at`, forwards and backwards."""

import pytest

import tracer
from tests.support.programs import ROOT, write_source
from tests.support.samples import ALL_SAMPLES
from tests.support.tours import assert_matches_stack, check_tour, tour

POINTERS = r"""
#include <stdlib.h>
#include <string.h>
struct pair { int *first; char *name; };
static int *kept;
static void keep(void) { int gone = 7; int *volatile address = &gone; kept = address; }
static void reuse(int n) { char text[n]; text[0] = 'a'; text[1] = 0; }
static int order(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
int main(void) {
    int numbers[12] = {2, 1};
    char name[8];
    struct pair pairs[5] = {{numbers, name}};
    keep();
    int *dangling = kept;
    keep();
    reuse(4);
    strcpy(name, "tracer");
    qsort(numbers, 2, sizeof(int), order);
    return pairs[0].name[0] != 't' || !dangling;
}
"""

SIGNALS = """
#include <signal.h>
static char spare[65536];
static void handler(int number) { volatile int copy = number; }
int main(void) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
    sigaction(SIGTRAP, &action, 0);
    __asm__("int3");
    sigaltstack(&(stack_t){spare, 0, sizeof spare}, 0);
    __asm__("int3");
}
"""


@pytest.mark.parametrize("number", range(len(ALL_SAMPLES)), ids=lambda n: str(ALL_SAMPLES[n]))
def test_sample(show, number):
    """Half at each bitness; `make sweep-page` has every build."""
    sample = ALL_SAMPLES[number]
    flags = (sample.bits[number % len(sample.bits)], *sample.flags)
    small = {"stack_size": 1 << 16} if sample.file == "runaway_recursion.c" else {}
    trace = tracer.run(sample.path, flags=flags, detail="steps", **small)
    page = tracer.view(trace)
    assert len(page.html) < 500_000
    tab = show(page)
    assert any(view["frames"] for view in check_tour(tab, trace, 12))
    tab.keyboard.press("End")
    assert_matches_stack(trace, *tour(tab))


@pytest.mark.parametrize("flags", ["-m32", "-m64 -O2"])
def test_pointers_follow_their_targets(show, tmp_path, flags):
    trace = tracer.run(write_source(tmp_path, POINTERS), flags=flags, detail="steps")
    check_tour(show(trace), trace, 250)


def test_signals_that_interrupt_user_code(show, tmp_path):
    trace = tracer.run(write_source(tmp_path, SIGNALS), detail="steps")
    sentences = [view["sentence"] for view in check_tour(show(trace), trace, 99)]
    assert sum(text.startswith("A signal arrives") for text in sentences) == 2


def test_a_push_after_a_stray_jump_has_a_sentence(show):
    bug = ROOT / "tests/check/bugs/dead-frame/longjmp_into.c"
    trace = tracer.run(bug, flags="-m32", detail="steps")
    assert "Pushes 4 bytes." in [view["sentence"] for view in check_tour(show(trace), trace, 99)]


def test_coroutines(show):
    trace = tracer.run(ROOT / "tests/flow/programs/contexts.c", detail="steps")
    check_tour(show(trace), trace, 80)


def test_the_comparison_notices_another_value(show, tmp_path):
    one, other = (
        tracer.run(
            write_source(tmp_path, f"int main() {{ int x = {n}; return 0; }}"), detail="steps"
        )
        for n in (1, 2)
    )
    with pytest.raises(AssertionError, match="int x"):
        check_tour(show(one), other, 10)


def test_a_window_starts_with_the_frames_that_are_open(show):
    trace = tracer.run(ROOT / "c_samples/factorial.c", detail="steps")
    call = trace.calls("factorial")[2]
    views = check_tour(show(tracer.view(trace, function="factorial#3")), trace, 100)
    assert (views[0]["step"], views[-1]["step"]) == (call.entered - 1, call.left)
    assert [name for name, _ in views[1]["frames"]] == ["main", *["factorial"] * 3]

    part = tracer.view(trace, first=call.entered + 3, last=call.entered + 6)
    steps = [view["step"] - call.entered for view in check_tour(show(part), trace, 100)]
    assert steps == [2, 3, 4, 5, 6]


def test_a_deep_stack_folds_and_any_depth_can_be_seen(show, tmp_path):
    source = "int down(int n) { return n ? down(n - 1) + 1 : 0; } int main() { down(300); }"
    trace = tracer.run(write_source(tmp_path, source), detail="steps")
    tab = show(trace)
    tab.keyboard.press("p")
    assert_matches_stack(trace, *tour(tab))
    assert tab.locator(".frame").count() < 20
    tab.fill(".stack h2 [aria-label='Go to depth']", "103")
    tab.keyboard.press("Enter")
    assert tab.inner_text(".frame.focus header code") == "down(n=200)"
    assert tab.locator(".fold").count() == 2
    pane, heading = (tab.locator(each).bounding_box() for each in (".picture", ".focus header"))
    assert 0 <= heading["y"] - pane["y"] < pane["height"] - heading["height"]
