"""Finds the source files of a program that was built elsewhere."""

from contextlib import suppress
from pathlib import Path

from tracer.binary.elf import Image
from tracer.build.flags import is_source

_HEADER_SUFFIXES = frozenset({".h", ".hh", ".hpp", ".hxx", ".inc", ".def", ".inl", ".tcc"})
_SYSTEM = ("/usr/include/", "/usr/lib/", "/usr/lib64/", "/usr/local/include/", "/usr/local/lib/")
_LARGEST_SOURCE = 64 << 20


def find_sources(image: Image, path: Path) -> dict[str, Path]:
    """The user's files that the line tables name and that still exist, by those names.

    They go into the trace, so a name that does not look like source code is never followed.
    """
    if image.section(".debug_line") is None:
        return {}
    from tracer.binary.dwarf.lines import file_names

    found: dict[str, Path] = {}
    for directory, name in file_names(image):
        # The program may have been moved, with its sources, since it was built.
        places = Path(directory, name), path.parent / name, path.parent / Path(name).name
        wanted = name not in found and not str(places[0]).startswith(_SYSTEM)
        if wanted and (source := next(filter(_is_users_source, places), None)):
            found[name] = source
    return found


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
