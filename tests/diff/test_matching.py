"""Other pairs than -O0 and -O1: versions, compilers and architectures."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracer
from tests.support.programs import SAMPLES, compile_files, write_source
from tracer.analysis.diff.pairing import pair_up
from tracer.render.diff.comparison import home_text
from tracer.render.diff.reasons import declaration

OLD = """
#include <stdio.h>
int steady(int n) { return n + 1; }
int dropped(void) { return 2; }
int idle(void) { return 3; }
int parse(int n) { char word[16] = "a"; int spare = n; return word[0] + spare; }
int main(void) { puts("same"); printf("total %d\\n", steady(1) + dropped() + idle() + parse(1)); }
"""
NEW = """
#include <stdio.h>

int fresh(void) { return 9; }
int steady(int n) { return n + 1; }
int idle(void) { return 3; }
int parse(int n) { char word[32] = "a"; char line[256] = "b"; return word[0] + line[0]; }
int main(void) { puts("same"); printf("total %d\\n", steady(1) + fresh() + parse(1)); return 3; }
"""


def statuses(comparison):
    return {function.name: function.status for function in comparison.functions}


def versions(directory, old, new, **options):
    old, new = write_source(directory, old, "old.c"), write_source(directory, new, "new.c")
    return tracer.diff(old, against=new, **options)


def test_two_versions_of_a_source(tmp_path):
    comparison = versions(tmp_path, OLD, NEW)
    assert statuses(comparison).items() >= {
        ("steady", "same"),
        ("dropped", "removed"),
        ("idle", "not_called"),
        ("fresh", "added"),
        ("parse", "changed"),
    }
    assert "folded" not in repr(comparison)
    parse = comparison["parse"]
    fates = {variable.name: variable.fates for variable in parse.variables}
    assert (fates["spare"], fates["line"]) == (("stack", None), (None, "stack"))
    assert "new `char line[256]`, `char word[16]` became `char word[32]`" in parse.summary
    assert comparison.outputs_differ
    assert "line 2 of stdout" in comparison.notes[0]
    assert "`total 105\\n`" in comparison.notes[0]
    assert "`total 206\\n`" in comparison.notes[0]
    assert "exits with 3" in comparison.notes[1]


def test_a_program_is_the_same_as_itself():
    comparison = tracer.diff(SAMPLES / "nested_calls.c", left="-O1", right="-O1")
    assert set(statuses(comparison).values()) == {"same"}
    assert (comparison.left.label, comparison.right.label) == ("left", "right")
    assert not comparison.notes


def test_32_bits_against_64():
    comparison = tracer.diff(SAMPLES / "add.c", left="-m32", right="-m64")
    add = comparison["add"]
    assert (comparison.left.label, comparison.right.label) == ("-m32", "-m64")
    assert (add.left.layout.convention, add.right.layout.convention) == ("cdecl", "sysv64")
    assert (home_text(add.variables[0].left), home_text(add.variables[0].right)) == (
        "[ebp+8]",
        "[rbp-20]",
    )
    assert not comparison.outputs_differ


@pytest.mark.parametrize("right", ["clang", "--cc clang", "--cc=clang -O0"])
def test_gcc_against_clang(right):
    comparison = tracer.diff(SAMPLES / "add.c", right=right)
    assert (comparison.left.label, comparison.right.label) == ("gcc", "clang")
    x = comparison["add"].variables[0]
    assert (home_text(x.left), home_text(x.right)) == ("[rbp-20]", "[rbp-4]")


def test_static_namesakes_keep_to_their_files(tmp_path):
    text = "volatile int v%s; static %s int helper(void) { volatile char room[%d] = {v%s}; "
    text += "return room[0]; } int %s(void) { return helper() + %s; }"
    first = write_source(tmp_path, text % ("a", "", 200, "a", "a", "1"), "a.c")
    kept = "__attribute__((noipa))"
    second = write_source(
        tmp_path, "int a(); " + text % ("b", kept, 400, "b", "main", "a()"), "b.c"
    )
    comparison = tracer.diff(first, second)
    helpers = {f.file: f for f in comparison.functions if f.name == "helper"}
    assert (helpers["a.c"].status, helpers["a.c"].hosts) == ("inlined", ("a",))
    assert helpers["b.c"].status == "changed"
    assert helpers["b.c"].left.layout.size > helpers["a.c"].left.layout.size
    assert "helper (a.c)" in repr(comparison)


def test_overloads_are_told_apart(tmp_path):
    text = """
        volatile int input = 2;
        struct Box { int get(int n) { return n * input; } };
        __attribute__((noinline)) double twice(double x) { return 2 * x; }
        inline int twice(int x) { return x * input; }
        __attribute__((noinline)) int count(decltype(sizeof 0) n) { return n; }
        int main() { return Box().get(input) + twice(1.0 * input) + twice(input) + count(input); }
    """
    source = write_source(tmp_path, text, "program.cc")
    assert statuses(tracer.diff(source, right="-O2")).items() >= {
        ("Box::get(int)", "inlined"),
        ("twice(int)", "inlined"),
        ("twice(double)", "changed"),
    }
    assert set(statuses(tracer.diff(source, left="-m32", right="-m64")).values()) == {"changed"}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_static_function_that_folds_away_is_not_removed(compiler, tmp_path):
    text = "static int add(int x, int y) { return x + y; } int main(void) { return add(3, 5); }"
    add = tracer.diff(write_source(tmp_path, text), cc=compiler)["add"]
    assert add.status in ("inlined", "not_called")
    assert "folded away" in add.summary
    assert [variable.fates for variable in add.variables] == [("stack", "gone")] * 2


def test_without_debug_information_no_fate_is_guessed(tmp_path):
    plain = compile_files(tmp_path / "plain", [SAMPLES / "add.c"])
    bare = compile_files(tmp_path / "bare", [SAMPLES / "add.c"], "-g0", "-O1")
    comparison = tracer.diff(plain, against=bare)
    assert {variable.fates for variable in comparison["add"].variables} == {("stack", None)}
    assert "no debug information" in comparison.notes[0]


def test_a_crash_on_one_side_is_said():
    flags = {"left": "-fno-stack-protector", "right": "-fstack-protector-all"}
    comparison = tracer.diff(SAMPLES / "buffer_overrun.c", **flags)
    assert comparison.outputs_differ
    assert any("cut short with 139" in note and "134" in note for note in comparison.notes)
    assert "canary" in repr(comparison)


@pytest.mark.parametrize(
    ("type", "expected"),
    [
        ("int", "int v"),
        ("char *", "char *v"),
        ("char[2][3]", "char v[2][3]"),
        ("char *[3]", "char *v[3]"),
        ("int (*)[3]", "int (*v)[3]"),
        ("int (*[4])(int)", "int (*v[4])(int)"),
        ("void (*const)(char *)", "void (*const v)(char *)"),
    ],
)
def test_a_name_goes_where_c_puts_it(type, expected):
    assert declaration("v", type) == expected


_ITEMS = st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 2)), max_size=8)


@settings(derandomize=True, database=None)
@given(_ITEMS, _ITEMS)
def test_pairing_uses_each_item_once_and_misses_no_match(lefts, rights):
    pairs = pair_up(lefts, rights, lambda item: item, lambda item: item[0])
    assert [left for left, _ in pairs if left] == lefts
    assert sorted(right for _, right in pairs if right) == sorted(rights)
    assert all(left[0] == right[0] for left, right in pairs if left and right)
    lonely = [{left[0] for left, right in pairs if not right}]
    lonely.append({right[0] for left, right in pairs if not left})
    assert not lonely[0] & lonely[1]


def test_a_function_that_is_merged_or_split_keeps_its_name(tmp_path):
    text = """
        #include <stdio.h>
        volatile int input = 5;
        static __attribute__((noinline)) int one(int x) { return x * input + 1; }
        static __attribute__((noinline)) int two(int y) { return y * input + 1; }
        int part(int x) {
            if (x < 3) return 0;
            char text[100];
            snprintf(text, sizeof text, "%d", x);
            return puts(text) + puts(text) + puts(text) + printf("%s %d", text, input);
        }
        int main(int count, char **words) { return one(1) + two(2) + part(input) + part(count); }
    """
    comparison = tracer.diff(write_source(tmp_path, text), right="-O2")
    assert comparison["two"].summary == "merged with one"
    assert comparison["two"].variables[0].fates == ("stack", None)
    assert comparison["part"].right.layout.name == "part.part.0"
    assert "part" in comparison["main"].right.inlined


def test_programs_built_from_one_file_before_and_after_an_edit(tmp_path):
    source, flags = tmp_path / "program.c", ("-O1", "-fno-inline", "-fno-ipa-pure-const")
    programs = []
    for name, text in ("old", OLD), ("new", NEW):
        source.write_text(text)
        programs.append(compile_files(tmp_path / name, [source], *flags))
    found = statuses(tracer.diff(*programs))
    assert (found["dropped"], found["fresh"]) == ("removed", "added")
