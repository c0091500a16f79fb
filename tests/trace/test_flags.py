"""Each step has the flags that the program itself sees with `pushf`."""

import subprocess

import pytest

import tracer
from tests.support.programs import BITS, compile_text

PROGRAM = r"""
#include <stdio.h>
#define SHOW(code, a, b) { unsigned long flags; int x = a; \
    __asm__ volatile(code "; pushf; pop %0" : "=r"(flags), "+r"(x) : "r"(b) : "cc"); \
    printf("%lu\n", flags & 0x8d7); }
int main(void) {
    int values[] = {0, 1, -1, 15, 0x7fffffff};
    for (int i = 0; i < 25; i++) {
        SHOW("cmp %2, %1", values[i / 5], values[i % 5]);
        SHOW("add %2, %1; jo 1f; nop; 1:", values[i / 5], values[i % 5]);
    }
}
"""


@pytest.mark.parametrize("bits", BITS)
def test_flags_are_those_of_the_native_run(tmp_path, bits):
    program = compile_text(tmp_path, PROGRAM, bits, "-mno-red-zone")
    native = subprocess.run([program], capture_output=True, check=True).stdout.split()
    trace = tracer.run(program, detail="steps")
    text = trace.program.instruction_text
    seen = [
        event.flags & 0x8D7 for event in trace.events("step") if text(event.pc).startswith("pushf")
    ]
    assert seen == list(map(int, native))
