"""Values by type, against gdb and NumPy."""

import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracer
from tests.support.layouts import check_optimised_variables, check_variables
from tests.support.programs import BITS, ROOT, SAMPLES, compile_files, write_source
from tracer.analysis.literals import float_text
from tracer.binary.dwarf.types import Type
from tracer.render.spelling import format_value, quoted

TYPES = ROOT / "tests/frames/types.c"
seeded = settings(derandomize=True, max_examples=200, deadline=None)


def values(stack, function):
    frame = [frame for frame in stack.frames if frame.name == function][-1]
    return {cell.row.label.name: cell.value for cell in frame.cells if not cell.stale}


@pytest.mark.parametrize("flags", ["-m32 -gdwarf-4", "-m64", "-m64 -fstack-protector-all"])
def test_every_kind_of_variable_equals_gdbs(flags, tmp_path):
    program = compile_files(tmp_path / "types", [TYPES], *flags.split())
    counts = check_variables(tracer.run(program), program)
    assert counts["variables at gdb's offset"] >= 30 and counts["values equal to gdb's"] >= 55


@pytest.mark.parametrize("flags", ["-m32 -gdwarf-4", "-m64"])
def test_a_big_endian_struct_reads_as_the_source_wrote_it(flags, tmp_path):
    source = """
        struct __attribute__((scalar_storage_order("big-endian"))) packet {
            unsigned version : 4, length : 4; short port; int delta : 11; float ratio;
            unsigned short words[2]; enum { PING = 258 } kind;
        };
        void send(struct packet p) {}
        int main(void) { send((struct packet){4, 5, -300, -7, 1.5f, {1, 2}, PING}); }"""
    trace = tracer.run(write_source(tmp_path, source), flags=flags)
    expected = {"p.{version, length}": "{4, 5}", "p.port": "-300", "p.delta": "-7"}
    expected |= {"p.ratio": "1.5", "p.words[1]": "2", "p.kind": "PING"}
    assert expected.items() <= values(tracer.stack(trace, at="send"), "send").items()


def test_a_different_native_value_is_noticed(tmp_path):
    ours = tracer.run(compile_files(tmp_path / "ours", [SAMPLES / "add.c"]))
    other = tmp_path / "add.c"
    other.write_text((SAMPLES / "add.c").read_text().replace("add(3, 5);", "add(4, 4);"))
    with pytest.raises(AssertionError, match="gdb has"):
        check_variables(ours, compile_files(tmp_path / "theirs", [other]))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("bits", BITS)
def test_values_read_as_the_source_wrote_them(bits, compiler):
    trace = tracer.run(TYPES, flags=bits, cc=compiler)
    expected = {
        "small": "-3",
        "large": "18446744073709551615",
        "third": "0.33333334",
        "tiny": "1e-300",
        "yes": "true",
        "colour": "BLUE",
        "word": '"abc"',
        "cells": "{1, 2, 3, 0 ×9}",
        "shape.tag": "115 's'",
        "flags.{ready, mode, delta}": "{1, 5, -7}",
        "header.{version, length}": "{4, 5}",
        "header.port": "-300",
        "header.delta": "-7",
        "greeting": '"hi\\n"',
        "function": "twice",
        "cell": "&cells[3] in main",
        "global": "&counter[1]",
        "member": "&shape.corners[1].y in main",
        "whole": "&shape in main",
        "nothing": "NULL",
    }
    stack = tracer.stack(trace, at="measure")
    assert expected.items() <= values(stack, "main").items()
    assert values(stack, "measure")["bias"] == "0.1"
    rows = values(tracer.stack(trace, at="rows"), "rows")
    assert [rows[f"squares[{n}]"] for n in range(5)] == ["0", "1", "4", "9", "16"]


@seeded
@given(st.binary(min_size=4, max_size=4))
def test_floats_read_back_to_the_same_bits(data):
    text, (value,) = float_text(data), struct.unpack("<f", data)
    assert text == "nan" if value != value else np.float32(text).tobytes() == data


@seeded
@given(st.integers(1 << 63, (1 << 64) - 1), st.integers(1, 0x7FFE), st.booleans())
def test_long_doubles_read_back_to_the_same_bits(significand, exponent, negative):
    data = struct.pack("<QH", significand, exponent | negative << 15)
    assert np.longdouble(float_text(data + bytes(6))).tobytes()[:10] == data


@seeded
@given(st.binary(max_size=300))
def test_any_bytes_give_one_short_printable_line(data):
    char = Type("base", "char", 1, encoding="signed", character=True)
    array = Type("array", size=len(data), target=char, count=len(data))
    for text in (quoted(data), format_value(array, data), format_value(None, data)):
        assert "\n" not in text and "\x1b" not in text and len(text) < 400


def test_an_empty_base_class_takes_no_bytes(tmp_path):
    text = """
    struct Empty {};
    struct Holder : Empty { long *to; };
    long get(Holder holder, long &other) { return *holder.to + other; }
    int main() { long n = 0; return get({{}, &n}, n); }
    """
    stack = tracer.stack(write_source(tmp_path, text, "program.cc"), at="get")
    shown = values(stack, "get(Holder, long&)")
    assert shown["holder.to"] == shown["other"] == "&n in main"


@pytest.mark.parametrize("flags", ["-m32 -O2", "-m64 -O1 -gdwarf-4"])
def test_spilled_variables_equal_gdbs(flags, tmp_path):
    program = compile_files(tmp_path / "spills", [TYPES.with_name("spills.c")], *flags.split())
    assert check_optimised_variables(tracer.run(program), program)["values equal to gdb's"] >= 25
