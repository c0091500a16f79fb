"""Which of the host's paths the guest may read, and which it may really change."""

import os
from collections.abc import Iterable
from pathlib import Path

from tracer.binary.libraries import LIBRARY_DIRECTORIES
from tracer.errors import UsageError
from tracer.linux.world import World

_PROGRAM_DIRECTORIES = tuple(
    f"{prefix}/{name}"
    for prefix in ("", "/usr", "/usr/local")
    for name in ("bin", "sbin", "libexec")
)
_SYSTEM_FILES = (
    *(f"/usr/share/{name}" for name in ("locale", "i18n", "zoneinfo", "terminfo")),
    *("/etc/ld.so.cache", "/etc/ld-musl-i386.path", "/etc/ld-musl-x86_64.path"),
    *("/etc/locale.alias", "/etc/terminfo", "/etc/inputrc"),
    # What interpreters read as they start, or keep their modules in.
    *("/usr/share/lua", "/usr/share/perl", "/usr/share/perl5", "/etc/perl"),
)


class Policy:
    """Paths are absolute and hold no symbolic link, except perhaps as their last part."""

    def __init__(self, world: World, working_directory: str) -> None:
        for path in (*world.allow_read, *world.allow_write):
            if not path.exists():
                raise UsageError(f"cannot allow {path}: it does not exist", "Check the path.")
        self._writable = _roots(world.allow_write)
        own = _roots((working_directory, *world.allow_read))
        pythons = Path("/etc").glob("python3*")
        system = _roots((*LIBRARY_DIRECTORIES, *_PROGRAM_DIRECTORIES, *_SYSTEM_FILES, *pythons))
        self._readable = (*own, *self._writable, *system)

    def may_read(self, path: str) -> bool:
        return _as_root(path).startswith(self._readable)

    def may_write(self, path: str) -> bool:
        return _as_root(path).startswith(self._writable)

    def leads_to_readable(self, path: str) -> bool:
        return any(root.startswith(_as_root(path)) for root in self._readable)


def is_system_program(path: str) -> bool:
    directories = _PROGRAM_DIRECTORIES + LIBRARY_DIRECTORIES
    return path.startswith(tuple(map(_as_root, directories)))


def _roots(paths: Iterable[str | Path]) -> tuple[str, ...]:
    """Each path as it resolves, and as it is named if that is a link."""
    found = []
    for path in paths:
        directory, name = os.path.split(os.path.abspath(path))
        found.append(os.path.realpath(path))
        if os.path.islink(path):
            found.append(os.path.join(os.path.realpath(directory), name))
    return tuple(map(_as_root, found))


def _as_root(path: str) -> str:
    return path.rstrip("/") + "/"
