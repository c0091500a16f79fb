"""Builds one side of a comparison from a git revision of the user's sources and headers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from tracer.analysis.diff.side import Side
from tracer.build.flags import (
    INCLUDE_DIRECTORIES,
    INCLUDE_FILES,
    NEXT_TARGET,
    flags_in,
    is_link_input,
)
from tracer.build.revision import Checkout, Revision, checked_out
from tracer.build.toolchain import CompileError
from tracer.errors import TracerError
from tracer.launch import Request

_PATH_OPTIONS = (*INCLUDE_DIRECTORIES, *INCLUDE_FILES, "-T")


def side_at(revision: Revision, request: Request, make: Callable[[Request], Side]) -> Side:
    """Only what is built changes: the program runs here, on the work tree's input files."""
    with checked_out(revision) as checkout:
        # A source that was added since is left out, as `src/*.c` would have left it out then.
        is_new = [checkout.lacks(target) for target in request.targets]
        targets = tuple(t for t, new in zip(request.targets, is_new, strict=True) if not new)
        if all(map(is_link_input, targets)):
            raise TracerError(
                f"{revision.name} has no {request.targets[0]}",
                "If the file was renamed since, check the revision out and name it with --against.",
            )
        flags = tuple(_moved(request.flags, checkout, iter(is_new)))
        try:
            side = make(replace(request, targets=tuple(map(checkout.path, targets)), flags=flags))
        except CompileError as error:
            text = error.diagnostics.replace(f"{checkout.root}/", f"{revision.name}:")
            fix = f"These errors are in the files of {revision.name}, built with today's command."
            raise CompileError(text, fix) from None
        for name in side.program.header.sources:
            if Path(path := side.program.path(name)).resolve() in checkout.tracked:
                raise TracerError(
                    f"the build of {revision.name} read {path} from the work tree",
                    "Let the compiler find it through -I, or give it a path within the repository.",
                )
    return side


def _moved(words: tuple[str, ...], checkout: Checkout, is_new: Iterator[bool]) -> Iterator[str]:
    for flag in flags_in(words):
        if flag.option == NEXT_TARGET:
            yield from [NEXT_TARGET] * (not next(is_new, False))
        elif flag.is_file:
            yield str(checkout.path(Path(flag.option)))
        elif flag.option in _PATH_OPTIONS and flag.value and Path(flag.value).exists():
            yield from flag._replace(value=str(checkout.path(Path(flag.value)))).words
        else:
            yield from flag.words
