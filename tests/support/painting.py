"""Measures a native run's stack by painting it, and compares tracer's peak with that."""

from pathlib import Path

import tracer
from tests.support.programs import compile_files, run_native, write_source

# It makes no call while it paints or scans, so only main and its callees disturb the paint.
_PAINTER = r"""
#include <stdio.h>
enum { DEPTH = 4 << 20, PAINT = 0xA7 };
int __real_main(void);
__attribute__((optimize("O0"))) int __wrap_main(void) {
    volatile unsigned char *cfa, *at;
#ifdef __x86_64__
    __asm__ volatile("mov %%rsp, %0" : "=r"(cfa));
#else
    __asm__ volatile("mov %%esp, %0" : "=r"(cfa));
#endif
    for (at = cfa - 1; at >= cfa - DEPTH; at--) *at = PAINT;
    __real_main();
    for (at = cfa - DEPTH; *at == PAINT; at++) {}
    printf("\n%ld\n", (long)(cfa - at));
    return 0;
}
"""


def painted_depth(source, flags, directory):
    painter = write_source(directory, _PAINTER, "painter.c")
    program = compile_files(
        Path(directory, "painted"), [source, painter], *flags, "-Wl,--wrap=main"
    )
    return int(run_native(program).stdout.split()[-1])


def calls_a_library(trace):
    """Whether user code calls anything but itself and PIC thunks."""
    return any(
        call.parent and call.parent.user and not call.user and "get_pc_thunk" not in call.name
        for call in trace.calls()
    ) or any(
        call.user and call.left_via == "tail" and not _next_is_user(call) for call in trace.calls()
    )


def _next_is_user(call):
    siblings = call.parent.children
    return siblings[siblings.index(call) + 1].user


def unwritten_bytes(trace, painted):
    """How far tracer's peak exceeds the paint. Only the deepest frame can hold such bytes."""
    peak = tracer.usage(trace).deepest
    excess = peak.peak - painted
    assert 0 <= excess <= peak.path[-1].share - trace.arch.word, (peak.peak, painted)
    return excess
