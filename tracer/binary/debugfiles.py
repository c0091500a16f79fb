"""Finds the debug information that a build left outside a program, where gdb looks for it."""

import os
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from tracer.binary.dwarf.units import may_have_skeletons, units_in
from tracer.binary.elf import DebugFiles, DebugRole, ElfFile, Image
from tracer.errors import TracerError
from tracer.notices import Notice, Topic

DEBUG_DIRECTORY = Path("/usr/lib/debug")
_INSTALLED = ("/usr/bin/", "/usr/sbin/", "/usr/lib/", "/usr/libexec/", "/bin/", "/sbin/")
_PUT_BACK = "Put the files that its build made beside it, or build it again."


class HostImage(Image):
    """One that was read from a file on the host."""

    def __init__(self, image: Image, path: Path, debug_files: DebugFiles) -> None:
        super().__init__(image.data, image.name, debug_files)
        self.path = path


def with_debug_files(image: Image, path: Path) -> tuple[Image, list[Notice]]:
    """The image with those files, and a notice if its debug information cannot be read."""
    search, notices = _Search(image, path.resolve()), []
    try:
        search.run()
    except TracerError as error:
        notices.append(unreadable(image.name, error.cause, error.fix))
    return HostImage(image, path, tuple(search.found)), notices


def unreadable(module: str, cause: str, fix: str = "") -> Notice:
    cause = f"the debug information of {module} cannot be read: {cause}"
    fix = fix[:1].lower() + fix[1:].removesuffix(".")
    return Notice(Topic.DEBUG_INFO, module, cause, fix or "build it again")


class _Search:
    def __init__(self, image: Image, path: Path) -> None:
        self._image, self._path = image, path
        self.found: list[tuple[DebugRole, bytes]] = []

    def run(self) -> None:
        described = (self._image, self._path) if self._image.has_dwarf else self._separate()
        if described is None:
            return
        file, path = described
        self._supplement(file, path)
        for name in ("info", "line"):
            try:
                list(units_in(file.debug_section(name)))
            except ValueError as error:
                raise TracerError(f"in .debug_{name}, {error}") from error
        if file.has_dwarf and not file.debug_section("abbrev"):
            raise TracerError(".debug_abbrev is missing")
        if may_have_skeletons(file):
            self._split(path)

    def _separate(self) -> tuple[ElfFile, Path] | None:
        image, directory = self._image, self._path.parent
        link = image.contents(image.section(".gnu_debuglink"))
        name = os.path.basename(os.fsdecode(link.partition(b"\0")[0]))
        places = _by_build_id(image.build_id, directory)
        if name:
            mirror = DEBUG_DIRECTORY / directory.relative_to("/")
            places += [each / name for each in (directory, directory / ".debug", mirror)]

        def belongs(file: ElfFile) -> bool:
            # `dwz` changes a debug file after its checksum is taken.
            if image.build_id:
                return file.build_id == image.build_id and file.data != image.data
            return zlib.crc32(file.data).to_bytes(4, "little") == link[-4:]

        # A distribution's programs all name a debug file, which few people install.
        packaged = name == f"{image.build_id[1:].hex()}.debug"
        packaged |= str(self._path).startswith(_INSTALLED)
        places = [place for place in places if place != self._path]
        if not any(map(os.path.isfile, places)):
            if not name or packaged:
                return None
            fix = "Put it beside the program, or do without: objcopy -R .gnu_debuglink."
            raise TracerError(f"{name} is missing", fix)
        return self._take("separate", name or "its debug file", places, belongs)

    def _supplement(self, file: ElfFile, path: Path) -> None:
        """GNU's link holds a build ID, and DWARF 5's a checksum that the other file repeats."""
        link = file.contents(file.section(".gnu_debugaltlink")) or file.debug_section("sup")[3:]
        text, _, identity = link.partition(b"\0")
        if name := os.fsdecode(text):
            base = os.path.basename(name)
            places = [path.resolve().parent / name, path.parent / base, self._path.parent / base]
            self._take(
                "supplement",
                base,
                places + _by_build_id(identity, self._path.parent),
                lambda other: identity in (other.build_id, other.debug_section("sup")[4:]),
            )

    def _split(self, path: Path) -> None:
        from tracer.binary.dwarf.reader import SplitFile, open_dwarf, split_id

        dwarf = open_dwarf(Image(self._image.data, self._image.name, tuple(self.found)))
        packages = [
            (file, SplitFile(file))
            for place in dict.fromkeys((self._path, path))
            if (file := _read(Path(f"{place}.dwp")))
        ]
        with dwarf.noting_damage():
            for skeleton in filter(split_id, dwarf.iter_CUs()):
                package = next((file for file, split in packages if split.unit_for(skeleton)), None)
                if package is None:
                    self._split_unit(skeleton)
                elif ("split", package.data) not in self.found:
                    self.found.append(("split", package.data))
        if dwarf.damage:
            raise TracerError(dwarf.damage[0], _PUT_BACK)

    def _split_unit(self, skeleton: Any) -> None:
        from tracer.binary.dwarf.entries import own
        from tracer.binary.dwarf.reader import SplitFile

        top, beside = skeleton.get_top_DIE(), self._path.parent
        name = Path(os.fsdecode(own(top, "dwo_name") or own(top, "GNU_dwo_name")))
        directory = os.fsdecode(own(top, "comp_dir", b""))
        places = Path(directory, name), beside / name, beside / name.name, name
        self._take("split", name.name, places, lambda file: SplitFile(file).unit_for(skeleton))

    def _take(
        self,
        role: DebugRole,
        name: str,
        places: Iterable[Path],
        belongs: Callable[[ElfFile], object],
    ) -> tuple[ElfFile, Path]:
        problem = "is missing"
        for place in filter(os.path.isfile, places):
            if (file := _read(place)) and belongs(file):
                self.found.append((role, file.data))
                return file, place
            problem = "is from another build" if file else "is damaged"
        raise TracerError(f"{name} {problem}", _PUT_BACK)


def _by_build_id(identity: bytes, directory: Path) -> list[Path]:
    name = f".build-id/{identity[:1].hex()}/{identity[1:].hex()}.debug"
    return [root / name for root in (directory, DEBUG_DIRECTORY)] if identity else []


def _read(path: Path) -> ElfFile | None:
    with suppress(OSError, TracerError):
        file = ElfFile(path.read_bytes(), path.name) if path.is_file() else None
        return file if file and file.sections else None
    return None
