"""Inlined calls are found from the debug information alone."""

import pytest

from tests.support.programs import BITS, compile_text, write_source
from tracer.binary.dwarf.info import DebugInfo
from tracer.binary.elf import load_image
from tracer.code.inlining import source_calls

HEADER = """static inline void poke(volatile int *p) {
    *p = 1;
}
static inline void twice(volatile int *p) {
    poke(p);
    p[1] = 2;
}
"""
SOURCE = """#include "poke.h"
volatile int cells[2];
int main(void) {
    twice(cells);
    return 0;
}
"""


@pytest.mark.parametrize("flags", [*BITS, "-gdwarf-4"])
def test_each_call_is_placed_in_the_file_that_makes_it(tmp_path, flags):
    write_source(tmp_path, HEADER, "poke.h")
    info = DebugInfo(load_image(compile_text(tmp_path, SOURCE, "-O2", flags)))
    calls = source_calls(info, "main", info.addresses_of("poke.h", 2)[0])
    seen = [(c.name, str(c.line).rpartition("/")[2], c.inlined is not None) for c in calls]
    assert seen == [
        ("poke", "poke.h:2", True),
        ("twice", "poke.h:5", True),
        ("main", "program.c:4", False),
    ]
