"""Where variables go, and what becomes of functions, when a program is optimised."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest

import tracer
from tests.support.corpus import seeded_slice, torture_cases
from tests.support.fates import check_fates, check_program
from tests.support.programs import BITS, LEVELS, SAMPLES, compile_files
from tracer.render.diff.comparison import home_text

SOURCE = Path(__file__).with_name("fates.c")


@cache
def compared(flags="", right=None, keep_calls=False):
    return tracer.diff(SOURCE, flags=flags, right=right, keep_calls=keep_calls)


def fates_of(function):
    return {variable.name: variable.fates for variable in function.variables}


def places_of(function):
    return {v.name: (home_text(v.left), home_text(v.right)) for v in function.variables}


@pytest.mark.parametrize("bits", BITS)
@pytest.mark.parametrize("dwarf", ["-gdwarf-4", "-gdwarf-5"])
def test_every_fate_agrees_with_gdb(bits, dwarf, tmp_path):
    builds = [compile_files(tmp_path / level, [SOURCE], bits, dwarf, level) for level in LEVELS]
    counts = check_program(builds)
    assert all(counts[fate] for fate in ("stack", "register", "constant", "computed", "gone"))


def test_the_check_notices_a_wrong_fate(tmp_path):
    plain, fast = (compile_files(tmp_path / level, [SOURCE], level) for level in LEVELS[:2])
    comparison = tracer.diff(plain, against=fast)
    function = comparison["fates"]
    wrong = tuple(replace(variable, right=variable.left) for variable in function.variables)
    with pytest.raises(AssertionError, match="by gdb"):
        functions = [replace(function, variables=wrong)]
        check_fates(SimpleNamespace(right=comparison.right, functions=functions), fast)


def test_torture_programs_agree_with_gdb():
    cases = [case for case in torture_cases() if case.level == "-O0"]
    by_name = {str(case): case for case in cases}
    for program in seeded_slice(cases, 4):
        builds = [replace(by_name[program.name], level=level).build() for level in LEVELS]
        assert check_program([build.path for build in builds]).total()


def test_the_textbook_example():
    add = tracer.diff(SAMPLES / "add.c", flags="-m32 -fno-pie -no-pie")["add"]
    assert add.status == "changed"
    assert (add.left.layout.size, add.right.layout.size) == (24, 4)
    assert (add.left.writes, add.right.writes) == (3, 1)
    assert places_of(add) == {
        "x": ("[ebp+8]", "[esp+4]"),
        "y": ("[ebp+12]", "[esp+8]"),
        "result": ("[ebp-4]", "eax"),
    }


def test_each_fate_is_told_in_words():
    function = compared()["fates"]
    right = {name: fates[1] for name, fates in fates_of(function).items()}
    assert {fates[0] for name, fates in fates_of(function).items() if name != "never_set"} == {
        "stack"
    }
    assert (right["cells"], right["varying"], right["n"]) == ("stack", "stack", "register")
    assert (right["derived"], right["never_set"]) == ("computed", "gone")
    places = places_of(function)
    assert (places["answer"][1], places["half"][1]) == ("always 42", "always 0.5")
    assert places["pair"][1].startswith("split: ")
    assert [variable.name for variable in function.variables].count("i") == 2


def test_a_value_that_a_pointer_leads_to_is_not_on_the_stack():
    assert fates_of(compared()["fates"])["loaded"] == ("stack", "computed")


@pytest.mark.parametrize("bits", BITS)
def test_an_inlined_function_is_named_inside_its_host(bits):
    comparison = compared(bits)
    measure, main = comparison["measure"], comparison["main"]
    assert (measure.status, measure.hosts, measure.right) == ("inlined", ("main",), None)
    assert "measure" in main.right.inlined
    line = next(variable.right for variable in measure.variables if variable.name == "line")
    assert (line.fate, line.host) == ("stack", "main")
    assert main.right.layout.slot_at(line.offset).name == "line"
    assert "| char line[40] of inlined measure | - | [" in comparison.to_markdown()


def test_statuses_do_not_depend_on_which_side_is_optimised():
    mirrored = tracer.diff(SOURCE, left="-O1", right="-O0")
    for function in compared().functions:
        twin = mirrored[function.name]
        assert twin.status == function.status
        assert [v.fates for v in twin.variables] == [v.fates[::-1] for v in function.variables]


def test_a_clone_is_matched_to_its_origin():
    scale = compared(right="-O2")["scale"]
    assert scale.status == "changed"
    assert scale.right.layout.name.startswith("scale.constprop")
    assert places_of(scale)["factor"][1] == "always 7"


def test_a_folded_call_is_named_with_the_way_to_keep_it():
    add = compared()["add"]
    assert (add.status, add.right) == ("not_called", None)
    assert fates_of(add)["result"] == ("stack", "register")
    assert "folded away" in repr(compared())
    assert "keep_calls=True" in repr(compared())


@pytest.mark.parametrize("level", ["-O1", "-O2", "-O3", "-Os"])
def test_keep_calls_keeps_every_call(level):
    comparison = compared(right=level, keep_calls=True)
    assert len(comparison.functions) == 6
    for function in comparison.functions:
        assert function.left.calls == function.right.calls
        assert function.right.layout.name == function.name
    assert comparison.right.label == level


def test_keep_calls_keeps_recursion():
    function = tracer.diff(SAMPLES / "factorial.c", right="-O2", keep_calls=True)["factorial"]
    assert function.left.calls == function.right.calls > 1


def test_a_counter_that_is_known_only_at_its_start_is_not_always_that():
    counter = next(v for v in compared("-m32", "clang -O2")["fates"].variables if v.name == "i")
    assert (counter.right.fate, home_text(counter.right)) == ("constant", "constant 0 in places")


def test_inlining_is_followed_through_link_time_optimisation():
    assert compared(right="-O2 -flto")["measure"].hosts == ("main",)


def test_nothing_is_claimed_of_a_stripped_programs_functions():
    comparison = compared(right="-O1 -s")
    assert not any(function.optimised_out for function in comparison.functions)
    assert comparison["fates"].summary == "no name to match"
    assert "stripped" in comparison.notes[0]
    assert {f.status for f in tracer.diff(SOURCE, flags="-s", right="-O0").functions} == {"same"}
