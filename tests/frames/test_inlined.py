"""Inlined calls are frames that people see."""

import json

import pytest

import tracer
from tests.listing.listings import rows
from tests.support.backtraces import check_backtraces
from tests.support.programs import BITS, compile_text, run_cli, write_source
from tracer.errors import TracerError

SOURCE = """int *table;
__attribute__((noipa)) void note(char *p) {}
__attribute__((noipa)) void other(void) {}
static inline int pick(int i) {
    return table[i];
}
static inline int label(int n) {
    char text[24];
    text[0] = n + 1;
    note(text);
    return n > 1 ? pick(n) : text[0];
}
__attribute__((noipa)) int walk(int n) {
    int total = 0;
    for (int i = 0; i < n; i++)
        total += label(i);
    other();
    return total;
}
int main(int argc, char **argv) { return walk(1 + argc) - 3; }
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_text(tmp_path_factory.mktemp("inlined"), SOURCE, "-O2")


def calls(stack):
    return [(f["name"], f["inlined"], f["line"]) for f in stack.to_json()["frames"] if f["user"]]


@pytest.mark.parametrize("bits", BITS)
def test_frames_equal_gdbs(tmp_path, bits):
    path = compile_text(tmp_path, SOURCE, "-O2", bits)
    assert check_backtraces(tracer.run(path, detail="steps"), path)["inlined frames"] >= 6


def test_a_crash_in_an_inlined_call(program):
    stack = tracer.stack(program, args=["x"], at="crash")
    assert calls(stack)[1:] == [("walk", False, 16), ("label", True, 11), ("pick", True, 5)]
    assert "↳ pick (inlined)" in repr(stack) and "↳ pick (inlined)" in stack.to_svg()


def test_each_turn_of_a_loop_is_a_call(program):
    for nth in 1, 2:
        stack = tracer.stack(program, at=f"label#{nth}")
        assert calls(stack)[-1][:2] == ("label", True)
        [text] = (cell for cell in stack.frames[-2].cells if cell.row.label.name == "text")
        assert text.value.startswith(f"{{{nth}, ")
    with pytest.raises(TracerError, match="label had only 2 calls"):
        tracer.stack(program, at="label#3")


def test_link_time_optimisation_hides_no_name(tmp_path):
    stack = tracer.stack(write_source(tmp_path, SOURCE), flags="-O2 -flto", at="label")
    assert calls(stack)[-1][:2] == ("label", True)


def test_a_trace_without_steps_says_what_it_lacks(program):
    with pytest.raises(TracerError, match=r"label, which was inlined, needs .* --detail steps"):
        tracer.stack(tracer.run(program), at="label")


def test_why_names_the_inlined_writer(program):
    write = tracer.why(program, "label:text[0]").writes[0]
    assert (write.function, write.inlined, write.line, write.new) == ("walk", ("label",), 9, "2")


def test_only_lists_the_inlined_calls_of_a_host(program):
    listed = "\n".join(rows(tracer.run(program), only=("label",)))
    assert listed.count("note(p=&text[0] in label)") == 2
    assert "walk(n=2)" in listed and "other(" not in listed and "prologue" not in listed


def test_function_takes_an_inlined_name(program):
    result = run_cli("frames", program, "--function", "label", "--json")
    assert [function["name"] for function in json.loads(result.stdout)["functions"]] == ["walk"]
    trace = tracer.run(program, detail="steps")
    assert tracer.view(trace, function="label#2").html != tracer.view(trace, function="label").html
    with pytest.raises(TracerError, match="no call label#3"):
        tracer.view(trace, function="label#3")
