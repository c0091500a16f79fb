"""Finds what a command line runs, as execvp(3) and Linux do."""

import os
import shutil
from collections.abc import Sequence
from typing import NamedTuple

from tracer.binary.elf import MAGIC
from tracer.errors import TracerError
from tracer.linux import scripts

_SHELL = "/bin/sh"


class Command(NamedTuple):
    path: str
    """The test's own file."""
    program: str
    """The ELF file that runs it: the same, or an interpreter."""
    arguments: tuple[str, ...]
    """With argv[0]."""


def find_command(words: Sequence[str], search_path: str | None) -> Command:
    directories = os.defpath if search_path is None else search_path or "."
    path = words[0] if "/" in words[0] else shutil.which(words[0], path=directories)
    if path is None:
        fix = f"Name it ./{words[0]}." if os.path.isfile(words[0]) else "Check the name."
        raise TracerError(f"{words[0]} is not on the PATH", fix)
    program, arguments = path, tuple(words)
    for _ in range(scripts.MOST_NESTED + 1):
        head = _head(program, path)
        interpreter = scripts.interpreter_of(head)
        if not interpreter and not head.startswith(MAGIC) and b"\0" not in head:
            interpreter = (_SHELL,)
        if not interpreter:
            return Command(path, program, arguments)
        program, arguments = interpreter[0], (*interpreter, program, *arguments[1:])
    raise TracerError(f"{path} has too many scripts as interpreters", "Check its `#!` line.")


def _head(program: str, test: str) -> bytes:
    named = test if program == test else f"{program!r}, the interpreter of {test},"
    if not os.path.isfile(program):
        fix = "Give it Unix line endings." if program.endswith("\r") else "Check the path."
        raise TracerError(f"{named} is not a file that exists", fix)
    if not os.access(program, os.R_OK | os.X_OK):
        raise TracerError(
            f"{named} may not be both read and run", "Build it first, or give it `chmod +rx`."
        )
    with open(program, "rb") as file:
        return file.read(scripts.HEAD)
