"""Lets the loader find the user's libraries, in directories that the guest may not read."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from tracer.binary.elf import Image, is_elf
from tracer.binary.libraries import LibrarySearch, run_path

_CACHE = "/etc/ld.so.cache"


class Libraries:
    def __init__(self, search: LibrarySearch) -> None:
        self._aliases = search.aliases
        self._places: set[str] = set()
        self.allow(*search.places)

    def allow(self, *places: str) -> None:
        self._places.update(map(_as_root, places))

    def loaded(self, image: Image, host: str) -> None:
        """A library brings a run path of its own."""
        self.allow(*run_path(image, os.path.dirname(host)))

    def unaliased(self, path: str) -> str | None:
        """The host's name for a path that begins with an alias."""
        for alias, directory in self._aliases.items():
            if f"{path}/".startswith(f"{alias}/"):
                return directory + path.removeprefix(alias)
        return None

    def offers(self, host: str) -> bool:
        """Whether it is an ELF file that the loader may load, or a directory that it searches."""
        named = map(_as_root, (host, os.path.dirname(host)))
        listed = any(name.startswith(tuple(self._places)) for name in named)
        if listed and os.path.isdir(host):
            return True
        with suppress(OSError):
            if os.path.isfile(host) and (listed or os.fsencode(host) in self._cached):
                return is_elf(Path(host))
        return False

    @cached_property
    def _cached(self) -> set[bytes]:
        """`ldconfig` may list libraries in any directory."""
        with open(_CACHE, "rb") as file:
            return set(file.read().split(b"\0"))


def _as_root(path: str) -> str:
    return os.path.realpath(path).rstrip("/") + "/"
