"""Finds the source files of a program that was built elsewhere."""

import re
from codecs import BOM_UTF8
from contextlib import suppress
from hashlib import md5
from itertools import dropwhile
from pathlib import Path

from tracer.binary.elf import Image
from tracer.build.flags import is_source
from tracer.notices import Notice, Topic

_HEADER_SUFFIXES = frozenset({".h", ".hh", ".hpp", ".hxx", ".inc", ".def", ".inl", ".tcc"})
_SYSTEM = ("/usr/include/", "/usr/lib/", "/usr/lib64/", "/usr/local/include/", "/usr/local/lib/")
_LARGEST_SOURCE = 64 << 20
_QUICK_TO_COMPARE = 64 << 10
"""Larger line tables take too long to decode for files that are older than the program."""
_COPYING_SECONDS = 1
"""A file that was copied along with the program may be newer by this much."""
_REBUILD = "build the program again"
_RENUMBERED = re.compile(rb"^[ \t]*(#[ \t]*(line\b|\d)|\.loc\b)", re.MULTILINE)
_NO_CODE = re.compile(rb"\s*(/\*((?!\*/).)*\*/\s*)?(//.*)?")
_TOKEN = re.compile(rb"(?<!\w)\w|[^\w\s]")
_SHIFTS = range(-100, 101)


def find_sources(image: Image, path: Path) -> tuple[dict[str, Path], list[Notice]]:
    """The user's files that the line tables name and that are still as compiled, by those names.

    They go into the trace, so a name that does not look like source code is never followed.
    """
    if not image.described.has_dwarf:
        return {}, []
    from tracer.binary.dwarf.lines import CompiledFiles

    compiled, built = CompiledFiles(image), path.stat().st_mtime
    if not compiled:
        return {}, []
    is_large = len(image.described.debug_section("line")) > _QUICK_TO_COMPARE
    found, notices = dict[str, Path](), list[Notice]()
    for name, file in compiled.items():
        # The program may have been moved, with its sources, since it was built.
        places = Path(file.directory, name), path.parent / name, path.parent / Path(name).name
        if is_system_file(str(places[0])):
            continue
        objections = []
        for place in filter(_is_users_source, dict.fromkeys(places)):
            age = built - place.stat().st_mtime
            if file.checksums:
                digest = md5(place.read_bytes(), usedforsecurity=False).digest()
                objection = "" if file.checksums == {digest} else "its checksum differs"
            elif age >= 0 and place == places[0] and is_large:
                objection = ""
            else:
                objection = _misfit(place.read_bytes(), compiled.positions(name), age < 0)
            if not objection:
                found[name] = place
                if age < -_COPYING_SECONDS and not file.checksums and compiled.positions(name):
                    cause = f"{name} is newer than {image.name}, and may not be the one compiled"
                    notices.append(Notice(Topic.REMARK, name, cause, _REBUILD))
                break
            objections.append(objection)
        if objections and name not in found:
            cause = (
                f"{name} is not the source that was compiled ({objections[0]}), so it is not used"
            )
            notices.append(Notice(Topic.SOURCE, name, cause, _REBUILD))
    return found, notices


def _misfit(text: bytes, positions: set[tuple[int, int]], is_newer: bool) -> str:
    """Why the line table cannot have come from this text, if it cannot."""
    if _RENUMBERED.search(text):
        return ""
    lines = [b"", *text.splitlines()]
    for line, _ in sorted(positions):
        if line >= len(lines) or _NO_CODE.fullmatch(lines[line]):
            return f"the program has code from line {line}, which has none"

    def fits(line: int, column: int) -> bool:
        return 0 < line < len(lines) and bool(_TOKEN.match(lines[line], column - 1))

    # Compilers differ on whether a byte-order mark takes columns.
    first = 2 if text.startswith(BOM_UTF8) else 1
    exact = sorted(place for place in positions if place[1] and place[0] >= first)
    rest = list(dropwhile(lambda place: fits(*place), exact))
    # A source that was compiled from its preprocessed text has other columns, too. It takes a
    # later date, or code that all fits some lines further on, to show an edit.
    moved = (all(fits(line + by, column) for line, column in rest) for by in _SHIFTS)
    if rest and (is_newer or any(moved)):
        return f"the code of line {rest[0][0]} has moved"
    return ""


def is_system_file(name: str) -> bool:
    """Whether a name in a line table is that of a header of the compiler or of a library."""
    return name.startswith(_SYSTEM)


def _is_users_source(path: Path) -> bool:
    with suppress(OSError, ValueError):
        if path.is_file():
            real = path.resolve()
            named_so = is_source(real) or real.suffix in _HEADER_SUFFIXES
            if named_so and not str(real).startswith(_SYSTEM):
                with real.open("rb") as file:
                    return file.seek(0, 2) <= _LARGEST_SOURCE
    return False
