"""Finds the shared libraries that belong to a program, as against those of the system."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tracer.binary.elf import Image, load_image
from tracer.build.flags import is_shared_library
from tracer.errors import TracerError

_DT_NEEDED, _DT_RPATH, _DT_RUNPATH = 1, 15, 29
_ORIGIN = re.compile(r"\$ORIGIN\b|\$\{ORIGIN\}")


def own_libraries(image: Image, path: Path) -> tuple[Path, ...]:
    """Those on its run path, which it may also `dlopen`, and those that it names by a path."""
    found: dict[str, Path] = {}
    pending, opened = [(image, path)], set[str]()
    for image, path in pending:
        needed = [Path(name) for name in image.dynamic_strings(_DT_NEEDED)]
        by_path = (library for library in needed if library.parent != Path())
        for library in filter(is_shared_library, (*by_path, *_on_run_path(image, path))):
            found.setdefault(library.name, library)
        for name in sorted({library.name for library in needed} & found.keys() - opened):
            opened.add(name)
            with suppress(TracerError):
                pending.append((load_image(found[name]), found[name]))
    return tuple(found.values())


def _on_run_path(image: Image, path: Path) -> Iterator[Path]:
    entries = image.dynamic_strings(_DT_RUNPATH) or image.dynamic_strings(_DT_RPATH)
    for directory in filter(None, ":".join(entries).split(":")):
        with suppress(OSError):
            expanded = Path(_ORIGIN.sub(lambda _: str(path.resolve().parent), directory))
            yield from sorted(filter(Path.is_file, expanded.iterdir()))
