"""Control flow that is not call and return: the frames are the expected ones, and gdb's."""

from pathlib import Path

import pytest

import tracer
from tests.support.debugger import compare_frames
from tests.support.programs import BITS, compile_files, run_native
from tests.support.runs import Run, user_story

PROGRAMS = Path(__file__).with_name("programs")
each_bitness = pytest.mark.parametrize("bits", BITS)

# What happens between main's entry and its return, at -O2. A bare name is a call and its return.
STORIES = {
    "tail_calls.c": "call>direct tail<direct tail>indirect tail<indirect tail>last tail<last",
    "long_jumps.c": """
        call>first call>second call>third unwind<third unwind<second unwind<first after
        call>interrupted signal>handler unwind<handler unwind<interrupted after
        call>leaper unwind<leaper after""",
    "exceptions.cc": """
        call>guarded call>thrower unwind<thrower ~Guard unwind<guarded
        after after""",
    "contexts.c": """
        call>resume start>produce note call>yield ret<resume note
        call>resume ret<yield note call>yield ret<resume note
        call>resume ret<yield ret<produce ret<resume note""",
    "read_pc.c": "call>where popper ret<where popper",
    "clones.c": "scaled.constprop.0 field.isra.0 call>checked complain ret<checked",
    "dynamic_frames.c": """
        call>with_alloca touch touch ret<with_alloca call>with_vla touch touch ret<with_vla
        call>realigned touch touch ret<realigned""",
    "trampolines.c": 2
    * """
        call>outer call>apply nested.0 ret<apply call>apply call>nested.0 unwind<nested.0
        unwind<apply after ret<outer""",
    "loading.c": "use use",
    "recursive_jumps.c": "".join(
        f" {4 * f'call>{name} '} {2 * f'unwind<{name} '} after {2 * f'ret<{name} '}"
        for name in ("by_longjmp", "by_setcontext")
    ),
    "recursive_throws.cc": """
        call>descend call>descend call>descend call>descend
        unwind<descend after unwind<descend after ret<descend ret<descend""",
    "thread_exits.c": """
        call>worker call>middle call>quit unwind<quit unwind<middle cleanup unwind<worker""",
    "switches.c": "countdown call>table leaf ret<table call>threaded leaf leaf ret<threaded",
}
FILES = sorted({*STORIES, "no_return.c", "ifuncs.c", "callbacks.c"})


def build(directory, file, *flags):
    # i386 code that needs a GOT pointer makes no tail call into a library.
    plain = ("-fno-pie", "-no-pie") if file in ("tail_calls.c", "exceptions.cc") else ()
    return compile_files(directory / "program", [PROGRAMS / file], *plain, *flags)


def expand(story):
    words = ([w] if {"<", ">"} & set(w) else [f"call>{w}", f"ret<{w}"] for w in story.split())
    return [word for group in words for word in group]


def short_story(trace):
    return [
        word.replace("demo::", "").replace("Guard::", "").partition("(")[0]
        for word in user_story(trace)
    ]


@each_bitness
@pytest.mark.parametrize("file", FILES)
def test_frames(tmp_path, file, bits):
    run = Run(build(tmp_path, file, bits, "-O2"))
    assert (run.trace.status, run.trace.stdout) == (0, run_native(run.path).stdout)
    if file in STORIES:
        assert short_story(run.trace) == ["call>main", *expand(STORIES[file]), "ret<main"]
    assert compare_frames(run, 40) > 0


@each_bitness
@pytest.mark.parametrize("file", ["long_jumps.c", "exceptions.cc", "contexts.c", "ifuncs.c"])
@pytest.mark.parametrize("flags", ["-O0 -static", "-O1 -s"])
def test_static_and_stripped_builds_have_the_same_frames(tmp_path, file, bits, flags):
    level, change = flags.split()
    plain = tracer.run(build(tmp_path, file, bits, level), detail="frames")
    changed = tracer.run(build(tmp_path, file, bits, level, change), detail="frames")
    assert (changed.status, changed.stdout) == (0, plain.stdout)
    shapes = [
        [(call.entered_via, call.left_via, call.size) for call in trace.calls() if call.user]
        for trace in (plain, changed)
    ]
    assert shapes[0] == shapes[1]


@each_bitness
@pytest.mark.parametrize("file", ["tail_calls.c", "switches.c"])
def test_retpolines_change_no_frame(tmp_path, file, bits):
    thunks = "-mindirect-branch=thunk", "-mfunction-return=thunk"
    trace = tracer.run(build(tmp_path, file, bits, "-O2", *thunks), detail="frames")
    assert short_story(trace) == ["call>main", *expand(STORIES[file]), "ret<main"]
    assert "unwind" not in {call.left_via for call in trace.calls()}


@each_bitness
def test_frames_that_never_return_stay_open_to_the_end(tmp_path, bits):
    story = user_story(tracer.run(build(tmp_path, "no_return.c", bits, "-O1")))
    assert story == expand("call>main call>neighbour call>die goodbye") + [
        f"exit<{name}" for name in ("die", "neighbour", "main")
    ]


@each_bitness
def test_the_call_after_a_longjmp_has_the_right_parent(tmp_path, bits):
    trace = tracer.run(build(tmp_path, "long_jumps.c", bits))
    assert [call.parent.name for call in trace.calls("after")] == ["main"] * 3


@each_bitness
def test_a_tail_call_into_libc_is_a_sibling(tmp_path, bits):
    trace = tracer.run(build(tmp_path, "tail_calls.c", bits, "-O2"))
    (main,), (direct,), (puts,) = map(trace.calls, ("main", "direct", "puts"))
    assert (puts.entered_via, puts.parent, puts.cfa) == ("tail", main, direct.cfa)


@each_bitness
def test_lazy_binding_happens_once_inside_the_callee(tmp_path, bits):
    trace = tracer.run(build(tmp_path, "ifuncs.c", bits, "-Wl,-z,lazy"))
    (main,) = trace.calls("main")
    first, second = (call for call in main.children if call.name == "strlen")
    assert first.children
    assert not second.children
    assert [call.parent for call in trace.calls("implementation")] == [main]


@each_bitness
def test_a_library_from_dlopen_has_names(tmp_path, bits):
    trace = tracer.run(build(tmp_path, "loading.c", bits))
    assert [call.parent.name for call in trace.calls("cbrt")] == ["use", "use"]


def test_cxx_names_are_demangled(tmp_path):
    assert tracer.run(build(tmp_path, "exceptions.cc")).calls("demo::thrower(int)")


@each_bitness
def test_a_million_tail_calls_stay_at_one_depth(tmp_path, bits):
    program = build(tmp_path, "deep_tail.c", bits, "-O2", "-DDEPTH=1000000")
    trace = tracer.run(program, detail="frames")
    places, count = set(), 0
    for table in trace.tables("enter"):
        calls = (
            table.filter(table["user"]).group_by(["parent", "cfa"]).aggregate([([], "count_all")])
        )
        places |= {(row["parent"], row["cfa"]) for row in calls.to_pylist()}
        count += sum(calls["count_all"].to_pylist())
    assert (trace.status, count, len(places)) == (0, 1 + 1_000_001, 2)
