"""What a run takes of the host's memory and address space, and when it gives them back."""

import ctypes
import gc
import re
import resource
import subprocess
from pathlib import Path

import pytest

import tracer
from tests.support.programs import BITS, SAMPLES, TRACER, compile_files, compile_text
from tracer.machine import arena

HUNGRY = """#include <stdio.h>
#include <stdlib.h>
int main(int count, char **arguments) {
    long size = atol(arguments[1]) << 20;
    char *memory = malloc(size);
    for (long at = 0; at < size && at < 64 << 20; at += 4096) memory[at] = 1;
    return fwrite(memory, 32 << 20, 1, fopen("private", "w")) != 1;
}"""


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) >> 10


def under_4_gb(*arguments, cwd):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (4_000_000_000,) * 2)

    return subprocess.run([TRACER, *arguments], cwd=cwd, capture_output=True, preexec_fn=limit)


def test_a_finished_run_holds_no_memory_even_without_a_collection(tmp_path):
    program = compile_text(tmp_path, HUNGRY)
    sizes = []
    gc.disable()
    try:
        for _ in range(5):
            assert tracer.run(program, args=["64"], detail="frames").status == 0
            sizes.append((megabytes("VmRSS"), megabytes("VmSize")))
    finally:
        gc.enable()
    # A single run takes 96 MB, and more addresses than that.
    assert sizes[-1][0] - sizes[1][0] < 30
    assert sizes[-1][1] - sizes[1][1] < 90


@pytest.mark.parametrize("bits", BITS)
def test_a_limit_on_addresses_changes_no_event(bits, tmp_path):
    program = compile_files(tmp_path / "threads", [SAMPLES / "threads.c"], bits, "-pthread")
    result = under_4_gb("run", program, "-o", "limited.parquet", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert tracer.load(tmp_path / "limited.parquet").table() == tracer.run(program).table()


@pytest.mark.parametrize(
    "command",
    [
        "run",
        "frames",
        "stack --at main",
        "check",
        "usage",
        "diff",
        "view -o page.html",
        "export --to perfetto -o trace.pftrace",
        "snapshot --update --file threads.stack",
    ],
)
def test_each_command_runs_under_a_limit_on_addresses(command, tmp_path):
    name, *options = command.split()
    result = under_4_gb(name, SAMPLES / "threads.c", "-pthread", *options, cwd=tmp_path)
    assert result.returncode == 0, result.stderr


def test_a_program_that_outgrows_the_limit_is_refused_and_not_changed(tmp_path):
    result = under_4_gb("usage", compile_text(tmp_path, HUNGRY), "--", "3900", cwd=tmp_path)
    assert result.returncode == 125
    assert b"ulimit -v" in result.stdout + result.stderr


def test_an_arena_leaves_the_memory_of_others_alone():
    ours = arena.Arena(1 << 32)
    theirs = arena._libc.mmap(ours.address + 4096, 4096, 3, 0x22, -1, 0)
    assert theirs == ours.address + 4096
    ctypes.memset(theirs, 7, 1)
    with pytest.raises(tracer.TracerError, match="something else in this process"):
        ours.part(0, 1)
    ours.zero(0, 1 << 32)
    ours.close()
    assert ctypes.string_at(theirs, 1) == b"\7"
    arena._libc.munmap(theirs, 4096)
