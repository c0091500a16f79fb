"""Turns one request, and the flags of each side, into the two runs that `diff` compares."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tracer.build.flags import is_link_input, is_source, split_flags
from tracer.errors import UsageError
from tracer.launch import Request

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
    if not second and len(first) == 2 and not any(map(_is_linkable, first)):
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


def name_of(request: Request) -> str:
    """A side's target, as the user typed it."""
    return str(request.targets[0])


def _is_linkable(path: Path) -> bool:
    return is_source(path) or is_link_input(path)


def _is_buildable(request: Request) -> bool:
    return len(request.targets) != 1 or is_source(request.targets[0]) or "-x" in request.flags


def _only_what_applies(request: Request, other: Request) -> Request:
    """Shared options that only the other side can use are meant for it alone."""
    if _is_buildable(other) and not _is_buildable(request):
        request = replace(request, flags=())
    if request.is_stored and not other.is_stored:
        return Request(request.targets, request.flags)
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
