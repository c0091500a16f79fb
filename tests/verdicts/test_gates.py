"""Every gate, in every form, gives a run the same verdict."""

import json
import re
from pathlib import Path

import pytest

import tracer
from tests.support.gates import GATES, gate
from tests.support.programs import BITS, compile_text, write_source
from tracer.binary.names import spellings
from tracer.errors import TracerError

FAILING = """#include <stdio.h>
#include <stdlib.h>
int twice(int n) { return 2 * n; }
int quit(int n) { exit(n); }
int main(int argc, char **argv) {
    for (int i = 1; i <= 12; i++) fprintf(stderr, "line %d\\n", i);
    puts("{0} \\033[2J");
    if (argc == 2) exit(4);
    if (argc == 3) abort();
    return 3;
}"""


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def failing(tmp_path_factory):
    return compile_text(tmp_path_factory.mktemp("failing"), FAILING, "-static")


@pytest.mark.parametrize("command", GATES)
def test_a_failed_test_fails_with_its_last_lines(failing, command):
    status, said = gate(command, failing)
    assert status == 1 and "exited with status 3, not 0" in said
    assert "line 3\n" in said and "line 12\n" in said and "line 2\n" not in said
    assert "{0} \\x1b[2J" in said and "ok  " not in said and not Path("a.stack").exists()
    expected = [gate(command, failing, "--expect-status", word)[0] for word in ("0", "any", "3")]
    assert expected == [1, 0, 0]
    assert gate(command, failing, "--expect-status", "256")[0] == 2


def test_no_expectation_excuses_a_signal(failing):
    for word in "any", "134":
        status, said = gate(GATES[1], failing, "--expect-status", word, "--", "a", "b")
        assert status == 1 and "SIGABRT" in said and "line 12" in said


def test_usage_without_a_budget_only_measures(failing):
    assert gate("usage", failing)[0] == 0
    assert gate("usage --expect-status 0", failing)[0] == 1


@pytest.mark.parametrize(
    ("words", "status"),
    [("twice(4)", 0), ("quit(5)", 1), ("quit(0)", 0), ("main", 0), ("main -- exits", 1)],
)
def test_an_entry_that_returns_has_succeeded(failing, words, status):
    assert gate(GATES[1], failing, "--entry", *words.split())[0] == status


@pytest.mark.parametrize("command", GATES)
def test_a_run_with_no_user_code_is_refused(failing, command):
    status, said = gate(command, failing, "--not-user", "*")
    assert status == 125 and "no user code ran; --user" in said


OVERFLOW = """#include <ucontext.h>
char memory[1 << 16];
ucontext_t home, away;
void deep(void) { volatile char large[20000]; large[0] = 1; }
int main(void) {
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = memory + 49152, .ss_size = 16384}, away.uc_link = &home;
    makecontext(&away, deep, 0);
    return swapcontext(&home, &away);
}"""


@pytest.mark.parametrize("command", [*GATES, "usage"])
def test_an_overflow_that_the_program_survives_fails(command):
    source = write_source(".", OVERFLOW)
    assert tracer.run(source, detail="frames").status == 0
    status, said = gate(command, source)
    assert status == 1 and "overflow" in said and not Path("a.stack").exists()


def test_json_and_sarif_carry_the_verdict(failing):
    for command in GATES[:2]:
        verdict = json.loads(gate(command, failing, "--json", stderr=False)[1])["verdict"]
        assert (verdict["status"], verdict["stderr"][-1]) == (1, "line 12")
        assert [(n["kind"], n["status"]) for n in verdict["notices"]] == [("exit-status", 1)]
    for word, succeeded in ("0", False), ("3", True):
        log = json.loads(gate("check --sarif --expect-status", word, failing, stderr=False)[1])
        (invocation,) = log["runs"][0]["invocations"]
        assert invocation["executionSuccessful"] is succeeded
        assert ("{{0}}" in str(invocation["toolExecutionNotifications"])) is not succeeded


def test_the_assertions_raise_and_the_analyses_return(failing):
    trace = tracer.run(failing, detail="steps")
    assert tracer.check(trace) == [] and tracer.usage(trace).peak
    for assertion in (
        lambda trace, **more: tracer.assert_budget(trace, "1M", **more),
        lambda trace, **more: tracer.assert_snapshot(trace, "a.stack", update=True, **more),
        tracer.assert_no_bugs,
    ):
        with pytest.raises(AssertionError, match=r"(?s)status 3, not 0.*line 12"):
            assertion(trace)
        assertion(trace, expect_status=3)
    with pytest.raises(TracerError) as raised:
        tracer.assert_budget(tracer.run(failing, not_user="*"), "1M")
    assert raised.value.status == 125 and isinstance(raised.value, AssertionError)


