"""A run that is cut short says where it was."""

import re

import pytest

from tests.listing.listings import assert_in_order
from tests.support.programs import BITS, SAMPLES, compile_text, run_cli

FAULTS = """\
#include <stdlib.h>
#include <string.h>
__attribute__((always_inline)) static inline int peek(volatile int *p) { return *p; }
int fail(int how, void *wild) {
    if (how == 1) return peek(wild);
    if (how == 2) return strlen(wild);
    if (how == 3) return ((int (*)(void))wild)();
    if (how == 4) __asm__("int3");
    if (how == 5) __asm__("vaddps %ymm0, %ymm1, %ymm2");
    while (how == 6) {}
    return 0;
}
int main(int argc, char **argv) { return fail(atoi(argv[1]), (void *)0x1230); }
"""
DEADLOCK = """\
#include <pthread.h>
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
void *worker(void *unused) { pthread_mutex_lock(&lock); return unused; }
int main(void) {
    pthread_t thread;
    pthread_mutex_lock(&lock);
    pthread_create(&thread, 0, worker, 0);
    pthread_join(thread, 0);
}
"""


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    return compile_text(tmp_path_factory.mktemp("faults"), FAULTS)


def report(*arguments):
    result = run_cli("run", *arguments)
    without_directories = re.sub(r"/\S+/", "", result.stderr.decode())
    return result.returncode, [" ".join(line.split()) for line in without_directories.splitlines()]


@pytest.mark.parametrize(
    ("how", "status", "wanted"),
    [
        (1, 139, ["read address 0x1230", "peek (inlined) program.c:3", "fail program.c:5"]),
        (2, 139, ["SIGSEGV", "strlen libc.so.6", "fail program.c:6 if (how == 2)"]),
        (3, 139, ["execute address 0x1230", "program.c:7: callq", "fail program.c:7"]),
        (4, 133, ["SIGTRAP", "program.c:8: int3", "fail program.c:8"]),
        (5, 125, ["vaddps", "program.c:9: vaddps", "fail program.c:9"]),
        (6, 124, ["after 300,000 steps", "At fail+", "fail program.c:10 while"]),
    ],
)
def test_where_it_stopped(faults, tmp_path, how, status, wanted):
    path = tmp_path / "trace.parquet"
    found, lines = report(faults, "--max-steps", 300_000, "-o", path, "--", how)
    assert found == status
    assert_in_order(lines, *wanted, "main program.c:13")


def test_the_listing_reports_it_too(faults):
    status, lines = report(faults, "--", 1)
    assert status == 139
    assert_in_order(lines, "address 0x1230", "program.c:5", "program.c:13")


@pytest.mark.parametrize("bits", BITS)
def test_a_deadlock_shows_each_thread(tmp_path, bits):
    status, lines = report(compile_text(tmp_path, DEADLOCK, bits, "-pthread"))
    assert status == 124
    assert_in_order(
        lines,
        *("deadlock", "Thread 0", "libc.so.6", "program.c:8 pthread_join"),
        *("Thread 1", "pthread_mutex_lock libc.so.6", "program.c:3"),
    )


def test_a_smashed_return_address_still_gives_the_true_stack_and_its_cause():
    status, lines = report(SAMPLES / "buffer_overrun.c", "-fno-stack-protector")
    assert status == 139
    wanted = "0x4141414141414141", "At greet+", "greet ", "main ", "return-address-overwritten"
    assert_in_order(lines, *wanted)


def test_recursion_folds():
    _, lines = report(SAMPLES / "runaway_recursion.c", "--stack-size", "256K")
    assert len(lines) < 12
    assert_in_order(lines, "count_down", "that call repeats 1,4", "main")
