"""What fails a baseline, what does not, and how it is told. The tables are made by hand."""

import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tracer.analysis.report.baseline import Baseline, DamagedBaseline, parse, read_baseline
from tracer.analysis.report.budget import Budget
from tracer.analysis.report.figures import Figure, FunctionId, Local, Step, Table
from tracer.analysis.report.growth import Tolerance
from tracer.analysis.report.limits import Limits, judge
from tracer.errors import TracerError
from tracer.render.report.comment import comment
from tracer.render.report.text import judgement_lines
from tracer.render.terminal import Terminal

BUFFER = Local("char buffer[4096]", 4096)
BEFORE = {"api": 32, "walk": 48, "leaf": 4112}


def chain(frames, variables=(BUFFER,), file="a.c", turns=4, **more):
    """Each function calls the next. `walk` recurses, and the last has the variables."""
    steps = [
        Step(FunctionId(n, file), size, turns if n == "walk" else 1) for n, size in frames.items()
    ]
    figures = [
        Figure(
            *(
                step.function,
                step.share,
                sum(s.share * s.times for s in steps[n:]),
                tuple(steps[n:]),
            ),
            public=not n,
            variables=variables if step is steps[-1] else (),
            test="suite",
        )
        for n, step in enumerate(steps)
    ]
    return Table(figures, figures[:1], **more)


@pytest.fixture
def file(tmp_path):
    judge(chain(BEFORE), Limits(baseline=tmp_path / "b", update=True))
    return tmp_path / "b"


def told(table, file, **limits):
    judgement = judge(table, Limits(baseline=file, **limits))
    return judgement.passed, [line.strip() for line in judgement_lines(judgement, "x", Terminal())]


@pytest.mark.parametrize(
    "table",
    [
        chain(BEFORE, [Local("char renamed[4096]", 4096)]),
        chain(BEFORE | {"leaf": 16}),
        chain(BEFORE | {"small": 128}),
        chain(BEFORE, file="moved.c"),
        chain({"api": 32, "walk": 48, "leaf.isra.0": 4112}),
        chain({"api": 32, "walk": 48, "renamed": 4112}),
        chain(BEFORE, compiler="another"),
    ],
)
def test_what_adds_no_stack_passes(file, table):
    assert told(table, file)[0]


def test_the_tolerance_holds_to_the_byte(file):
    assert told(chain(BEFORE | {"api": 160}), file)[0]
    assert not told(chain(BEFORE | {"api": 161}), file)[0]
    assert not told(chain(BEFORE | {"api": 33}), file, tolerance=Tolerance.parse(0))[0]
    for growth, passes in (411, True), (412, False):
        table = chain(BEFORE | {"leaf": 4112 + growth})
        assert told(table, file, tolerance=Tolerance.parse("10%"))[0] == passes


def test_a_failure_gives_the_growth_then_the_frame_then_the_variable(file):
    variables = Local("char other[4096]", 4096), Local("char planted[2048]", 2048)
    passed, lines = told(chain(BEFORE | {"api": 16, "leaf": 6160}, variables), file)
    assert not passed and lines[1:4] == [
        "the peak of `leaf` grew by 2,048 bytes, from 4,112 to 6,160",
        "the frame of `leaf` at `a.c` grew by 2,048 bytes, from 4,112 to 6,160",
        "new or larger in it: `char planted[2048]`",
    ]
    assert "peaks that grew with it: `api` +2,032, `walk` +2,048" in lines


def test_a_small_growth_in_a_recursion_and_a_deeper_recursion_are_told_apart(file):
    assert told(chain(BEFORE | {"walk": 112}), file)[1][1:3] == [
        "the peak of `api` grew by 256 bytes, from 4,336 to 4,592",
        "the frame of `walk` at `a.c` grew by 64 bytes, from 48 to 112, "
        "and is on that path 4 times",
    ]
    lines = told(chain(BEFORE, turns=40), file)[1]
    assert "a recursion is deeper" in lines[2] and "walk 40×48" in lines[3]


def test_a_new_large_function_and_a_lost_bound_fail(file):
    old = chain(BEFORE).functions
    assert (
        "is new, with 2,000" in told(Table([*old, *chain({"new": 2000}).functions], []), file)[1][1]
    )
    opened = Figure(old[0].function, 32, 100, is_open=True)
    assert "now has none" in told(Table([opened, *old[1:]], []), file)[1][1]
    assert not judge(Table([opened], [opened]), Limits((Budget(1 << 20),))).passed


def test_a_baseline_that_is_missing_or_of_something_else_passes_nothing(file, tmp_path):
    assert not told(chain(BEFORE), tmp_path / "none")[0]
    assert not told(chain({"stranger": 16}), file)[0]
    with pytest.raises(TracerError, match="a baseline of `tracer report`"):
        told(chain(BEFORE, kind="bound"), file, update=True)
    (tmp_path / "notes").write_text("my notes")
    with pytest.raises(TracerError, match="is not a baseline, so it is not replaced"):
        told(chain(BEFORE), tmp_path / "notes", update=True)


def test_an_update_keeps_the_functions_that_did_not_run(file):
    told(chain({"api": 16}, never_ran=[FunctionId("leaf", "a.c")]), file, update=True)
    assert {key.name: entry.frame for key, entry in read_baseline(file).entries.items()} == {
        "api": 16, "leaf": 4112,
    }  # fmt: skip


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_baseline_saved_on_windows_works(file, encoding):
    file.write_bytes(file.read_text().replace("\n", "\r\n").encode(encoding))
    saved = file.read_bytes()
    assert told(chain(BEFORE), file, update=True)[0] and file.read_bytes() == saved
    assert not told(chain(BEFORE | {"api": 999}), file)[0]
    assert told(chain(BEFORE | {"api": 999}), file, update=True)[0]
    assert told(chain(BEFORE | {"api": 999}), file)[0]


def test_a_union_merge_keeps_the_larger_and_a_conflict_is_refused(file, tmp_path):
    for name, size in ("ours", 500), ("theirs", 900):
        told(chain(BEFORE | {"api": size}), tmp_path / name, update=True)
    merge = ["git", "merge-file", "-p", "ours", "b", "theirs"]
    conflict, union = (
        subprocess.run([*merge, *more], cwd=tmp_path, capture_output=True, text=True).stdout
        for more in ([], ["--union"])
    )
    assert parse(union, file) == read_baseline(tmp_path / "theirs")
    with pytest.raises(DamagedBaseline, match="merge conflict"):
        parse(conflict, file)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.text(min_size=1), min_size=1, max_size=4), st.text().filter(lambda f: f != "-"))
def test_any_names_come_back(names, file):
    baseline = Baseline.of(chain(dict.fromkeys(names, 16), file=file, compiler=file))
    assert parse(str(baseline), Path("b")) == baseline


def test_the_comment_leads_with_the_verdict_and_keeps_names_as_text(file):
    table = chain(BEFORE | {"operator|`<img>`": 2048}, [Local("char planted[2000]", 2000)])
    lines = comment(judge(table, Limits(baseline=file)), "accept").splitlines()
    assert lines[0] == "### ❌ Stack use: `api` grew by 2,048 bytes"
    assert lines[4] == (
        "| `api` and 2 more | 4,336 → 6,384 (+2,048) | `operator\\|'<img>'` new, 2,048 "
        "| `char planted[2000]` |"
    )
    passing = comment(judge(chain(BEFORE), Limits(baseline=file)), "accept")
    assert passing.startswith("### ✅ Stack use is within its baseline\n\n<details>")