def test_a_suite_reports_each_case_in_text_and_markdown(failing):
    config = f"""[tool.tracer]
    cases = [
        {{ name = "fails", sources = "{failing}" }},
        {{ name = "expected", sources = "{failing}", expect-status = 3, budget = "1M" }},
        {{ name = "refused", sources = "acct.c" }},
        {{ name = "noted", sources = "acct.c", expect-refused = "acct" }},
    ]"""
    write_source(".", config, "pyproject.toml")
    write_source(".", "int acct(); int main(void) { acct(0); }", "acct.c")
    status, said = gate("snapshot --update --summary summary.md --jobs 1")
    assert status == 125 and "4 cases: 2 written, 2 failed" in said
    for text in said, Path("summary.md").read_text():
        assert "status 3, not 0" in text and "line 12" in text
        assert text.count("system call acct failed") == 2
    assert gate("snapshot --update --only fails --expect-status any")[0] == 0


def exiting(status):
    """Runs that differ in nothing but their status."""
    source = write_source(".", "int status = STATUS; int main(void) { return status; }")
    return tracer.run(source, flags=f"-DSTATUS={status} -nostdlib")


def test_a_snapshot_holds_its_status():
    zero, three, four = map(exiting, (0, 3, 4))
    tracer.assert_snapshot(three, "a.stack", update=True, expect_status="any")
    stored = Path("a.stack").read_text()
    assert stored.startswith("tracer snapshot 2\n") and "\nstatus    3\n" in stored
    tracer.assert_snapshot(three, "a.stack")
    tracer.assert_snapshot(three, "a.stack", update=True)
    tracer.assert_snapshot(four, "a.stack", expect_status="any")
    for trace, options, words in (
        (zero, {}, "status 0, not 3"),
        (four, {"update": True}, "status 4, not 3"),
        (four, {"expect_status": 4}, "has exit status 3, and this run 4"),
    ):
        with pytest.raises(AssertionError, match=words):
            tracer.assert_snapshot(trace, "a.stack", **options)
    assert Path("a.stack").read_text() == stored
    tracer.assert_snapshot(zero, "a.stack", update=True)
    assert "\nstatus    0\n" in Path("a.stack").read_text()


def test_a_snapshot_of_format_1_expects_any_status_and_is_left_alone():
    three = exiting(3)
    old = re.sub("(status|peak) +\\d+\n", "", str(tracer.snapshot(three))).replace(
        "shot 2", "shot 1"
    )
    file = write_source(".", old, "a.stack")
    tracer.assert_snapshot(three, file)
    tracer.assert_snapshot(three, file, update=True)
    with pytest.raises(AssertionError, match="--expect-status 3"):
        tracer.assert_snapshot(three, file, level="layout", update=True)
    with pytest.raises(AssertionError, match="status 3, not 0"):
        tracer.assert_snapshot(three, file, expect_status=0)
    assert file.read_text() == old
    tracer.assert_snapshot(three, file, update=True, expect_status=3)
    assert "\nstatus    3\n" in file.read_text()


OVERLOADS = """
#include <string>
#define BODY { volatile char a[300 * __LINE__]; a[0] = x; return {}; }
#define APART __attribute__((noinline))
template <class T> APART int parse(T x) BODY
namespace { APART int parse(long x) BODY }
APART std::string parse(short x) BODY
static APART int parse(int x, int unused) BODY
namespace json { APART int parse(int x) BODY }
int main(int n, char **) { parse(n); parse(1L * n); parse((short)n); parse(n, 1); json::parse(n); }
"""


@pytest.mark.parametrize("bits", BITS)
def test_a_budget_means_every_function_of_its_name(bits):
    source = write_source(".", OVERLOADS, "a.cc")
    report = gate("usage --json -O2 --budget parse=256", source, bits, stderr=False)[1]
    assert [budget["passed"] for budget in json.loads(report)["budgets"]] == [False] * 4


@pytest.mark.parametrize(
    ("name", "shortest"),
    [
        ("int (anonymous namespace)::f<int>(int) [clone .isra.0]", "f"),
        ("std::pair<int, A<int> > Box<int>::get<long>(long) const", "Box::get"),
        ("int (*f<int>(int))(char)", "f"),
        ("decltype ({parm#1}>(1)) f<((1)>(2))>(void (*)(int))", "f"),
        ("bool operator< <int>(A<int>, A<int>)", "operator<"),
        ("A::operator()(int) const", "A::operator()"),
        ("A::operator new(unsigned long)", "A::operator new"),
        ("f.constprop.0", "f"),
    ],
)
def test_a_function_s_shortest_name(name, shortest):
    assert spellings(name)[-1] == shortest
