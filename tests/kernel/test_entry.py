"""`--entry` starts at any function, with or without a C runtime."""

import pytest

import tracer
from tests.support.programs import BITS, write_source
from tests.support.runs import user_story

WEIGH = """
static long weigh(int a, int b, int c, int d, int e, int f, int g, int h)
{ return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h; }
"""


@pytest.mark.parametrize("bits", BITS)
@pytest.mark.parametrize("link", ["-pie", "-static", "-nostdlib", "-nostdlib -static"])
def test_arguments_arrive_and_the_result_is_the_status(bits, link, tmp_path):
    source = write_source(tmp_path, WEIGH)
    trace = tracer.run(source, flags=f"{bits} {link}", entry="weigh(-1, 2, 3, 4, 5, 6, 7, 0x80)")
    assert (trace.outcome.result, trace.status) == (1162, 1162 % 256)
    assert user_story(trace) == ["call>weigh", "ret<weigh"]
    assert trace.calls("weigh")[0].cfa % 16 == 0


@pytest.mark.parametrize("bits", BITS)
def test_the_c_library_is_started_and_flushed(bits, tmp_path):
    text = '#include <stdio.h>\nvoid hello(int n) { printf("%d", n); }\nint main() { return 9; }'
    trace = tracer.run(write_source(tmp_path, text), flags=bits, entry="hello(4)")
    assert trace.stdout == b"4"
    assert not trace.calls("main")


@pytest.mark.parametrize("bits", BITS)
def test_a_lone_main_gets_its_arguments(bits, tmp_path):
    source = write_source(tmp_path, "int main(int n, char **words) { return n + *words[1]; }")
    assert tracer.run(source, flags=f"{bits} -nostdlib", args=["A"]).status == 2 + ord("A")


def test_an_unknown_function_is_named(tmp_path):
    with pytest.raises(tracer.TracerError, match="missing"):
        tracer.run(write_source(tmp_path, WEIGH), entry="missing(1)")
