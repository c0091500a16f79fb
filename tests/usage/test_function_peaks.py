"""A function's peak: the deepest use under one call of it."""

from array import array
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracer
from tests.support.programs import BITS, write_source
from tracer.analysis.usage._depths import Depths
from tracer.errors import UsageError
from tracer.record.events import COLUMN_FORMATS, Batch, Kind, Via

PROGRAM = """#include <pthread.h>
#include <signal.h>
#define KEEP __attribute__((noipa))
KEEP static int work(int x) { volatile char b[4000]; b[x] = 1; return b[x]; }
KEEP int api(int x) { return work(x); }
KEEP int api_small(int x) { return x; }
KEEP int api_unused(int x) { return x; }
KEEP void handler(int n) { volatile char b[9000]; b[n] = 1; }
KEEP int interrupted(void) { return raise(SIGUSR1) + 1; }
KEEP void *worker(void *p) { return (void *)(long)(api(1) + 1); }
int main(void) {
    pthread_t thread;
    signal(SIGUSR1, handler);
    pthread_create(&thread, 0, worker, 0);
    pthread_join(thread, 0);
    return interrupted() + api_small(-1);
}"""


@pytest.fixture(scope="module", params=BITS)
def trace(request, tmp_path_factory):
    source = write_source(tmp_path_factory.mktemp("peaks"), PROGRAM)
    return tracer.run(source, flags=f"{request.param} -O2 -pthread", detail="frames")


def test_it_counts_tail_calls_and_signals_and_agrees_with_the_threads(trace):
    usage = tracer.usage(trace)
    uses = {use.name: use for use in usage.functions if use.function.user}
    assert uses["api"].size <= 8 and uses["api"].peak == uses["work"].peak > 4000
    assert [frame.name for frame in uses["api"].path] == ["api", "work"]
    assert uses["interrupted"].peak > uses["handler"].peak > 9000
    assert [thread.name for thread in usage.threads] == ["thread 0", "thread 1 (worker)"]
    for thread in usage.threads:
        assert (uses[thread.start].peak, uses[thread.start].path) == (thread.peak, thread.path)


def test_binding_a_function_counts_for_its_caller(tmp_path):
    text = "#include <unistd.h>\nint main(void) { return !getpid(); }"
    usage = tracer.usage(write_source(tmp_path, text), flags="-Wl,-z,lazy")
    peaks = {use.name: use.peak for use in usage.functions}
    assert peaks["getpid"] < 64 and peaks["main"] == usage.peak > 500


def test_a_forked_child_counts_for_a_call_that_ended_in_a_tail_call(tmp_path):
    text = """#include <unistd.h>
    #include <sys/wait.h>
    #define KEEP __attribute__((noipa))
    KEEP int deep(int n) { volatile char b[9000]; return b[n] = 0; }
    KEEP int spawn(void) { if (!fork()) _exit(deep(1)); return wait(0) < 0; }
    KEEP int api(void) { return spawn(); }
    int main(void) { return api() + api(); }"""
    usage = tracer.usage(write_source(tmp_path, text), flags="-O2")
    peaks = {use.name: use.peak for use in usage.functions}
    assert peaks["api"] == peaks["spawn"] > 9000


def test_a_budget_tells_a_call_from_a_frame(trace):
    (peak,) = (use.peak for use in tracer.usage(trace).functions if use.name == "api")
    tracer.assert_budget(trace, "api=8", f"api()={peak}", f"api*()={peak}")
    for budget in "api()", "a?i*()":
        with pytest.raises(AssertionError, match=r"`api` has a peak of .* 1 over.*\n.*api → work"):
            tracer.assert_budget(trace, f"{budget}={peak - 1}")
    with pytest.raises(AssertionError, match="never ran"):
        tracer.assert_budget(trace, "api_un*()=1M")
    with pytest.raises(UsageError, match="no such function"):
        tracer.assert_budget(trace, "nothing*()=1M")


FUNCTIONS = 5


def _calls(callees):
    """A function with its words and callees, and then those that it reaches by tail calls."""
    frames = st.tuples(st.integers(0, FUNCTIONS - 1), st.integers(1, 6), callees)
    return st.lists(frames, min_size=1, max_size=3)


CALLS = st.recursive(_calls(st.just([])), lambda c: _calls(st.lists(c, max_size=3)), max_leaves=12)


def _events(call, cfa, parent, ids, via=Via.CALL):
    for number, (function, words, callees) in enumerate(call, 1):
        frame = next(ids)
        yield Kind.ENTER, via, frame, cfa, parent, function
        for callee in callees:
            yield from _events(callee, cfa - 8 * words, frame, ids)
        via = Via.TAIL if number < len(call) else Via.RET
        yield Kind.LEAVE, via, frame, cfa, 8 * words, 0


def _peak(call, reaches, peaks, above, nesting):
    deepest = 0
    for function, words, callees in reversed(call):
        nesting[function] = max(nesting.get(function, 0), above.count(function) + 1)
        below = (_peak(c, reaches, peaks, [*above, function], nesting) for c in callees)
        deepest = max(deepest, reaches[function], 8 * words + max(below, default=0))
        peaks[function] = max(peaks.get(function, 0), deepest)
    return deepest


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    st.lists(CALLS, min_size=1, max_size=3),
    st.lists(st.integers(0, 150), min_size=FUNCTIONS, max_size=FUNCTIONS),
    st.randoms(use_true_random=False),
)
def test_any_calls_on_any_schedule_give_what_the_definition_does(threads, reaches, chance):
    ids, rows = iter(range(1, 1 << 30)), []
    waiting = {
        n: list(_events(call, n + 1 << 32, 0, ids, Via.START))[::-1]
        for n, call in enumerate(threads)
    }
    while waiting:
        thread = chance.choice(list(waiting))
        rows.append((thread, *waiting[thread].pop()))
        # No switch comes between the two halves of a tail call.
        if rows[-1][1:3] == (Kind.LEAVE, Via.TAIL):
            rows.append((thread, *waiting[thread].pop()))
        waiting = {n: events for n, events in waiting.items() if events}
    names = "thread", "kind", "flag", "frame", "addr", "value", "old"
    columns = dict(zip(names, zip(*rows, strict=True), strict=True))
    columns |= {"step": range(len(rows)), "offsets": [0] * (len(rows) + 1)}
    batch = Batch.of(array(f, columns.get(n, [0] * len(rows))) for n, f in COLUMN_FORMATS.items())
    functions = [SimpleNamespace(user=True, name="f")] * FUNCTIONS
    notes = dict.fromkeys(("group_of", "note_start", "note_process", "note_call"), lambda *_: 0)
    program = SimpleNamespace(arch=SimpleNamespace(word=8), functions=functions)
    depths = Depths(program, SimpleNamespace(**notes))
    depths.feed(batch)
    peaks, nesting = {}, {}
    for call in threads:
        _peak(call, reaches, peaks, [], nesting)
    assert {function: found[0] for function, found in depths.peaks(reaches).items()} == peaks
    assert {function: depths.tally(function)[2] for function in peaks} == nesting
