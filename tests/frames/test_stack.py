"""Moments, and the picture of the stack at each."""

import re
import subprocess
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracer
from tests.support.programs import BITS, SAMPLES, compile_files, write_source
from tests.support.samples import ALL_SAMPLES
from tracer.analysis.moment import Where, find_moment, parse_where
from tracer.errors import TracerError, UsageError


def user_frames(stack):
    return [frame for frame in stack.frames if frame.cells]


def cell(frame, name):
    return next(cell for cell in frame.cells if name in (cell.row.label.name, cell.row.label.role))


@pytest.mark.parametrize(
    ("text", "where"),
    [
        ("add", Where("function", "add")),
        ("peak()#2", Where("function", "peak", nth=2)),
        ("ns::f(int)", Where("function", "ns::f(int)")),
        ("my dir/add.c:12#3", Where("line", "my dir/add.c", 12, 3)),
        ("12", Where("line", number=12)),
        ("step:1,500", Where("step", number=1500)),
        ("crash", Where("crash")),
        ("0x401A#2", Where("address", number=0x401A, nth=2)),
        ("*add+12", Where("address", "add", 12)),
        ("operator+", Where("function", "operator+")),
    ],
)
def test_moments_are_read(text, where):
    assert parse_where(text) == where


@pytest.mark.parametrize("bits", BITS)
def test_an_address_stops_before_its_instruction(bits, tmp_path):
    program = compile_files(tmp_path / "factorial", [SAMPLES / "factorial.c"], bits)
    symbols = subprocess.check_output(["nm", program], text=True)
    linked = int(re.search(r"(\w+) T factorial", symbols)[1], 16)
    trace = tracer.run(program, detail="steps")
    entered = [event for event in trace.events("enter") if event.function == "factorial"][2]
    # The first instruction is a push, of one byte.
    for text in (
        f"{linked + 1:#x}",
        f"{linked + trace.program.modules[0].bias + 1:#x}",
        "factorial+1",
    ):
        assert find_moment(trace, parse_where(f"{text}#3")).step == entered.step + 1
    for text, cause in ("factorial+2", "no instruction"), ("factorial+1#9", "only 5 times"):
        with pytest.raises(TracerError, match=cause):
            find_moment(trace, parse_where(text))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("ab:#@()019 ,step\n", max_size=10))
def test_any_text_is_a_moment_or_bad_usage(text):
    try:
        assert parse_where(text).nth >= 1
    except UsageError as error:
        assert "add.c:12" in error.fix


@pytest.mark.parametrize("bits", BITS)
def test_the_chain_of_saved_frame_pointers(bits):
    stack = tracer.stack(SAMPLES / "nested_calls.c", flags=bits, at="inner")
    frames = user_frames(stack)
    assert [frame.name for frame in frames] == ["main", "outer", "middle", "inner"]
    assert stack.fp == frames[-1].fp
    for caller, callee in pairwise(frames):
        saved = cell(callee, stack.arch.fp)
        assert (saved.address, saved.points_to) == (callee.fp, caller.fp)
        assert saved.value == f"{caller.name}'s frame"
        assert cell(callee, "return_address").value.startswith(f"{caller.name}+0x")


@pytest.mark.parametrize("sample", ALL_SAMPLES, ids=str)
def test_the_peak_of_each_sample_shows_every_byte_once(sample):
    stack = tracer.stack(sample.path, flags=[sample.bits[-1], *sample.flags], stack_size=1 << 17)
    cells = [cell for frame in stack.frames for cell in frame.cells]
    assert cells and max(map(len, repr(stack).splitlines())) <= 80
    for upper, lower in pairwise(stack.frames):
        both = (*upper.cells, *lower.cells) if upper.cells and lower.cells else upper.cells
        for above, below in pairwise(both):
            assert below.address + below.row.size == above.address


LEFTOVERS = """
#include <string.h>
void spill(void) { volatile int secret[8] = {42, 42, 42, 42, 42, 42, 42, 42}; }
void peek(void) { int fresh = 1, pair[2], never; pair[1] = 2; }
void grow(int n) { spill(); int late[n]; memset(late, 0, 4); }
int main(void)
{
    spill();
    peek();
    for (int i = 0; i < 3; i++)
        grow(12);
}
"""


@pytest.fixture(scope="module")
def leftovers(tmp_path_factory):
    source = write_source(tmp_path_factory.mktemp("leftovers"), LEFTOVERS)
    return tracer.run(source, flags="-m32 -Wl,-z,now", detail="steps")


