"""tracer's own readers of entries and line programs give what pyelftools does."""

from io import BytesIO

import pytest
from elftools.common.construct_utils import SLEB128, ULEB128
from elftools.elf.elffile import ELFFile
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.programs import ROOT
from tracer.binary.dwarf import forms
from tracer.binary.dwarf.line_program import sequences
from tracer.binary.dwarf.reader import open_dwarf
from tracer.binary.elf import load_image
from tracer.build.compile import Recipe, built

BUILDS = [
    ("gcc", "-O2"),
    ("gcc", "-m32", "-gdwarf-2"),
    ("gcc", "-gdwarf64", "-gno-as-loc-support", "-flto", "-O1"),
    ("clang", "-O2"),
    ("riscv64-unknown-elf-gcc", "-Os"),
]


def tree(die):
    values = {name: (each.form, each.value) for name, each in die.attributes.items()}
    return die.offset, die.size, die.tag, values, list(map(tree, die.iter_children()))


def rows(program):
    states = (entry.state for entry in program.get_entries() if entry.state)
    return [
        s.address
        if s.end_sequence
        else (s.address, s.file, s.line, s.column, bool(s.is_stmt), s.prologue_end)
        for s in states
    ]


@pytest.mark.parametrize("build", BUILDS, ids=" ".join)
def test_entries_and_rows_equal_those_of_pyelftools(build):
    source = ROOT / "tests/frames" / ("library.c" if "riscv" in build[0] else "types.c")
    with built(Recipe((source,), build[1:], build[0])) as program:
        image = load_image(program.path)
    ours, theirs = open_dwarf(image), ELFFile(BytesIO(image.data)).get_dwarf_info()
    compared = 0
    for unit, expected in zip(ours.iter_CUs(), theirs.iter_CUs(), strict=True):
        assert tree(unit.get_top_DIE()) == tree(expected.get_top_DIE())
        found = sequences(ours.line_program_for_CU(unit))
        listed = [row for states, end in found for row in (*states, end)]
        assert listed == rows(open_dwarf(image).line_program_for_CU(unit))
        compared += len(listed)
    assert compared > 20


@settings(derandomize=True, database=None)
@given(st.binary(max_size=10), st.integers(0, 127))
def test_leb128(start, last):
    data = bytes([*(byte | 128 for byte in start), last])
    assert forms.unsigned(b"?" + data + b"?", 1) == (ULEB128("").parse(data), len(data) + 1)
    assert forms.signed(b"?" + data + b"?", 1) == (SLEB128("").parse(data), len(data) + 1)
