"""Depth goes on past the end of a stack, as the paint of a native run shows, and is an overflow."""

import json
import subprocess
from functools import cache
from pathlib import Path

import pyarrow.compute as pc
import pytest

import tracer
from tests.support.programs import BITS, SAMPLES, compile_files, run_cli, run_native, write_source
from tracer.notices import Topic
from tracer.trace.from_arrow import old_batches_of
from tracer.trace.trace import Trace

HERE = Path(__file__).parent
SIZE = 32768
each_bitness = pytest.mark.parametrize("bits", BITS)


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    @cache
    def built(*flags, compiler="gcc"):
        path = tmp_path_factory.mktemp("overflows") / "program"
        words = [HERE / "overflows.c", "-g", "-pthread", "-Wl,-z,now", *flags, "-o", path]
        subprocess.run([compiler, *words], check=True)
        return path

    return built


def assert_as_painted(program, kind, how, depth, detail="frames"):
    words = [kind, how, str(depth)]
    trace = tracer.run(program, args=words, detail=detail)
    thread = tracer.usage(trace).deepest
    # A native signal frame is as large as the host's vector registers make it.
    painted = int(trace.stdout if kind == "signal" else run_native(program, *words).stdout)
    assert 0 <= thread.reserved + thread.peak - painted < 64
    assert (thread.stack, thread.stack_size) == (kind.replace("guarded", "thread"), SIZE)
    assert thread.overflowed == (painted > SIZE) == (depth > SIZE)
    assert [notice.kind for notice in trace.recording.notices] == [Topic.OVERFLOW] * (depth > SIZE)
    return trace


@each_bitness
@pytest.mark.parametrize("kind", ["thread", "signal", "coroutine"])
@pytest.mark.parametrize("how", ["recurse", "leap", "arrays"])
def test_depth_goes_on_past_the_end_of_a_stack(build, bits, kind, how):
    assert_as_painted(build(bits, "-O1"), kind, how, 50_000)
    assert_as_painted(build(bits, "-O1"), kind, how, 15_000)


@each_bitness
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_frame_may_jump_a_guard_page_into_another_stack(build, bits, compiler):
    assert_as_painted(build(bits, "-O1", compiler=compiler), "guarded", "leap", 50_000)


def test_a_thread_of_musl_has_its_stack_too(build):
    program = build("-O1", "-static", compiler="musl-gcc")
    thread = tracer.usage(program, args=["thread", "recurse", "50000"]).deepest
    painted = int(run_native(program, "thread", "recurse", "50000").stdout)
    assert 0 <= thread.reserved + thread.peak - painted < 64
    assert (thread.stack_size, thread.overflowed) == (SIZE, True)


@each_bitness
def test_every_detail_and_stored_trace_has_the_same_overflow(build, bits, tmp_path):
    found = set()
    for detail, name in ("frames", "a.jsonl"), ("writes", "a.parquet"), ("steps", "b.parquet"):
        trace = assert_as_painted(build(bits, "-O1"), "thread", "recurse", 50_000, detail)
        trace.save(tmp_path / name)
        stored = tracer.load(tmp_path / name)
        assert tracer.usage(stored).threads == tracer.usage(trace).threads
        found |= set(stored.program.catalog.stacks.overflows)
    (overflow,) = found
    before, after = (trace.state_at(overflow.step + n).sp for n in (-1, 0))
    assert after < overflow.stack.start <= before


@each_bitness
def test_an_overflow_that_crashes_is_one_too(build, bits):
    measured = tracer.usage(build(bits, "-O1"), args=["guarded", "recurse", "50000"])
    assert (measured.outcome.reason, measured.deepest.overflowed) == ("signal", True)
    main = tracer.usage(SAMPLES / "runaway_recursion.c", flags=bits, stack_size=1 << 17).deepest
    assert (main.stack, main.stack_size, main.overflowed) == ("main", 1 << 17, True)


@each_bitness
def test_a_signal_frame_or_a_red_zone_may_be_what_overflows(tmp_path, bits):
    text = """#include <signal.h>
    #include <ucontext.h>
    char room[32768];
    ucontext_t home, away;
    void handler(int n) {}
    void leaf(void) { volatile char bytes[100]; bytes[0] = 1; }
    void task(void) {
        char here;
        volatile char fill[&here - room - 16384 - SPARE];
        SPARE > 200 ? raise(SIGUSR1) : leaf();
    }
    int main(void) {
        signal(SIGUSR1, handler);
        getcontext(&away);
        away.uc_stack = (stack_t){.ss_sp = room + 16384, .ss_size = 16384};
        away.uc_link = &home;
        makecontext(&away, task, 0);
        swapcontext(&home, &away);
    }"""
    source = write_source(tmp_path, text)
    for spare, last in (96, "leaf"), (600, "handler"):
        peak = tracer.usage(source, flags=[bits, f"-DSPARE={spare}", "-Wl,-z,now"]).deepest
        assert (peak.path[0].name, peak.overflowed) == ("task", True)
        assert last in [frame.name for frame in peak.path]
        assert 16384 < peak.reserved + peak.peak < 18000


