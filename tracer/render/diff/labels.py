"""Names each side by what sets it apart."""

import re
from typing import NamedTuple

from tracer.analysis.diff.compare import same_sources
from tracer.trace.metadata import Header

_MOST_LISTED = 3


class Names(NamedTuple):
    """The two targets, as the user knows them."""

    left: str
    right: str
    always: bool = False
    """Whether to give them even where the sources are the same."""


def labels_of(left: Header, right: Header, names: Names) -> tuple[str, str]:
    """`-O0` and `-O1`, `gcc` and `clang`."""
    first, second = _words(left, right), _words(right, left)
    by_flags = left.flags and right.flags and (first or second) and same_sources(left, right)
    if names.always or not by_flags:
        named = names[:2] if names.left != names.right else ("left", "right")
        first, second = [named[0], *first], [named[1], *second]
    return " ".join(first) or f"without {second[0]}", " ".join(second) or f"without {first[0]}"


def listed(names: tuple[str, ...]) -> str:
    """`a, b, c and 4 more`."""
    if len(names) <= _MOST_LISTED + 1:
        return ", ".join(names)
    return f"{', '.join(names[:_MOST_LISTED])} and {len(names) - _MOST_LISTED:,} more"


def _words(own: Header, other: Header) -> list[str]:
    if not (own.flags and other.flags):
        return [own.arch.name] if own.arch != other.arch else []
    compiler = next(
        ([a] for a, b in zip(_compiler(own), _compiler(other), strict=True) if a != b), []
    )
    return compiler + [flag for flag in own.flags if flag not in other.flags]


def _compiler(header: Header) -> tuple[str, str]:
    """Its name, without and with its version."""
    name = "clang" if "clang" in header.compiler else "gcc"
    versions = re.findall(r"\d+\.\d+\.\d+", header.compiler)
    return name, " ".join([name, *versions[-1:]])
