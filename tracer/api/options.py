"""How to build and run a target, as keyword arguments."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, TypedDict

from tracer import launch
from tracer.build.flags import plain_words
from tracer.errors import UsageError, refuse_unknown
from tracer.host import Host, Input
from tracer.linux.entry.call import parse_entry
from tracer.linux.world import World
from tracer.record.events import Detail
from tracer.record.run import UNLIMITED, Settings

StrPath = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """The command line's options, under the same names."""

    flags: str | Sequence[str]
    """For the compiler, as it takes them: `"-m32 -O1"`."""
    cc: str
    args: Sequence[str]
    stdin: bytes | str
    env: Mapping[str, str]
    entry: str
    prototype: str
    detail: Literal["frames", "writes", "steps"]
    max_steps: int
    max_size: int
    stack_size: int
    seed: int
    tty: bool
    allow_read: Sequence[StrPath]
    allow_write: Sequence[StrPath]
    user: Sequence[str]
    not_user: Sequence[str]


def host_for(options: Options) -> Host:
    stdin = options.get("stdin", b"")
    return Host(Input(stdin.encode() if isinstance(stdin, str) else stdin))


def request_for(targets: Sequence[StrPath], options: Options) -> launch.Request:
    refuse_unknown(options, Options.__annotations__, "a run")
    flags, entry = options.get("flags", ()), options.get("entry")
    detail = Detail.__members__.get(options.get("detail", "writes").upper())
    if detail is None:
        raise UsageError(
            f"there is no detail {options['detail']!r}", "Use frames, writes or steps."
        )
    if entry is None and options.get("prototype"):
        raise UsageError("--prototype declares the function of --entry", "Give --entry too.")
    world = World(
        arguments=_several(options.get("args", ())),
        environment=dict(options.get("env", {})),
        entry=None if entry is None else parse_entry(entry, options.get("prototype", "")),
        stack_size=options.get("stack_size", World.stack_size),
        seed=options.get("seed", World.seed),
        tty=options.get("tty", World.tty),
        allow_read=tuple(map(Path, _several(options.get("allow_read", ())))),
        allow_write=tuple(map(Path, _several(options.get("allow_write", ())))),
    )
    settings = Settings(
        detail=detail,
        max_steps=min(max(options["max_steps"], 0), UNLIMITED) if "max_steps" in options else None,
        user=_several(options.get("user", ())),
        not_user=_several(options.get("not_user", ())),
    )
    response_files: list[Path] = []
    words = plain_words(shlex.split(flags) if isinstance(flags, str) else flags, response_files)
    return launch.Request(
        targets=tuple(map(Path, targets)),
        flags=words,
        other_inputs=tuple(response_files),
        compiler=options.get("cc", launch.Request.compiler),
        world=world,
        settings=settings,
        max_size=options.get("max_size", launch.Request.max_size),
    )


def _several(values: StrPath | Sequence[StrPath]) -> tuple[str, ...]:
    """A lone string is one value, not a sequence of letters."""
    return tuple(map(str, [values] if isinstance(values, str | os.PathLike) else values))
