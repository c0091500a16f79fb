"""Ways in which a key stays behind, and their wiped twins, beside a scan of the native stack."""

import pytest

import tracer
from tests.support.dead_stacks import HARNESS, native_residue, reported_residue
from tests.support.programs import BITS, compile_text

COMMON = """#include <stdint.h>
#include <string.h>
#define APART __attribute__((noipa))
static void prepare(void) {}
static volatile uint32_t sink;
APART void use(const void *bytes) {}
APART void burn(void) { volatile char room[2048]; for (int i = 0; i < 2048; i++) room[i] = 0; }
"""
MEMSET = """APART void subject(const unsigned char *key) {
    unsigned char copy[32];
    memcpy(copy, key, 32);
    use(copy);
    (WIPE ? explicit_bzero(copy, 32) : (void)memset(copy, 0, 32));
}"""
SPILL = """APART static void rounds(const uint32_t *k) {
    uint32_t a = k[0], b = k[1], c = k[2], d = k[3], e = k[4], f = k[5], g = k[6], h = k[7];
    use(0);
    sink = a, sink = b, sink = c, sink = d, sink = e, sink = f, sink = g, sink = h;
}
APART void subject(const unsigned char *key) {
    rounds((const uint32_t *)key);
    if (WIPE) burn();
    sink = 0;
}"""
SCHEDULE = """APART void subject(const unsigned char *key) {
    uint32_t schedule[44], last = 0;
    for (int i = 0; i < 44; i++) schedule[i] = last = (last + key[i % 32] + 9) * 0x9e3779b1;
    use(schedule);
    for (int i = 0; WIPE && i < 44; i++) ((volatile uint32_t *)schedule)[i] = 0;
}"""
# The i386 resolver saves only three general registers, and regparm puts the key in one of them.
RESOLVER = """int imported(uint32_t, uint32_t) __asm__("getpagesize") __attribute__((regparm(2)));
APART void subject(const unsigned char *key) {
    imported(0, *(const uint32_t *)key); /* here */
    sink = 0;
}"""
LEAKS = {"memset": MEMSET, "spill": SPILL, "schedule": SCHEDULE, "resolver": RESOLVER}
EXPECTED = {
    "memset": ("copy", "subject", "copy", None),
    "spill": ("copy", "rounds", None, None),
    "schedule": ("derived", "subject", "schedule", None),
    "resolver": ("copy", "subject", None, "_dl_runtime_resolve"),
}


def searched(directory, leak, bits, wiped):
    binding = "-Wl,-z,lazy" if leak == "resolver" and not wiped else "-Wl,-z,now"
    text = COMMON + LEAKS[leak] + HARNESS
    program = compile_text(directory, text, bits, "-O2", binding, f"-DWIPE={wiped:d}")
    report = tracer.residue(program, after="subject", secret="key:32")
    assert reported_residue(report) == native_residue(program)
    return report, text.splitlines()


@pytest.mark.parametrize("bits", BITS)
@pytest.mark.parametrize("leak", LEAKS)
def test_leak(leak, bits, tmp_path):
    report, lines = searched(tmp_path, leak, bits, wiped=False)
    kind, function, variable, library = EXPECTED[leak]
    assert report.verdict.status == 1 and report.divergence is None
    assert {(r.kind, r.function, r.library) for r in report.residue} == {(kind, function, library)}
    if variable:
        assert {each.variable for each in report.residue} == {variable}
        assert sum(each.size for each in report.residue) == {"copy": 32, "schedule": 176}[variable]
    if leak == "resolver":
        assert all("/* here */" in lines[each.line - 1] for each in report.residue)


@pytest.mark.parametrize("bits", BITS)
@pytest.mark.parametrize("leak", LEAKS)
def test_wiped_twin(leak, bits, tmp_path):
    report, _ = searched(tmp_path, leak, bits, wiped=True)
    assert report.passed and report.calls == 1 and not report.residue
