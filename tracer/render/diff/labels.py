"""Names each side by what sets it apart."""

import re

from tracer.analysis.diff.compare import same_sources
from tracer.trace.metadata import Header


def labels_of(left: Header, right: Header, names: tuple[str, str]) -> tuple[str, str]:
    """`-O0` and `-O1`, `gcc` and `clang`. `names` are the targets', as the user knows them."""
    first, second = _words(left, right), _words(right, left)
    if not same_sources(left, right) or not (first or second) or not (left.flags and right.flags):
        named = names if names[0] != names[1] else ("left", "right")
        first, second = [named[0], *first], [named[1], *second]
    return " ".join(first) or f"without {second[0]}", " ".join(second) or f"without {first[0]}"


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
