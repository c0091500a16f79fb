"""A guest that asks for too much gets an errno or a stated limit."""

import os
import resource
import subprocess

import pytest

import tracer
from tests.support.programs import BITS, TRACER, write_source

HEAD = """
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>
static void *idle(void *unused) { for (;;) pause(); }
static void *join(void *other) { pthread_join(*(pthread_t *)other, NULL); }
static void ignore(int number) {}
static pthread_t threads[2];
"""
ANONYMOUS = "MAP_PRIVATE | MAP_ANONYMOUS, -1, 0"


@pytest.fixture
def run(tmp_path):
    def run(body, bits="-m64", **options):
        text = f"{HEAD} int main(void) {{ {body}; puts(strerrorname_np(errno)); }}"
        return tracer.run(write_source(tmp_path, text), flags=bits, detail="frames", **options)

    return run


@pytest.mark.parametrize("bits", BITS)
@pytest.mark.parametrize(
    ("body", "error"),
    [
        ("while (malloc(1 << 20)) {}", "ENOMEM"),
        (f"while (mmap(0, 1 << 24, PROT_NONE, {ANONYMOUS}) != MAP_FAILED) {{}}", "ENOMEM"),
        ("while (sbrk(1 << 24) != (void *)-1) {}", "ENOMEM"),
        ("while (!(errno = pthread_create(threads, 0, idle, 0))) {}", "EAGAIN"),
    ],
)
def test_memory_and_threads_run_out(run, body, error, bits):
    assert run(body, bits).stdout.decode() == f"{error}\n"


@pytest.mark.parametrize(
    ("body", "error"),
    [
        ('while (open("/dev/null", 0) >= 0) {}', "EMFILE"),
        ('pwrite(fileno(tmpfile()), "x", 1, 1L << 50)', "ENOSPC"),
        ("signal(SIGRTMIN, ignore); sighold(SIGRTMIN); while (!raise(SIGRTMIN)) {}", "EAGAIN"),
    ],
)
def test_files_and_signals_run_out(run, body, error):
    assert run(body).stdout.decode() == f"{error}\n"


@pytest.mark.parametrize(
    ("body", "error", "name"),
    [
        ("socket(AF_INET, SOCK_STREAM, 0)", "EAFNOSUPPORT", "socket"),
        ("syscall(9999); syscall(9999)", "ENOSYS", "9999"),
    ],
)
def test_what_is_not_served_fails_and_is_named_once(run, body, error, name):
    trace = run(body)
    assert trace.stdout.decode() == f"{error}\n"
    (note,) = trace.recording.notes
    assert name in note


def test_a_deadlock_ends_the_run_though_a_timer_ticks(run):
    trace = run(
        "signal(SIGALRM, SIG_IGN); ualarm(1000, 1000); threads[0] = pthread_self();"
        "pthread_create(threads + 1, 0, join, threads); join(threads + 1)"
    )
    assert (trace.status, trace.outcome.reason) == (124, "limit")
    assert "deadlock: thread 0 waits" in trace.outcome.message


def test_sleeping_and_watching_the_clock_take_no_real_time(run):
    trace = run(
        "time_t start = time(0); sleep(1000000); while (clock() < CLOCKS_PER_SEC / 10) {}"
        'printf("%ld %ld ", start, time(0) - start)'
    )
    assert trace.stdout.startswith(b"1704067200 1000000 ")


@pytest.mark.parametrize(
    ("body", "limit"),
    [
        ("for (;;) fork()", "256 processes"),
        ("memset(malloc(1 << 26), 1, 1 << 26); for (;;) fork()", "512 MiB"),
    ],
)
def test_a_fork_bomb_ends_within_a_gigabyte(body, limit, tmp_path):
    source = write_source(tmp_path, f"{HEAD} int main(void) {{ {body}; }}")
    command = [TRACER, "run", source, "--detail", "frames", "-o", tmp_path / "bomb.parquet"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        errors = process.stderr.read().decode()
        _, ending, usage = os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(ending) == 124
    assert "EAGAIN" in errors and limit in errors
    # A child starts with its parent's peak.
    assert usage.ru_maxrss <= max(1 << 20, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