def test_stale_bytes_name_who_left_them(leftovers):
    peek = tracer.stack(leftovers, at="peek").frames[-1]
    stale = {cell.row.label.name: (cell.value, cell.left_by) for cell in peek.cells if cell.stale}
    assert stale["pair[0]"] == ("42", "spill")
    assert "fresh" not in stale and "pair[1]" not in stale


def test_what_an_earlier_callee_left_in_later_memory_is_stale(leftovers):
    assert cell(tracer.stack(leftovers, at="grow").frames[-1], "late").value == "{0, ? ×11}"


def test_a_line_is_shown_before_each_time_it_runs(leftovers):
    for time in (1, 3):
        main = tracer.stack(leftovers, at=f"program.c:11#{time}").frames[-1]
        assert (main.line.line, cell(main, "i").value) == (11, str(time - 1))
    assert cell(tracer.stack(leftovers, at="10").frames[-1], "i").stale
    with pytest.raises(TracerError, match="ran only 3 times"):
        tracer.stack(leftovers, at="11#4")


def test_a_step_is_the_same_moment_as_its_function(leftovers):
    stack = tracer.stack(leftovers, at="grow#2")
    assert tracer.stack(leftovers, at=stack.step).to_json()["frames"] == stack.to_json()["frames"]


@pytest.mark.parametrize(
    ("at", "message"),
    [
        ("peak_", "no function peak_"),
        ("spil", "Did you mean spill"),
        ("peek#2", "only 1 call"),
        ("other.c:3", "no code at other.c:3"),
        ("crash", "did not crash"),
        ("step:999999999", "there is no step"),
    ],
)
def test_a_moment_that_never_came(leftovers, at, message):
    with pytest.raises(TracerError, match=message):
        tracer.stack(leftovers, at=at)


@pytest.mark.parametrize("bits", BITS)
def test_a_smashed_return_is_shown_while_its_frame_stands(bits):
    flags = [bits, "-fno-stack-protector"]
    greet = tracer.stack(SAMPLES / "buffer_overrun.c", flags=flags, at="crash").frames[-1]
    assert cell(greet, "buffer").value == '"AAAAAAAA"'
    assert cell(greet, "return_address").value.startswith("0x41414141")


def test_deep_recursion_is_folded():
    trace = tracer.run(SAMPLES / "runaway_recursion.c", stack_size=1 << 17)
    stack = tracer.stack(trace, at="crash", depth=6)
    assert len(user_frames(stack)) == 6
    assert sum(frame.count for frame in stack.frames if frame.user) == len(
        trace.calls("count_down") + trace.calls("main")
    )


def test_a_handler_sits_below_the_frame_that_it_interrupted(tmp_path):
    text = """
    #include <signal.h>
    #include <unistd.h>
    void handler(int number) { int copy = number; _exit(0); }
    int main(void) { int kept = 5; signal(SIGSEGV, handler); *(volatile int *)0 = kept; }
    """
    stack = tracer.stack(write_source(tmp_path, text), at="handler")
    main, handler = user_frames(stack)
    assert (cell(main, "kept").value, main.size, cell(handler, "copy").value) == ("5", 32, "11")
    assert "signal frame" in repr(stack)


def test_each_thread_has_its_own_stack():
    trace = tracer.run(SAMPLES / "threads.c", flags="-pthread")
    name = next(call.name for call in trace.calls() if call.user and call.thread)
    first, second = (tracer.stack(trace, at=f"{name}#{n}") for n in (1, 2))
    assert {first.thread, second.thread} == {1, 2} and first.sp != second.sp
    assert [frame.name for frame in user_frames(first)] == [name]


def test_a_frame_that_writes_nothing_is_shown_whole(tmp_path):
    source = write_source(tmp_path, "void idle(void) { int unused[4]; } int main() { idle(); }")
    trace = tracer.run(source, flags="-m32 -fno-pie -no-pie")
    assert tracer.stack(trace, at="idle").frames[-1].size == trace.calls("idle")[0].size == 24


def test_two_variable_length_arrays_are_two_objects(tmp_path):
    text = "int main(int n, char **v) { int a[n], b[n + 1]; a[0] = 1; b[1] = 2; return 0; }"
    main = tracer.stack(write_source(tmp_path, text), at="main").frames[-1]
    assert [cell(main, name).value for name in ("a[0]", "b[1]")] == ["1", "2"]
