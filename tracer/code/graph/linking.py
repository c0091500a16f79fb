"""A program with the libraries that it needs, bound to each other as the loader would bind them."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from tracer.binary.debugfiles import with_debug_files
from tracer.binary.elf import Image, load_image
from tracer.binary.libraries import is_system_library, library_directories, needed
from tracer.binary.names import demangle, plain_name, spellings
from tracer.binary.runtimes import require_plain_stack
from tracer.binary.tables import IFUNC, WEAK
from tracer.code.graph.module import Module
from tracer.errors import TracerError

_DT_BIND_NOW, _DT_FLAGS, _DT_FLAGS_1 = 24, 30, 0x6FFFFFFB
_DF_BIND_NOW, _DF_1_NOW = 8, 1


class Pointer(NamedTuple):
    """An address in a module, plus an unknown multiple of `stride`.

    With no module, it leads to what no file holds: to `name`, or else to that very address.
    """

    module: Module | None
    address: int
    stride: int = 0
    name: str = ""
    """That of the import through which it was reached."""
    is_resolver: bool = False
    """The code there only chooses the function that is meant."""

    @property
    def label(self) -> str:
        if self.name or self.module is None:
            return demangle(self.name) or f"{self.address:#x}"
        symbol = self.module.symbols.locate(self.address)
        if symbol is None:
            return f"sub_{self.address:x}"
        inner = symbol.start != self.address and self.module.symbols.label(self.address)
        offset = f"+{self.address - symbol.start:#x}" * (symbol.start != self.address)
        return demangle(inner or symbol.name) + ("" if inner else offset)

    @property
    def names(self) -> set[str]:
        """All that people may call it."""
        aliases = self.module.symbols.table.at(self.address) if self.module else ()
        raw = {self.label, *(demangle(entry.name) for entry in aliases)}
        return {each for name in raw for each in (*spellings(name), plain_name(name))}


class Linked:
    """`modules` are in the order of symbol lookup, with the program first."""

    def __init__(
        self,
        image: Image,
        path: Path | None,
        linked: Sequence[Path] = (),
        held: Sequence[Image] = (),
    ) -> None:
        """`linked` are libraries that tracer linked with, and `held` those that a trace holds."""
        require_plain_stack(image, search_code=image.arch.runs)
        self.program = Module(image)
        _require_extents(self.program)
        self.modules = [self.program]
        self.missing: list[str] = []
        """The libraries that were not found."""
        self._load(path, linked, held)
        self.bind = cache(self._bind)
        self.entered = cache(self._entered)

    @cached_property
    def own(self) -> list[Module]:
        return [module for module in self.modules if not module.foreign]

    def imported(self, module: Module, slot: int) -> Pointer | None:
        """What the loader puts into a word, if it looks that up."""
        if entry := module.data.imports.get(slot):
            pointer = self.bind(entry.name)
            is_absent = pointer.module is None and entry.binding == WEAK and not self.missing
            return Pointer(module, 0) if is_absent else pointer
        if (resolver := module.data.resolvers.get(slot)) is not None:
            return Pointer(module, resolver, is_resolver=True)
        return None

    def _entered(self, module: Module, address: int) -> tuple[Pointer, bool]:
        """Where a call leads, past any PLT stub, and whether the lazy resolver may run first."""
        if not module.symbols.in_plt(address):
            return Pointer(module, address), False
        slot = module.symbols.plt_slot(address) if module.arch.runs else None
        pointer = None if slot is None else self.imported(module, slot)
        if slot is None or pointer is None:
            return Pointer(None, address, name=module.symbols.plt_target(address) or ""), False
        section = module.data.section_at(slot)
        is_lazy = bool(section and section.name == ".got.plt") and slot in module.data.imports
        return pointer, is_lazy and self._binds_lazily(module.image)

    def _binds_lazily(self, image: Image) -> bool:
        tags = image.dynamic
        now = tags.get(_DT_FLAGS, 0) & _DF_BIND_NOW or tags.get(_DT_FLAGS_1, 0) & _DF_1_NOW
        is_musl = "ld-musl" in (self.program.image.interpreter or "")
        return not (now or _DT_BIND_NOW in tags or is_musl)

    def _bind(self, name: str) -> Pointer:
        for module in self.modules:
            if symbol := module.symbols.exports(name):
                entries = module.data.dynamic_symbols.at(symbol.start)
                is_resolver = any(e.name == name and e.type == IFUNC for e in entries)
                return Pointer(module, symbol.start, 0, name, is_resolver)
        return Pointer(None, 0, name=name)

    def _load(self, path: Path | None, linked: Sequence[Path], held: Sequence[Image]) -> None:
        interpreter = self.program.image.interpreter or ""
        pending, seen = [(self.program.image, path)], set[str]()
        for image, origin in pending:
            for name in needed(image):
                if name in seen:
                    continue
                seen.add(name)
                directories = library_directories([(image, origin), pending[0]], linked)
                places = [Path(each, name) for each in ([""] if "/" in name else directories)]
                # musl's loader is its C library too.
                if "ld-musl" in interpreter and name.startswith("libc."):
                    places = [Path(interpreter)]
                copies = ((Module(each), None) for each in held if each.name.startswith(name))
                found = next(copies, None) or next(self._modules_at(places), None)
                if found is None:
                    self.missing.append(name)
                else:
                    self.modules.append(found[0])
                    pending.append((found[0].image, found[1]))

    def _modules_at(self, places: list[Path]) -> Iterator[tuple[Module, Path]]:
        """The loader, too, passes over a file for another machine."""
        for place in filter(os.path.isfile, places):
            with suppress(TracerError):
                if is_system_library(os.path.realpath(place)):
                    module = _system_module(place.resolve(), place.stat().st_mtime_ns)
                else:
                    module = Module(with_debug_files(load_image(place), place)[0])
                if module.arch is self.program.arch:
                    yield module, place


def _require_extents(program: Module) -> None:
    """Without them, no function is known to end, and no list of pointers to be whole."""
    image, symbols = program.image, program.symbols
    fix = "Give the ELF file as the linker wrote it. It needs no debug information."
    if not image.sections:
        raise TracerError(f"{image.name} has no section headers, or they are damaged", fix)
    main = symbols.find("main") if symbols.stripped else None
    is_described = main.start in symbols.unwind_records if main else symbols.unwind_records
    if symbols.stripped and not (is_described and image.arch.runs):
        raise TracerError(
            f"{image.name} is stripped, and nothing tells where its functions lie", fix
        )


@lru_cache(16)
def _system_module(path: Path, changed: int) -> Module:
    """What is learnt of a system library serves every program that this process bounds."""
    return Module(load_image(path), foreign=True)
