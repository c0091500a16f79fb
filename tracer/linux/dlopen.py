"""Sees `dlopen` fail on a file that exists, from what the loader does with the file."""

from collections.abc import Callable, Iterator

from tracer.arch import Arch
from tracer.binary.elf import MAGIC, Image
from tracer.errors import TracerError
from tracer.linux.fs.nodes import File
from tracer.notices import Notice, Topic

_OPENERS = frozenset({"dlopen", "dlmopen"})


def is_loading(calls: list[str]) -> bool:
    """Whether these running library functions are at work for `dlopen`."""
    return not _OPENERS.isdisjoint(calls) and "dlclose" not in calls


class Loads:
    """The loader either rejects a file by its header, or maps it and unmaps it again."""

    def __init__(self, arch: Arch, library_calls: Callable[[], list[str]]) -> None:
        self._arch, self._library_calls = arch, library_calls
        self._mapped: dict[int, str] = {}
        """By the address of its first segment, the name of each library that `dlopen` mapped."""
        self._failed: dict[str, str] = {}

    def opened(self, file: File) -> None:
        if not is_loading(self._library_calls()):
            return
        is_library = ".so." in f"{file.name}." and file.name != "ld.so.cache"
        if not is_library and file.read(0, len(MAGIC)) != MAGIC:
            return
        try:
            image = Image(file.read(0, file.size), file.name)
        except TracerError as error:
            self._failed[file.name] = error.cause
        else:
            if image.arch is not self._arch or not image.relocatable:
                self._failed[file.name] = f"it is no shared library for {self._arch.name}"

    def mapped(self, image: Image, bias: int) -> None:
        if is_loading(self._library_calls()):
            # A search goes on past an unfit file, and a program may try again.
            self._failed.pop(image.name, None)
            self._mapped[bias + image.segments[0].address] = image.name

    def unmapped(self, start: int, end: int) -> None:
        for address in [address for address in self._mapped if start <= address < end]:
            name = self._mapped.pop(address)
            if is_loading(self._library_calls()):
                self._failed[name] = "`dlopen` gave up on it, and `dlerror` says why"

    def notices(self) -> Iterator[Notice]:
        for name, why in self._failed.items():
            yield Notice(Topic.LIBRARY, name, f"{name} did not load: {why}")
