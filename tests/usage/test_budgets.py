"""`tracer usage` as a gate."""

import json

import pytest

import tracer
from tests.support.programs import compile_text, run_cli, write_source
from tracer.binary.dwarf.inlined_calls import inlined_calls
from tracer.binary.dwarf.reader import open_dwarf
from tracer.binary.elf import load_image
from tracer.errors import LimitError, UsageError
from tracer.render.terminal import Terminal
from tracer.render.usage import usage_json, usage_lines

PROGRAM = """
int unused(void) { return 1; }
int leaf(void) { return 2; }
int parse(void) { volatile char line[1024]; line[0] = leaf(); return line[0]; }
int main(int argc, char **argv) {
    parse();
    if (argc == 2) *(volatile int *)0 = 1;
    while (argc == 3) {}
    return 0;
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_text(tmp_path_factory.mktemp("usage"), PROGRAM)


@pytest.fixture(scope="module")
def trace(program):
    return tracer.run(program, detail="frames")


def test_the_report_is_the_same_from_a_stored_trace(program, trace, tmp_path):
    trace.save(tmp_path / "run.jsonl")
    live, stored = (
        run_cli("usage", target, "--json") for target in (program, tmp_path / "run.jsonl")
    )
    assert (live.returncode, live.stdout) == (0, stored.stdout)
    report = json.loads(live.stdout)
    assert [(t["thread"], t["peak"], t["path"]) for t in report["threads"]] == [
        (0, 32 + 1040 + 16, ["main", "parse", "leaf"])
    ]
    assert [(f["name"], f["calls"], f["size"]) for f in report["functions"]] == [
        ("parse", 1, 1040), ("main", 1, 32), ("leaf", 1, 16),
    ]  # fmt: skip
    assert report["never_ran"] == ["unused"]


def test_the_text_names_what_is_over_and_what_never_ran(program):
    result = run_cli("usage", program, "--budget", "2K", "--budget", "parse=1K")
    assert result.returncode == 1
    assert b"FAIL `parse` has a frame of 1,040 bytes, 16 over its budget" in result.stdout
    assert b"ok   thread 0 uses 1,088 bytes" in result.stdout
    assert b"never ran" in result.stdout and b"  unused\n" in result.stdout


@pytest.mark.parametrize("limit", [1088, "parse=1040", "leaf=16"])
def test_a_budget_holds_to_the_byte(trace, limit):
    tracer.assert_budget(trace, limit)
    name, equals, size = str(limit).rpartition("=")
    with pytest.raises(AssertionError, match="1 over its budget"):
        tracer.assert_budget(trace, f"{name}{equals}{int(size) - 1}")


def test_a_budget_that_measures_nothing_does_not_pass(trace):
    with pytest.raises(AssertionError, match="`unused` never ran"):
        tracer.assert_budget(trace, "unused=1M")
    with pytest.raises(UsageError, match="Did you mean 'parse'"):
        tracer.assert_budget(trace, "prase=1M")


@pytest.mark.parametrize("text", ["", "8X", "-1", "=8", "parse=", "1.5K"])
def test_a_malformed_budget_is_refused(trace, text):
    with pytest.raises(UsageError, match="is not a budget"):
        tracer.assert_budget(trace, text)


def test_a_budget_finds_clones_and_overloads(tmp_path):
    text = "int f(int) { return 1; } int f(long) { volatile char a[500]; return a[0] = 1; }"
    trace = tracer.run(write_source(tmp_path, text + "int main() { f(1); f(1L); }", "a.cc"))
    with pytest.raises(AssertionError, match=r"`f\(long\)` has a frame"):
        tracer.assert_budget(trace, "f=100")


def test_a_run_that_was_cut_short_never_passes(program):
    crash = run_cli("usage", program, "--budget", "1M", "--", "a")
    assert crash.returncode == 1 and b"SIGSEGV" in crash.stderr and b"ok " not in crash.stdout
    assert run_cli("usage", program, "--max-steps", "400000", "--", "a", "b").returncode == 124
    with pytest.raises(AssertionError, match="SIGSEGV"):
        tracer.assert_budget(tracer.run(program, args=["a"]), "1M")
    with pytest.raises(LimitError):
        tracer.assert_budget(tracer.run(program, max_steps=1000), "1M")


@pytest.mark.parametrize("flags", ["-m32", "-m64", "-gsplit-dwarf", "-gdwarf64"])
def test_a_function_that_ran_inlined_has_run_and_has_its_bytes(tmp_path, flags):
    text = """
    #define INLINED __attribute__((always_inline)) inline
    extern int fill(int), spare(int), small(int);
    INLINED int small(int n) { volatile char few[24]; few[n] = 1; return few[0]; }
    INLINED int fill(int n) { volatile char line[4000]; line[n] = small(n); return line[0]; }
    INLINED int spare(int n) { volatile int one = n; return one * n; }
    int main(int count, char **words) { return 0 * (count > 5 ? spare(count) : fill(count)); }"""
    program = compile_text(tmp_path, text, flags, "-O1")
    tracer.run(program, detail="frames").save(tmp_path / "run.parquet")
    trace = tracer.load(tmp_path / "run.parquet")
    usage = tracer.usage(trace)
    report = usage_json(usage, [], everything=False)
    (main,) = report["functions"]
    assert main["inlined"] == {"fill": 4000, "small": 24, "spare": 4}
    assert report["never_ran"] == ["spare"]
    assert "  of which 4,000 for fill, inlined" in usage_lines(usage, [], Terminal())
    with pytest.raises(UsageError, match="ran inlined"):
        tracer.assert_budget(trace, "fill=8K")


@pytest.mark.parametrize("flags", ["-m32", "-m64"])
def test_the_search_for_inlined_calls_finds_what_a_whole_reading_does(tmp_path, flags):
    text = """#include <algorithm>
    int main(int n, char **words) { std::sort(words, words + n); return std::min(n, 1); }"""
    program = compile_text(tmp_path, text, flags, "-O2", name="program.cc")
    (unit,) = open_dwarf(load_image(program)).iter_CUs()
    found = {die.offset for _, die in inlined_calls(unit, lambda name: True)}
    assert len(found) > 20
    assert found == {d.offset for d in unit.iter_DIEs() if d.tag == "DW_TAG_inlined_subroutine"}
