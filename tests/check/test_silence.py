"""Correct programs raise no alarm. tests/sweeps/check_alarms.py runs many more."""

from pathlib import Path

import pytest

import tracer
from tests.support.alarms import check_silence
from tests.support.bugs import flags_of
from tests.support.corpus import csmith_cases, seeded_slice, torture_cases
from tests.support.debian_programs import JOBS
from tests.support.programs import ROOT, write_source
from tests.support.samples import ALL_SAMPLES
from tests.support.totals import unchanged

CORRECT = sorted(Path(__file__).with_name("correct").iterdir())


def findings_in(path, *flags):
    trace = unchanged(tracer.run(path, flags=flags, detail="steps"))
    assert trace.outcome.reason == "exited"
    return tracer.check(trace)


@pytest.mark.parametrize("build", ["-m32 -O0", "-m64 -O0", "-m32 -O2", "-m64 -O2"])
@pytest.mark.parametrize("path", [p for p in CORRECT if p.suffix != ".cc"], ids=lambda p: p.name)
def test_program_at_the_edge_of_the_rules(path, build):
    assert findings_in(path, "-w", "-D_GNU_SOURCE", *build.split(), *flags_of(path)) == []


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_an_object_is_in_scope_for_its_destructor(cc):
    assert tracer.check(ROOT / "tests/check/correct/cleanups.cc", cc=cc) == []


@pytest.mark.parametrize("bits", ["-m32", "-m64"])
def test_the_unwinder_may_change_return_addresses(bits):
    assert findings_in(ROOT / "tests/flow/programs/exceptions.cc", bits) == []


@pytest.mark.parametrize("sample", [s for s in ALL_SAMPLES if not s.buggy], ids=str)
def test_sample(sample):
    assert findings_in(sample.path, sample.bits[0], *sample.flags) == []


def test_a_slice_of_the_corpus():
    for program in [*seeded_slice(torture_cases(), 12), *seeded_slice(csmith_cases(), 1)]:
        check_silence(program)


def test_a_real_program():
    assert tracer.check(JOBS[0].traced(1, detail="steps")) == []


PUSHING = """
#include <string.h>
#define APART __attribute__((noinline)) int
APART many(char *p, int a, int b, int c, int d, int e, int f, int g) {
    return *(volatile char *)p + strlen(p) + a + b + c + d + e + f + g;
}
#define USE(t) memset(t, 'a', sizeof t - 1); t[sizeof t - 1] = 0; \\
    return many(t, n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6);
APART late(int n) { if (n == 99) return 0; char t[24]; USE(t) }
APART aligned(int n) { _Alignas(64) char t[24]; USE(t) }
APART large(int n) { char t[9000]; USE(t) }
APART overrun(int n) { char t[200]; memset(t, 'a', 200 + n); return many(t, n, n, n, n, n, n, n); }
int main(int n, char **v) { return !(n > 1 ? overrun(n) : late(n) + aligned(n) + large(n)); }
"""


@pytest.mark.parametrize("probes", ["", "-fstack-clash-protection"])
@pytest.mark.parametrize("bits", ["-m32", "-m64"])
def test_clang_describes_locals_from_a_stack_pointer_that_pushes_move(tmp_path, bits, probes):
    source, options = write_source(tmp_path, PUSHING), {"flags": f"{bits} -O1 {probes}"}
    assert tracer.check(source, cc="clang", **options) == []
    found = tracer.check(source, cc="clang", args=["overrun"], **options)[0]
    assert "memset writes past the end of `char t[200]`" in found.message
