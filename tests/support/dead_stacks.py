"""Scans the dead stack of a native call with several keys, as a maintainer does by hand."""

import random
from collections import defaultdict

from tests.support.programs import run_native

DEPTH = 16384
# The lazy resolver saves as many registers as the CPU has, so the host's has to be like tracer's.
_LIKE_TRACERS = (
    "GLIBC_TUNABLES=glibc.cpu.hwcaps=-XSAVE,-XSAVEC,-AVX,-AVX2,-AVX512F,-AVX512VL,-AVX512BW,"
    "-AVX_Fast_Unaligned_Load"
)
_KEYS = [random.Random(seed).randbytes(32) for seed in range(6)]

# It follows a source that defines `prepare` and `subject`. With no argument it makes one call.
# Forked children share their addresses and their canary, and each resolves its own imports.
HARNESS = f"""
#include <sys/wait.h>
#include <unistd.h>
static unsigned char keys[][32] = {{{", ".join(str(byte) for key in _KEYS for byte in key)}}};
static unsigned char the_key[32], dump[{DEPTH}];
static volatile unsigned char *volatile top;
__attribute__((noipa)) static void find_top(const unsigned char *_) {{
    top = __builtin_dwarf_cfa();
}}
__attribute__((noipa, optimize("O0"))) static void scan(void) {{
    volatile char aligner __attribute__((aligned(64))) = 0;
    void (*calls[])(const unsigned char *) = {{find_top, subject}};
    for (int n = 0; n < 2; n++) {{
        calls[n](the_key);
        for (int i = 0; i < {DEPTH}; i++)
            if (n) dump[i] = top[i - {DEPTH}]; else top[i - {DEPTH}] = 0;
    }}
}}
__attribute__((noipa, zero_call_used_regs("all"))) static void choose(int n) {{
    for (int i = 0; i < 32; i++) the_key[i] = keys[n][i];
}}
int main(int count, char **words) {{
    static int n;
    prepare();
    while (count > 1 && fork()) {{
        wait(0);
        if (++n == {len(_KEYS)}) return 0;
    }}
    choose(n);
    scan();
    return count > 1 && write(1, dump, sizeof dump) != sizeof dump;
}}
"""


def native_residue(program):
    """The offsets from the CFA of each kind of byte that `subject` leaves."""
    output = run_native("env", _LIKE_TRACERS, program, "scan").stdout
    assert len(output) == DEPTH * len(_KEYS)
    dumps = [output[at : at + DEPTH] for at in range(0, len(output), DEPTH)]
    differing = {
        at - DEPTH for at, column in enumerate(zip(*dumps, strict=True)) if len(set(column)) > 1
    }
    pieces = {tuple(key[at : at + 4] for key in _KEYS) for at in range(29)}
    starts = (at for at in differing if tuple(dump[at:][:4] for dump in dumps) in pieces)
    copied = {start + n for start in starts for n in range(4)}
    return {"copy": copied, "derived": differing - copied}


def reported_residue(report):
    """Likewise, as tracer has them."""
    offsets = defaultdict(set)
    for each in report.residue:
        offsets[each.kind].update(range(each.offset, each.offset + each.size))
    return {kind: offsets[kind] for kind in ("copy", "derived")}
