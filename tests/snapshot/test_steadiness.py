"""What must not move a snapshot."""

import re
from pathlib import Path

import pytest

import tracer
from tests.support.corpus import Case
from tests.support.programs import BITS, compile_text, run_cli, write_source
from tests.support.snapshots import assert_same, disturbed_text, snapshot_text
from tracer.analysis.snapshot.names import steady_name

EVERYTHING = Path(__file__).with_name("programs") / "everything.c"
BUILDS = [
    *([bits, level] for bits in BITS for level in ("-O0", "-O2")),
    ["-m32", "-O1", "-static", "-fstack-protector-all"],
    ["-m64", "-Os", "-no-pie", "-fno-pie", "-g0"],
]


@pytest.mark.parametrize("flags", BUILDS, ids="".join)
def test_names_comments_variables_and_unused_code_do_not_move_it(tmp_path, flags):
    text = snapshot_text(EVERYTHING, flags=flags)
    if "-g0" in flags:
        # Without debug information, nothing tells `__LINE__` from any other number.
        moved = write_source(tmp_path, EVERYTHING.read_text(), "sub/everything.c")
        assert_same(text, snapshot_text(moved, flags=flags, env={"A": "b" * 999}))
    else:
        assert_same(text, disturbed_text(EVERYTHING, flags, tmp_path))
        assert not re.search(r"\d{8}|0x|everything|/", text.partition("\ncalls\n")[2])


@pytest.mark.parametrize(("seed", "bits"), [("74", "-m32"), ("115", "-m64")])
def test_spilled_addresses_do_not_move_it(tmp_path, seed, bits):
    """One spills distances from the GOT, and the other pointers where an int later lives."""
    case = Case("csmith", seed, bits, "-O1")
    text = snapshot_text(case.source, flags=case.flags)
    assert_same(text, disturbed_text(case.source, case.flags, tmp_path))


@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2"])
@pytest.mark.parametrize("bits", BITS)
def test_no_stale_byte_reaches_it(tmp_path, bits, level):
    """A library that leaves other bytes behind stands for another libc."""
    text = """void dirty(int seed) { volatile char junk[9000]; for (int i = 0; i < 9000; i++)
        junk[i] = seed = seed * 77 + 13; }
    #include <stdlib.h>
    void copies(void);
    int __wrap_main(int argc, char **argv) { dirty(atoi(argv[1])); copies(); return 0; }"""
    driver = write_source(tmp_path, text)
    options = {"flags": [bits, level, "-Wl,--wrap=main"], "not_user": ["dirty", "__wrap_main"]}
    one, other = (snapshot_text(EVERYTHING, driver, args=[seed], **options) for seed in "12")
    assert "function  copies" in one
    assert_same(one, other)


def test_the_host_and_a_stored_trace_do_not_move_it(tmp_path):
    first, second = tmp_path / "first.stack", tmp_path / "second.stack"
    run_cli("snapshot", EVERYTHING, "--file", first, "--update")
    tracer.run(EVERYTHING, output=tmp_path / "run.parquet")
    host = {"USER": "other", "HOME": str(tmp_path), "LC_ALL": "C", "PYTHONHASHSEED": "5"}
    run_cli("snapshot", "run.parquet", "--file", second, "--update", cwd=tmp_path, env=host)
    assert first.read_bytes() == second.read_bytes()


def test_a_stripped_program_s_functions_are_not_named_by_address(tmp_path):
    text = "int f(int x) { return x + 1; } int main(void) { int (*p)(int) = f; return p(2); }"
    one = compile_text(tmp_path, text, "-m32", "-s", name="one.c")
    other = compile_text(tmp_path, "int g(void) { return 7; }" + text, "-m32", "-s", name="two.c")
    assert "function  unnamed" in snapshot_text(one)
    assert_same(snapshot_text(one), snapshot_text(other))


def test_glibc_s_private_names_for_a_function_are_one_name():
    private = "__isoc99_sscanf", "__isoc23_strtol", "_IO_putc", "__xstat", "__fxstat"
    assert list(map(steady_name, private)) == ["sscanf", "strtol", "putc", "stat", "fstat"]


def test_the_schedule_of_independent_threads_does_not_move_it(tmp_path):
    text = """#include <pthread.h>
    int step(long n) { return n * 3; }
    void *work(void *n) { for (long i = 0; i < 30000 + (long)n; i++) step(i ^ (long)n); return n; }
    int main(void) {
        pthread_t t[3];
        for (long i = 0; i < 3; i++) pthread_create(&t[i], 0, work, (void *)i);
        for (int i = 0; i < 3; i++) pthread_join(t[i], 0);
    }"""
    program = compile_text(tmp_path, text, "-m32", "-pthread")
    traces = [tracer.run(program, seed=seed) for seed in (0, 5)]
    schedules = [trace.table("switch")["step"].to_pylist() for trace in traces]
    assert schedules[0] != schedules[1]
    assert_same(*(str(tracer.snapshot(trace)) for trace in traces))


def test_numbers_that_equal_addresses_by_chance_stay_numbers(tmp_path):
    text = """int main(void) { unsigned long x = 1;
        for (int i = 0; i < 100000; i++) x = x * 1664525 + 1013904223; }"""
    source = write_source(tmp_path, text)
    assert_same(snapshot_text(source, flags="-m32"), disturbed_text(source, ["-m32"], tmp_path))
