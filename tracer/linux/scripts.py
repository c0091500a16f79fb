"""Scripts and shells. A `#!` line is read as in fs/binfmt_script.c."""

import os
import re
from dataclasses import replace
from pathlib import Path

from tracer.errors import UsageError
from tracer.linux.fs.policy import is_system_program
from tracer.linux.world import World

HEAD = 256
"""The bytes that Linux looks at."""
MOST_NESTED = 5

_SHELLS = frozenset({"sh", "dash", "bash"})
_LINE = re.compile(rb"#![ \t]*([^ \t\n\0]+)(?:[ \t]+([^\n\0]*))?")


def interpreter_of(head: bytes) -> tuple[str, ...]:
    """The interpreter's path and its one argument, if it has one; nothing if this is no script."""
    match = _LINE.match(head[: HEAD - 1])
    if not match or match.end(1) == HEAD - 1:
        return ()
    words = match[1], (match[2] or b"").rstrip(b" \t")
    return tuple(map(os.fsdecode, filter(None, words)))


def resolved(target: Path, world: World) -> tuple[Path, World]:
    """The ELF file that runs a target: itself, or for a script its interpreter."""
    try:
        with open(target, "rb") as file:
            words = interpreter_of(file.read(HEAD))
    except OSError:
        return target, world
    if not words:
        is_shell = target.name in _SHELLS and is_system_program(os.path.realpath(target))
        return target, replace(world, only_launches=is_shell)
    if not os.path.isfile(words[0]):
        fix = "Give it Unix line endings." if words[0].endswith("\r") else "Check its `#!` line."
        raise UsageError(f"{target} needs the interpreter {words[0]!r}, which does not exist", fix)
    path = target.absolute()
    name = f"./{path.relative_to(Path.cwd())}" if path.is_relative_to(Path.cwd()) else str(path)
    return Path(words[0]), replace(
        world,
        script=(*words, name),
        only_launches=is_system_program(os.path.realpath(words[0])),
        allow_read=(*world.allow_read, target),
    )