@each_bitness
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_switch_of_stacks_is_no_overflow(tmp_path, bits, level):
    program = compile_files(tmp_path / "program", [HERE / "switches.c"], bits, level)
    trace = tracer.run(program, detail="frames")
    assert trace.status == run_native(program).returncode == 0
    (thread,) = tracer.usage(trace).threads
    assert not thread.overflowed and not trace.recording.notices
    peaks = {(peak.stack, peak.stack_size): peak.peak for peak in thread.stacks}
    assert 40_000 < peaks.pop(("main", 8 << 20)) < 44_000
    assert set(peaks) == {("signal", SIZE), ("coroutine", SIZE), ("coroutine", 16384), (None, None)}
    assert all(10_000 < peak < 11_000 for peak in peaks.values())


@each_bitness
def test_the_size_of_a_stack_is_what_the_program_asked_for(tmp_path, bits):
    text = """#include <pthread.h>
    __thread char own[40000];
    void *work(void *p) { own[0] = 1; return p; }
    int main(void) {
        pthread_t thread;
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, 131072);
        pthread_create(&thread, &attributes, work, 0);
        return pthread_join(thread, 0);
    }"""
    thread = tracer.usage(write_source(tmp_path, text), flags=[bits, "-pthread"]).threads[1]
    assert (thread.start, thread.stack_size, thread.overflowed) == ("work", 131072, False)
    assert 40_000 < thread.reserved < 46_000


@each_bitness
def test_a_tail_call_from_the_outermost_function_is_in_the_peak(tmp_path, bits):
    text = """#include <pthread.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    char room[65536] __attribute__((aligned(4096)));
    void *work(void *path) { return getenv(path); }
    int main(void) {
        pthread_t thread;
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstack(&attributes, memset(room, 0xA5, sizeof room), sizeof room);
        pthread_create(&thread, &attributes, work, "NAME");
        pthread_join(thread, 0);
        printf("%d", (int)(sizeof room - strspn(room, "\\xA5")));
    }"""
    flags = [bits, "-O2", "-pthread", "-fno-pie", "-no-pie", "-Wl,-z,lazy"]
    trace = tracer.run(write_source(tmp_path, text), flags=flags, detail="frames")
    (work,), thread = trace.calls("work"), tracer.usage(trace).threads[1]
    assert (work.left_via, thread.start, thread.path[0].name) == ("tail", "work", "getenv")
    assert thread.peak > 400
    assert 0 <= thread.reserved + thread.peak - int(trace.stdout) < 128


def test_usage_fails_on_an_overflow_and_reports_the_stack(build):
    program = build("-m64", "-O1")
    over = run_cli("usage", program, "--budget", "1M", "--", "thread", "recurse", "50000")
    assert over.returncode == 1
    assert b"overflows its stack of 32,768 bytes" in over.stdout
    within = run_cli("usage", program, "--json", "--", "thread", "recurse", "9000")
    thread = json.loads(within.stdout)["threads"][1]
    expected = {"process": 0, "start": "in_thread", "stack_size": SIZE, "overflowed": False}
    assert within.returncode == 0
    assert expected.items() <= thread.items() and 6000 < thread["reserved"] < 12_000


@each_bitness
def test_a_running_neighbour_keeps_its_own_depth(tmp_path, bits):
    text = """#include <pthread.h>
    #include <setjmp.h>
    volatile int inside, done;
    jmp_buf back;
    void leaf(int n) { volatile char few[300]; few[0] = n; if (n) longjmp(back, 1); }
    void huge(void) { volatile char many[100000]; many[0] = 1; while (inside < 9000); leaf(1); }
    void *upper(void *p) { while (!inside); if (!setjmp(back)) huge(); done = 1; return p; }
    void *lower(void *p) { for (; !done; inside++) leaf(0); return p; }
    int main(void) {
        pthread_t first, second;
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, 65536);
        pthread_create(&first, &attributes, upper, 0);
        pthread_create(&second, &attributes, lower, 0);
        return pthread_join(first, 0) + pthread_join(second, 0);
    }"""
    measured = tracer.usage(write_source(tmp_path, text), flags=[bits, "-pthread"])
    _, upper, lower = measured.threads
    assert measured.outcome.status == 0
    assert upper.overflowed and 100_300 < upper.peak < 104_000 and len(upper.stacks) == 1
    assert not lower.overflowed and lower.peak < 500 and len(lower.stacks) == 1


@pytest.mark.parametrize("kind", ["thread", "signal"])
def test_a_trace_that_marks_no_stacks_has_the_same_peaks(build, kind):
    """As one of format 1 does."""
    trace = tracer.run(build("-m64", "-O1"), args=[kind, "recurse", "50000"], detail="frames")
    table = trace.table()
    is_mark = (pc.field("kind") == "stack") & (pc.field("length") == 0)
    batches = list(old_batches_of([table.filter(~is_mark)], trace.processes, "registers"))
    unmarked = Trace(trace.program, trace.recording, lambda: iter(batches))
    peaks = [[thread.peak for thread in tracer.usage(each).threads] for each in (trace, unmarked)]
    assert peaks[0] == peaks[1] and max(peaks[0]) > 50_000
    assert tracer.usage(unmarked).deepest.stack_size is None
