"""The arguments and results of `--entry`, held against the same calls compiled by gcc."""

import json
import math
from pathlib import Path

import pytest

import tracer
from tests.support.programs import BITS, compile_files, run_cli, run_native, write_source
from tracer.errors import UsageError
from tracer.linux.entry.call import parse_entry

LIBRARY = Path(__file__).with_name("library.c")
BIG = '{{1, 2, 0x100000000}, "abc", {-3, 200}}'
# The entry, the same in C where that differs, and how C prints the result `r` as JSON.
INTEGER, REAL = '"%lld", (long long)r', '"%.17g", (double)r'
CALLS = [
    ("sum({1, -2, 300}, 3)", "sum((short[]){1, -2, 300}, 3)", INTEGER),
    ("mixed(1.5f, -2, 1e-3, 0x123456789, 2.25L, -100)", "", REAL),
    ("many(1, 2, 3, 4, 5, 6, 7, 8, 9.5, .25)", "", REAL),
    ("third(0.1L)", "", REAL),
    ("wide(0xfedcba9876543210, 'a', true, BLUE)", "", '"%llu", (unsigned long long)r'),
    (
        "scale({3, 0.5}, -3)",
        "scale((struct point){3, 0.5}, -3)",
        r'"{\"x\":%d,\"y\":%g}", r.x, r.y',
    ),
    (
        f"turn(5, {BIG})",
        f"turn(5, (struct big){BIG})",
        r'"{\"a\":[%lld,%lld,%lld],\"name\":\"%s\",\"bits\":{\"low\":%d,\"high\":%d}}",'
        "r.a[0], r.a[1], r.a[2], r.name, r.bits.low, r.bits.high",
    ),
    (
        "longer({-2, 77})",
        "longer((struct wire){-2, 77})",
        r'"{\"kind\":%d,\"count\":%d}", r.kind, r.count',
    ),
    ("length({1, {2, NULL}})", "length(&(struct node){1, &(struct node){2}})", INTEGER),
    (
        r'join("x"[9], {"a,b", "\x41\102)"}, 2)',
        r'join((char[9]){"x"}, (const char *[]){"a,b", "\x41\102)"}, 2)',
        r'"\"%s\"", r',
    ),
    ("trace([[1, 2], [3, 010]])", "trace((int[][2]){{1, 2}, {3, 010}})", INTEGER),
    ("corner(2, {1, 2, 3, 4})", "corner(2, (int[][2]){1, 2, 3, 4})", INTEGER),
    ("listed(3, 1.5)", "", REAL),
    ("apply(twice, 20)", "", INTEGER),
    ("old(1.5, 3)", "", INTEGER),
    ('spread("didd", 1.5, -2, 0.25f, 8.)', "", REAL),
    ("first(1, 2.5, 3, {4, 5.5}, 6)", "first(1, 2.5, 3, (struct point){4, 5.5}, 6)", REAL),
    ("second(1, 2, 3)", "", INTEGER),
    ("last(1, 2, 3, 4)", "", INTEGER),
]


@pytest.fixture(scope="module", params=[("-m32", "-O0"), ("-m64", "-O2")], ids=BITS)
def program(request, tmp_path_factory):
    """Its `main` makes each call, and prints the result."""
    lines = [f'#include "{LIBRARY}"', "#include <stdio.h>", "int main(void) {"]
    for entry, call, shown in CALLS:
        lines.append(f'{{ __auto_type r = {call or entry}; printf({shown}); puts(""); }}')
    source = write_source(tmp_path_factory.mktemp("entry"), "\n".join([*lines, "}"]))
    return compile_files(source.with_suffix(""), [source], *request.param, "-static", "-w")


def test_results_are_those_of_native_calls(program):
    native = list(map(json.loads, run_native(program).stdout.splitlines()))
    results = [tracer.run(program, entry=entry, detail="frames").returned for entry, *_ in CALLS]
    assert [result.value for result in results] == native
    assert [result.breaches for result in results] == [()] * len(CALLS)


def test_arrays_are_read_back_and_stored(program, tmp_path):
    for name in "a.jsonl", "a.parquet":
        trace = tracer.run(program, entry="negate({0.1, inf, 3}[4], 2)", output=tmp_path / name)
        assert trace.returned.arguments == [[-0.1, -math.inf, 3, 0], 2]
        assert (trace.returned.value, trace.returned.changed, trace.status) == (None, (0,), 0)
    json.loads((tmp_path / "a.jsonl").read_text().splitlines()[-1], parse_constant=pytest.fail)


def test_the_result_in_text_and_json(program):
    words = "check", program, "--entry", 'join(""[8], {"ab", "c"}, 2)'
    assert run_cli(*words).stdout.decode().splitlines()[:2] == [
        'join(""[8], {"ab", "c"}, 2) returned "bc"',
        'argument 1 is now "abc"',
    ]
    returned = json.loads(run_cli(*words, "--json").stdout)["returned"]
    assert (returned["type"], returned["value"]) == ("char *", "bc")
    assert returned["arguments"] == ["abc", ["ab", "c"], 2]


def test_an_access_past_an_array_faults(program):
    trace = tracer.run(program, entry="sum({1, 2, 3}, 4)")
    assert trace.returned is None
    assert trace.outcome.message.endswith("past the end of argument 1 of sum")


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("twice", "takes 1 argument, and --entry gives 0"),
        ("twice(1.5)", "1.5 is not a value of type int"),
        ("sum({70000}, 1)", "70000 does not fit in 16 bits"),
        ('sum("ab", 1)', "is not a value of type const short"),
        ("sum({1, 2}[1], 1)", "more than 1 element"),
        ("sum({}[999999999], 1)", "it takes 1,999,999,998 bytes"),
        ("scale({1, 2, 3}, 1)", "not a value of type struct point"),
        ("apply(thrice, 1)", "no function called thrice"),
        ('spread("", {1})', "nothing tells the type"),
    ],
)
def test_arguments_that_do_not_fit_are_refused(program, entry, cause):
    with pytest.raises(UsageError, match=cause):
        tracer.run(program, entry=entry)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "f(",
        "f(1 2)",
        "f(,)",
        "f({1)",
        'f("a)',
        r'f("\q")',
        "f(09)",
        "f(1))",
        "f({}[0])",
        "f(" + "{" * 5000 + ")",
        "f(" + "9" * 5000 + ")",
    ],
    ids=lambda text: text[:12],
)
def test_what_is_no_call_is_refused(text):
    with pytest.raises(UsageError, match="cannot read the entry"):
        parse_entry(text)


def test_cxx_references_and_classes(tmp_path):
    text = "struct S { ~S() {} };\nint bump(int &n) { return ++n; }\nint take(S) { return 0; }"
    program = tmp_path / "program"
    compile_files(program, [write_source(tmp_path, text + "int main() {}", "a.cc")], "-static")
    assert tracer.run(program, entry="bump(4)").returned.arguments == [5]
    with pytest.raises(UsageError, match="cannot make a"):
        tracer.run(program, entry="take({})")
