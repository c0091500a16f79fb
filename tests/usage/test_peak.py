"""The peak and its path, against a painted native stack and against the call tree."""

import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracer
from tests.support.painting import painted_depth, unwritten_bytes
from tests.support.programs import BITS, ROOT, SAMPLES, compile_text, write_source
from tracer.analysis.repeats import fold_repeats
from tracer.analysis.usage.moment import peak_step

MIXED = """
#define KEEP __attribute__((noipa))
KEEP int leaf(int n) {
    volatile char bytes[72];
    for (int i = 0; i < 72; i++) bytes[i] = n;
    return bytes[3];
}
KEEP int dynamic(int n) { volatile char bytes[n]; bytes[0] = 1; return leaf(n) + bytes[0]; }
KEEP int tail(int n) { return dynamic(n + 300); }
KEEP int down(int n) { volatile int mine[9] = {n}; return (n ? down(n - 1) : tail(7)) + mine[0]; }
KEEP int wide(void) { volatile char bytes[500]; bytes[0] = 1; return bytes[0]; }
int main(void) { volatile int sum = wide() + down(12) + leaf(1); return 0; }
"""


def names(peak):
    return [frame.name for frame in peak.path]


def usage_of_text(tmp_path, text, flags=""):
    return tracer.usage(tracer.run(write_source(tmp_path, text), flags=flags, detail="frames"))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("bits", BITS)
def test_the_peak_is_that_of_a_painted_native_stack(tmp_path, bits, level):
    source = write_source(tmp_path, MIXED)
    trace = tracer.run(source, flags=[bits, level], detail="frames")
    assert unwritten_bytes(trace, painted_depth(source, [bits, level], tmp_path)) < 16
    peak = tracer.usage(trace).deepest
    tail = ["tail"] if level == "-O0" else []
    assert names(peak)[:14] == ["main", *["down"] * 13]
    assert names(peak)[14 : 16 + len(tail)] == [*tail, "dynamic", "leaf"]
    assert sum(frame.share for frame in peak.path) == peak.peak < peak.process_peak


def test_library_calls_count_and_the_loader_does_not():
    trace = tracer.run(SAMPLES / "sum_printf.c", flags="-m32", detail="frames")
    (main,) = trace.calls("main")
    peak = tracer.usage(trace).deepest
    assert peak.peak == max(main.cfa - call.cfa + call.size for call in main.walk())
    assert names(peak)[:2] == ["main", "printf"]


def test_an_array_in_the_red_zone_counts_whole_as_in_its_layout(tmp_path):
    text = "void f(void) { char a[96]; a[95] = 1; } int main(void) { f(); }"
    trace = tracer.run(write_source(tmp_path, text))
    use = next(use for use in tracer.usage(trace).functions if use.name == "f")
    layout = next(layout for layout in tracer.frames(trace) if layout.name == "f")
    assert (use.size, use.red_zone) == (layout.size, layout.red_zone) == (16, 96)
    assert tracer.usage(trace).peak == 16 + 16 + 96


def test_each_thread_has_its_own_peak(tmp_path):
    text = """#include <pthread.h>
    int down(long n) { return n ? 1 + down(n - 1) : 0; }
    void *work(void *n) { for (int i = 0; i < 3000; i++) down((long)n); return 0; }
    int main(void) {
        pthread_t t[2];
        for (long i = 0; i < 2; i++) pthread_create(&t[i], 0, work, (void *)(5 + 20 * i));
        for (int i = 0; i < 2; i++) pthread_join(t[i], 0);
    }"""
    _, first, second = usage_of_text(tmp_path, text, "-pthread").threads
    assert names(first) == ["work", *["down"] * 6]
    assert names(second) == ["work", *["down"] * 26]
    assert second.peak - first.peak == 20 * first.path[1].share


@pytest.mark.parametrize("memory", ["malloc(SIZE)", "local"])
def test_depth_starts_anew_on_a_signal_stack(tmp_path, memory):
    text = f"""#include <signal.h>
    #include <stdlib.h>
    enum {{ SIZE = 65536 }};
    void handler(int n) {{ volatile char big[20000]; big[0] = n; }}
    void fire(void) {{ raise(SIGUSR1); }}
    int main(void) {{
        char local[{"SIZE" if memory == "local" else 1}];
        sigaltstack(&(stack_t){{.ss_sp = {memory}, .ss_size = SIZE}}, 0);
        sigaction(SIGUSR1, &(struct sigaction){{.sa_handler = handler, .sa_flags = SA_ONSTACK}}, 0);
        fire();
    }}"""
    peak = usage_of_text(tmp_path, text).deepest
    if memory == "local":
        assert names(peak)[0] == "main" and 65536 < peak.peak < 65536 + 8192
    else:
        assert names(peak) == ["handler"] and 20000 < peak.peak < 20200


def test_a_handler_on_the_same_stack_adds_to_the_path(tmp_path):
    text = """#include <signal.h>
    void handler(int n) { volatile char big[20000]; big[0] = n; }
    int main(void) { signal(SIGUSR1, handler); raise(SIGUSR1); }"""
    peak = usage_of_text(tmp_path, text).deepest
    assert (names(peak)[0], names(peak)[-1]) == ("main", "handler")
    assert 20500 < peak.peak < 26000


def test_a_coroutine_is_measured_on_its_own_stack(tmp_path):
    text = """#include <ucontext.h>
    ucontext_t home, away;
    char room[65536];
    void task(void) { volatile char big[30000]; big[0] = 1; swapcontext(&away, &home); }
    int main(void) {
        getcontext(&away);
        away.uc_stack = (stack_t){.ss_sp = room, .ss_size = sizeof room};
        makecontext(&away, task, 0);
        swapcontext(&home, &away);
    }"""
    peak = usage_of_text(tmp_path, text).deepest
    assert names(peak)[0] == "task" and 30000 < peak.peak < 30200


@pytest.mark.parametrize("bits", BITS)
def test_at_the_peak_s_step_the_deepest_frame_is_whole(tmp_path, bits):
    text = "int f(int n) { int a[50] = {n}; return n ? f(n - 1) : 7; } int main(void) { f(3); }"
    trace = tracer.run(write_source(tmp_path, text), flags=[bits, "-fno-pie", "-no-pie"])
    peak = tracer.usage(trace).deepest
    step = peak_step(trace, peak)
    state = trace.state_at(step)
    assert (state.frames()[-1].id, state.sp) == (peak.frame, peak.low)
    assert trace.state_at(step + 1).sp > peak.low


def test_usage_loads_neither_numpy_nor_arrow(tmp_path):
    program = compile_text(tmp_path, "int main(void) { int x = 1; return x; }")
    script = (
        "import sys; from tracer.cli.main import main; main(['usage', sys.argv[1]]);"
        "print('numpy' in sys.modules, 'pyarrow' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, program], cwd=ROOT)
    assert printed.endswith(b"False False\n")


@settings(derandomize=True, database=None, max_examples=100)
@given(st.lists(st.tuples(st.text("abc", max_size=3), st.integers(1, 9))))
def test_folding_loses_nothing(runs):
    text = "".join(cycle * turns for cycle, turns in runs)
    assert "".join(cycle * turns for cycle, turns in fold_repeats(text)) == text


def test_mutual_recursion_folds():
    assert fold_repeats("m" + "ab" * 50 + "z") == [("m", 1), ("ab", 50), ("z", 1)]
