"""Random frames: an access is reported exactly when C says that it is wrong."""

from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

import tracer
from tests.support.programs import BITS
from tracer.analysis.check.library import argument_modes

ACCESSES = (
    "sink = cells[n];",
    "sink = cells[{index}];",
    "sink = *(cells + n);",
    "sink = (cells + {length})[n - {length}];",
    "{{ {type} *volatile p = cells; sink = p[n]; }}",
)
functions = st.tuples(
    st.sampled_from(["char", "short", "int", "long long", "double"]),
    st.integers(2, 9),
    st.integers(-2, 11),
    st.sampled_from(ACCESSES),
    st.integers(1, 9),
)

# A narrowed element, an array of the sink's size, and a read that reaches a later temporary.
HARD = [
    ("long long", 9, 7, ACCESSES[0], 3),
    ("char", 4, 3, ACCESSES[0], 3),
    ("double", 6, -1, ACCESSES[1], 4),
]


# Shrinking would compile programs for minutes.
@settings(max_examples=8, derandomize=True, deadline=None, phases=[Phase.generate])
@given(st.lists(functions, min_size=25, max_size=25), st.sampled_from(BITS))
@example(HARD, "-m32")
@example(HARD, "-m64")
def test_reads_are_judged_as_c_judges_them(tmp_path_factory, cases, bits):
    lines, expected = ["volatile int sink;"], set()
    for number, (type, length, index, access, filled) in enumerate(cases):
        lines += [
            f"void f{number}(int n) {{ char before[{filled}] = {{0}}; {type} cells[{length}];",
            f"int after = 0; for (int i = 0; i < {min(filled, length)}; i++) cells[i] = i;",
            access.format(index=index, length=length, type=type) + " }",
        ]
        if not 0 <= index < length:
            expected.add((len(lines), "out-of-bounds"))
        elif index >= filled:
            expected.add((len(lines), "uninitialized-read"))
    calls = "".join(f"f{number}({case[2]});" for number, case in enumerate(cases))
    source = tmp_path_factory.mktemp("frames") / "frames.c"
    source.write_text("\n".join([*lines, f"int main(void) {{ {calls} }}"]))
    findings = tracer.check(tracer.run(source, flags=[bits, "-w"], detail="steps"))
    assert {(finding.line, finding.rule) for finding in findings} == expected


@settings(derandomize=True)
@given(st.text("%*.$[]^dsflhnL0 ").map(str.encode) | st.binary(), st.sampled_from([4, 8]))
def test_any_format_gives_modes(format, word):
    assert set(argument_modes("printf", format, word)) <= set("fsp-")
    assert set(argument_modes("__isoc99_scanf", format, word)) <= set("ftp")


def test_arguments_are_counted_in_words():
    assert argument_modes("printf", b"%f %lld %*s %.2s %%", 4) == "f-----sp"
    assert argument_modes("printf", b"%f %lld %*s %.2s %%", 8) == "f--sp"
