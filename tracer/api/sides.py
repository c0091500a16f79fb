"""Turns one request, and the flags of each side, into the two runs that `diff` compares."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tracer.build.flags import is_link_input, is_shared_library, is_source, split_flags
from tracer.errors import TracerError, UsageError
from tracer.launch import Request

if TYPE_CHECKING:
    from tracer.build.revision import Revision

KEEP_CALLS = {
    "gcc": (
        *("-fno-inline", "-fno-partial-inlining", "-fno-optimize-sibling-calls", "-fno-ipa-icf"),
        *("-fno-ipa-cp", "-fno-ipa-sra", "-fno-ipa-vrp", "-fno-ipa-pure-const", "-fno-ipa-modref"),
    ),
    "clang": ("-fno-inline", "-fno-optimize-sibling-calls"),
}

Flags = str | Sequence[str]


@dataclass(frozen=True)
class Choices:
    """What sets the two runs apart. Flags may start with a compiler: `clang -O1`."""

    left: Flags | None = None
    right: Flags | None = None
    against: tuple[Path, ...] = ()
    keep_calls: bool = False


def requests_for(shared: Request, choices: Choices) -> tuple[Request, Request]:
    first, second = shared.targets, choices.against
    if not second and len(first) == 2 and all(map(_stands_alone, first)):
        first, second = first[:1], first[1:]
    left, right = choices.left, choices.right
    if not second:
        if not _is_buildable(shared) and first[0].is_file():
            raise UsageError(
                f"{first[0]} is already built, so there is nothing to compare it with",
                "Give its sources, or name a second target with --against.",
            )
        # A level among the shared flags is the one to compare with -O0.
        has_level = any(flag.startswith("-O") for flag in shared.flags)
        left = "-O0" if left is None else left
        right = ("" if has_level else "-O1") if right is None else right
    sides = replace(shared, targets=first), replace(shared, targets=second or first)
    if choices.keep_calls and not any(map(_is_buildable, sides)):
        raise UsageError("--keep-calls needs sources to build", "Give them, or leave it out.")
    return (
        _finished(_only_what_applies(sides[0], sides[1]), left or (), choices.keep_calls),
        _finished(_only_what_applies(sides[1], sides[0]), right or (), choices.keep_calls),
    )


def data_directories(shared: Request, choices: Choices) -> tuple[Path, ...]:
    """The two that are to be compared; nothing if the targets are of another kind."""
    if not (shared.targets and shared.targets[0].is_dir()):
        return ()
    paths = *shared.targets, *choices.against
    if len(paths) != 2 or not paths[1].is_dir():
        raise UsageError(
            f"{paths[0]} is a directory, and can be compared only with one other",
            "Give two data directories of `tracer exec`, or name the sources one by one.",
        )
    bare = Request(shared.targets, other_inputs=shared.other_inputs, outputs=shared.outputs)
    if shared != bare or choices != Choices(against=choices.against):
        raise UsageError(
            "data directories cannot be built or run another way",
            "Drop the compiler flags and run options.",
        )
    return paths


def revision_of(shared: Request, choices: Choices) -> "Revision | None":
    """The git revision that `against` names, unless a file has that name."""
    if len(choices.against) != 1 or choices.against[0].is_file():
        return None
    from tracer.build.revision import Revision

    name = str(choices.against[0])
    # A test's driver may lie outside the repository of the library.
    places = [*shared.targets, Path("here")]
    revision = next(filter(None, (Revision.find(name, place) for place in places)), None)
    if revision is None and not is_source(choices.against[0]):
        raise TracerError(
            f"{name} is neither a file nor a git revision of the sources",
            "Check the name. A shallow clone, as CI makes, has to fetch the revision first.",
        )
    if revision and not _is_buildable(shared):
        raise UsageError(
            f"{shared.targets[0]} is already built, so it cannot be built from {name}",
            "Give its sources, or compare two builds: `tracer diff OLD --against NEW`.",
        )
    return revision


def _stands_alone(path: Path) -> bool:
    return is_shared_library(path) or not (is_source(path) or is_link_input(path))


def _is_buildable(request: Request) -> bool:
    return len(request.targets) != 1 or is_source(request.targets[0]) or "-x" in request.flags


def _only_what_applies(request: Request, other: Request) -> Request:
    """Shared options that only the other side can use are meant for it alone."""
    if _is_buildable(other) and not _is_buildable(request):
        request = replace(request, flags=())
    if request.is_stored and not other.is_stored:
        return Request(request.targets, request.flags, runs=request.runs)
    return request


def _finished(request: Request, flags: Flags, keep_calls: bool) -> Request:
    compiler, own = _compiler_and_flags(flags)
    compiler = compiler or request.compiler
    overridden = {_family(flag) for flag in own} - {None}
    kept = tuple(flag for flag in request.flags if _family(flag) not in overridden)
    if keep_calls and _is_buildable(request):
        own += KEEP_CALLS["clang" if "clang" in Path(compiler).name else "gcc"]
    return replace(request, flags=kept + own, compiler=compiler)


def _family(flag: str) -> str | None:
    """Of the flags of one family, only the last counts."""
    return "-O" if flag.startswith("-O") else "-m" if flag in ("-m32", "-m64") else None


def _compiler_and_flags(given: Flags) -> tuple[str, tuple[str, ...]]:
    try:
        words = shlex.split(given) if isinstance(given, str) else list(given)
    except ValueError as error:
        raise UsageError(f"cannot read the flags {given!r}: {error}", "Check the quotes.") from None
    flags, rest = split_flags(words)
    named = [word.removeprefix("--cc=") for word in rest if word != "--cc"]
    is_compiler = rest[:1] == words[:1] or any(word.startswith("--cc") for word in rest)
    if len(named) > 1 or (named and (not is_compiler or named[0].startswith("-"))):
        raise UsageError(
            f"{named[-1]!r} is not a flag for the compiler",
            "A side takes compiler flags, after any compiler: --right='clang -O1'.",
        )
    return "".join(named), flags
