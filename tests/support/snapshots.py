"""Takes snapshots of a program under changes that must not move them."""

import difflib
from pathlib import Path

import tracer

NEVER_CALLED = """
#include <stdio.h>
int never_called_(int n) {
    static char pad[5000] = "x";
    static int count;
    char line[99];
    snprintf(line, sizeof line, "never said %d", n + pad[n] + count++);
    return fputs(line, stderr);
}
"""


def snapshot_text(*targets, **options):
    return str(tracer.snapshot(tracer.run(*targets, **options)))


def assert_same(one, other):
    assert one == other, "\n".join(
        list(difflib.unified_diff(one.splitlines(), other.splitlines(), lineterm="", n=1))[:20]
    )


def disturbed_text(source, flags, directory, **options):
    """After all at once: a longer name, comments, CRLF, a new function and other variables."""
    moved = Path(directory, "a program with a much longer name" + source.suffix)
    moved.write_bytes((b"/* a comment */\n\n\n" + source.read_bytes()).replace(b"\n", b"\r\n"))
    unused = moved.with_name("unused.c")
    unused.write_text(NEVER_CALLED)
    flags = [*flags, f"-I{source.parent}"]
    return snapshot_text(unused, moved, flags=flags, env={"PADDING": "x" * 1001}, **options)
