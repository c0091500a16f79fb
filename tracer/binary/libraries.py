"""Where the loader would look for a program's own libraries, if it ran on the host."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tracer.binary.elf import Image
from tracer.build.flags import is_shared_library

LIBRARY_DIRECTORIES = tuple(
    f"{prefix}/{name}"
    for prefix in ("", "/usr", "/usr/local")
    for name in ("lib", "lib32", "lib64")
)
_DT_NEEDED, _DT_RPATH, _DT_RUNPATH = 1, 15, 29
_ORIGIN = re.compile(r"\$ORIGIN\b|\$\{ORIGIN\}")
_LOADERS_PART = re.compile(r"/[^/]*\$\{?(LIB|PLATFORM)\b.*")
_RUNTIME = frozenset(
    f"lib{name}" for name in ("c", "m", "dl", "rt", "pthread", "gcc_s", "stdc++", "atomic", "gomp")
)


class LibrarySearch(NamedTuple):
    """The real loader does the search. This is what it needs to see."""

    aliases: Mapping[str, str] = {}
    """The host's directories, by the names that keep their paths out of the run."""
    places: tuple[str, ...] = ()
    """The host's files and directories that libraries may be loaded from."""


def plan_search(
    image: Image, path: Path, given: Mapping[str, str], linked: Sequence[Path]
) -> tuple[LibrarySearch, dict[str, str]]:
    """The search, and the environment: `given`, with the loader's variables from the host's.

    `linked` are the libraries that tracer linked the program with, which come last on the path.
    """
    origin, environment = str(path.resolve().parent), dict(given)
    aliases, places = {"/program": origin}, run_path(image, origin)

    def alias(directory: str) -> str:
        name = f"/libraries/{len(aliases)}"
        aliases[name] = _known_part(directory)
        return name + os.path.abspath(directory).removeprefix(aliases[name])

    def listed(variable: str, separators: str) -> list[str]:
        value = given.get(variable, "" if image.static else os.environ.get(variable, ""))
        entries = re.split(f"[{separators}]", value) if value else []
        return [_expanded(entry, origin) or "." for entry in entries]

    preloaded = [entry for entry in listed("LD_PRELOAD", ": ") if entry != "."]
    searched = listed("LD_LIBRARY_PATH", ":;")
    places += map(_known_part, (*preloaded, *searched))
    if preloaded and "LD_PRELOAD" not in given:
        parts = map(os.path.split, preloaded)
        named = (f"{alias(directory)}/{name}" if directory else name for directory, name in parts)
        environment["LD_PRELOAD"] = ":".join(named)
    if "LD_LIBRARY_PATH" in given:
        entries = [given["LD_LIBRARY_PATH"]] if searched else []
    else:
        is_plain = not preloaded and _needs_only_the_runtime(image)
        entries = [alias(each) for each in searched if _may_serve(each, is_plain)]
    for directory in dict.fromkeys(os.path.abspath(library.parent) for library in linked):
        entries.append(alias(directory))
        places.append(directory)
    if entries:
        environment["LD_LIBRARY_PATH"] = ":".join(entries)
    return LibrarySearch(aliases, tuple(places)), environment


def run_path(image: Image, origin: str) -> list[str]:
    """The directories that an image in `origin` searches, and the files that it names by paths."""
    listed = image.dynamic_strings(_DT_RUNPATH) or image.dynamic_strings(_DT_RPATH)
    entries = [entry for value in listed for entry in value.split(":")]
    entries += [name for name in image.dynamic_strings(_DT_NEEDED) if "/" in name]
    return [_known_part(_expanded(entry, origin)) for entry in entries]


def needed(image: Image) -> list[str]:
    return image.dynamic_strings(_DT_NEEDED)


def library_directories(
    images: Iterable[tuple[Image, Path | None]], linked: Sequence[Path]
) -> Iterator[str]:
    """In the order of ld.so(8), for a library that the first image needs and with no run.

    The program comes last among `images`, each with its path.
    """

    def listed(image: Image, path: Path | None, tag: int) -> list[str]:
        origin = str(path.resolve().parent) if path else "."
        entries = (entry for value in image.dynamic_strings(tag) for entry in value.split(":"))
        return [_expanded(entry, origin) for entry in entries]

    first, *_ = images = list(images)
    own = listed(*first, _DT_RUNPATH)
    for image, path in () if own else images:
        yield from listed(image, path, _DT_RPATH)
    yield from filter(None, re.split("[:;]", os.environ.get("LD_LIBRARY_PATH", "")))
    yield from (str(library.parent) for library in linked)
    yield from own
    for file in (Path("/etc/ld.so.conf"), *sorted(Path("/etc/ld.so.conf.d").glob("*.conf"))):
        with suppress(OSError):
            yield from re.findall(r"^\s*(/[^#\s]*)", os.fsdecode(file.read_bytes()), re.MULTILINE)
    yield from LIBRARY_DIRECTORIES


def is_system_library(path: str) -> bool:
    """Whether a shared library is the system's or the compiler's, as against the user's own."""
    installed = path.startswith(tuple(f"{directory}/" for directory in LIBRARY_DIRECTORIES))
    return installed or is_runtime(os.path.basename(path))


def is_runtime(name: str) -> bool:
    """Whether a file is named like the loader, or like a library of the compiler or of C."""
    stem = name.partition(".")[0].partition("-")[0]
    return stem == "ld" or stem in _RUNTIME


def _expanded(entry: str, origin: str) -> str:
    return _ORIGIN.sub(lambda _: origin, entry)


def _known_part(path: str) -> str:
    """The absolute path, up to a part such as $LIB, which only the loader can expand."""
    return _LOADERS_PART.sub("", os.path.abspath(path))


def _needs_only_the_runtime(image: Image) -> bool:
    names = image.contents(image.section(".dynstr"))
    opens = b"dlopen\0" in names or b"dlmopen\0" in names
    return not opens and all(map(is_runtime, image.dynamic_strings(_DT_NEEDED)))


def _may_serve(directory: str, runtime_only: bool) -> bool:
    """Many hosts set the path for other programs' sake, which must not move this one's stack."""
    if _LOADERS_PART.search(f"/{directory}"):
        return True
    with suppress(OSError):
        names = os.listdir(directory)
        wanted = [name for name in names if is_runtime(name) and is_shared_library(Path(name))]
        return bool(wanted if runtime_only else names)
    return False
