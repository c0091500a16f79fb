"""Names for the code and data of an image, at link-time addresses."""

import re
from bisect import bisect_left, bisect_right
from functools import cached_property
from typing import NamedTuple

from tracer.binary.elf import Image, Section
from tracer.binary.extents import code_size, unwind_records
from tracer.binary.startup import call_targets, find_main
from tracer.binary.tables import (
    FUNC,
    IFUNC,
    LOCAL,
    NOTYPE,
    OBJECT,
    Entry,
    SymbolTable,
    import_relocations,
)
from tracer.build import MISSING_SECTION

_PLT_SECTIONS = (".plt", ".plt.sec", ".plt.got", ".plt.bnd", ".iplt", MISSING_SECTION)
# An optional endbr, mold's load of the relocation's number, and bnd. Then `jmp *slot`, where
# \xa3 addresses the slot from ebx.
_PLT_JUMP = re.compile(
    rb"(?:\xf3\x0f\x1e[\xfa\xfb])?(?:(?:\x41\xbb|\xb9)....)?\xf2?\xff([\x25\xa3])(....)", re.DOTALL
)
_COLD = re.compile(r"\.cold(\.\d+)?$")
_EDGE = re.compile(r"_\w*(start|begin|end|base|limit|source|load)\w*|_*[es](text|\w*data)", re.I)
_DT_PLTGOT = 3
# Aliases that glibc keeps for old programs, and that are shorter than the name in use.
_OBSOLETE = frozenset({"cfree", "index", "rindex", "bcmp", "gsignal", "ssignal", "llseek", "drem"})


class Symbol(NamedTuple):
    """A function or a data object. The name is raw: see `names.demangle`."""

    name: str
    start: int
    end: int
    named: bool = True
    indirect: bool = False
    """An ifunc: the code here only chooses the implementation."""

    @classmethod
    def unnamed(cls, start: int, end: int) -> "Symbol":
        return cls(f"sub_{start:x}", start, end, named=False)


class Symbols:
    """Looks up symbols from .symtab, .dynsym and, for stripped code, the unwind tables."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self._pieces: dict[int, Symbol] = {}
        self._plt = [section for section in image.sections if section.name in _PLT_SECTIONS]

    def locate(self, address: int) -> Symbol | None:
        """The function that holds `address`. A `.cold` part gives the function it was cut from."""
        position = bisect_right(self._starts, address)
        # A function may have a second entry point that ends before it does.
        for start in reversed(self._starts[max(position - 2, 0) : position]):
            piece = self._piece(start)
            if address < piece.end:
                return self._whole(piece)
        return None

    def next_start(self, address: int, limit: int) -> int:
        """Where the first function after `address` starts, or `limit` if that comes sooner."""
        position = bisect_right(self._starts, address)
        return min([limit, *self._starts[position : position + 1]])

    def data_at(self, address: int) -> range:
        """The rest of a literal pool or a table that lies among the code; or nothing."""
        position = bisect_right(self._data_edges, address)
        return range(address, self._data_edges[position] if position % 2 else address)

    def label(self, address: int) -> str | None:
        """The best name of any kind at exactly `address`."""
        entries = self.table.at(address)
        return min(entries, key=_preference).name if entries else None

    def find(self, name: str) -> Symbol | None:
        """The function, code label or object called `name`; a global one before a local one."""
        if entries := self.table.named(name):
            return self._symbol(min(entries, key=_preference))
        known = [address for address, known in self._recognised.items() if known == name]
        return self._piece(known[0]) if known else None

    def exports(self, name: str) -> Symbol | None:
        """The definition of `name` that the loader binds other images to."""
        versions = self.image.contents(self.image.section(".gnu.version"))

        def superseded(entry: Entry) -> bool:
            return versions[2 * entry.number + 1 : 2 * entry.number + 2] >= b"\x80"

        entries = self._dynamic.named(name)
        return self._symbol(min(entries, key=superseded)) if entries else None

    def in_plt(self, address: int) -> bool:
        return any(section.holds(address) for section in self._plt)

    def plt_target(self, address: int) -> str | None:
        """The name that the PLT stub starting at `address` leads to."""
        if not self.image.arch.runs:
            return self.label(address) if self.in_plt(address) else None
        slot = self.plt_slot(address)
        return None if slot is None else self._slots.get(slot)

    def plt_slot(self, address: int) -> int | None:
        """The GOT slot that the PLT stub starting at `address` jumps through."""
        jump = _PLT_JUMP.match(self.image.read(address, 16)) if self.in_plt(address) else None
        if jump is None:
            return None
        slot = int.from_bytes(jump[2], "little", signed=True)
        if jump[1] == b"\xa3":
            slot += self._got
        elif self.image.arch.word == 8:
            slot += address + jump.end()
        return slot & self.image.arch.mask

    @cached_property
    def _got(self) -> int:
        """What ebx holds in an i386 PLT. mold counts from .got, and other linkers from .got.plt."""
        bases = [got.address for got in map(self.image.section, (".got.plt", ".got")) if got]
        stubs = _PLT_JUMP.findall(b"".join(map(self.image.contents, self._plt)))
        offsets = [int.from_bytes(at, "little", signed=True) for _, at in stubs]
        slots = {relocation.slot for relocation in import_relocations(self.image)}
        return max(bases, key=lambda base: sum(base + at in slots for at in offsets), default=0)

    @property
    def resolver_slot(self) -> int | None:
        """The GOT slot that holds the loader's lazy resolver (AMD64 ABI 5.2)."""
        got = self.image.dynamic.get(_DT_PLTGOT)
        return got and got + 2 * self.image.arch.word

    def import_slots(self) -> list[tuple[int, str]]:
        """Each word that the loader fills with a function's address, and that function's name."""
        return list(self._slots.items())

    def object_at(self, address: int) -> Symbol | None:
        """The global or static variable that holds `address`."""
        position = bisect_right(self._objects, address)
        entries = self.table.at(self._objects[position - 1]) if position else []
        holders = [e for e in entries if e.type == OBJECT and address < e.address + max(e.size, 1)]
        return self._symbol(min(holders, key=_preference)) if holders else None

    def functions(self, start: int = 0, end: int = 1 << 64) -> list[Symbol]:
        """The functions that begin in a range, in address order, without `.cold` parts."""
        starts = self._starts[bisect_left(self._starts, start) : bisect_left(self._starts, end)]
        return [piece for piece in map(self._piece, starts) if self._whole(piece) is piece]

    def cold_parts(self) -> list[Symbol]:
        return [each for each in map(self._piece, self._starts) if self._whole(each) is not each]

    @cached_property
    def table(self) -> SymbolTable:
        """The fullest symbol table that the image has."""
        own = SymbolTable(self.image, ".symtab")
        return own or SymbolTable(self.image.described, ".symtab") or self._dynamic

    @property
    def stripped(self) -> bool:
        return self.table is self._dynamic

    @cached_property
    def unwind_records(self) -> dict[int, int]:
        return unwind_records(self.image)

    @cached_property
    def _data_edges(self) -> list[int]:
        """The start and the end of each run of data, in order."""
        edges: list[int] = []
        for address, is_data in sorted(self.table.mappings.items()):
            if is_data != len(edges) % 2:
                edges.append(address)
        return [*edges, 1 << 64]

    @cached_property
    def _dynamic(self) -> SymbolTable:
        return SymbolTable(self.image, ".dynsym")

    @cached_property
    def _recognised(self) -> dict[int, str]:
        """What can be named in a stripped program."""
        if not self.stripped or not self.image.entry or not self.image.arch.runs:
            return {}
        main = find_main(self.image)
        return {self.image.entry: "_start"} | ({main: "main"} if main else {})

    @cached_property
    def _typed(self) -> list[int]:
        return sorted(self.table.addresses(FUNC, IFUNC))

    @cached_property
    def _starts(self) -> list[int]:
        starts = {*self._typed, *self._assembly_functions(), *self._recognised}
        unlisted = self.unwind_records.keys() - starts if self.image.arch.runs else set()
        if not self.stripped:
            # The FDE of a signal trampoline starts one byte early.
            unlisted = {a for a in unlisted if a + 1 not in starts and not self._inside_typed(a)}
        ordered = sorted(starts | unlisted)
        # ld describes the PLT with an FDE, and mold gives each stub a symbol.
        for plt in self._plt:
            del ordered[
                bisect_left(ordered, plt.address) : bisect_left(ordered, plt.address + plt.size)
            ]
        return ordered

    def _assembly_functions(self) -> set[int]:
        """Untyped labels are functions if they are global, or if something calls them."""
        labels = {
            address
            for address in self.table.addresses(NOTYPE)
            if self._code_section(address) and not self._inside_typed(address)
        }
        if not self.image.arch.runs:
            return set(filter(self._starts_firmware_code, labels))
        public = {a for a in labels if any(e.binding != LOCAL for e in self.table.at(a))}
        if private := labels - public:
            public |= private & {self.image.entry}
            for section in filter(None, set(map(self._code_section, private))):
                end = section.address + section.size
                public |= private.intersection(call_targets(self.image, section.address, end))
        return public

    def _starts_firmware_code(self, label: int) -> bool:
        """Linker scripts put constants among the code, and name the edges of each part."""
        if label in self.table.mappings or self.data_at(label):
            return not self.data_at(label)
        names = (each.name for each in self.table.at(label) if each.binding != LOCAL)
        return label == self.image.entry or not all(map(_EDGE.fullmatch, names))

    def _inside_typed(self, address: int) -> bool:
        position = bisect_right(self._typed, address)
        entries = self.table.at(self._typed[position - 1]) if position else []
        return any(address < entry.address + entry.size for entry in entries)

    def _code_section(self, address: int) -> Section | None:
        return next((s for s in self.image.sections if s.executable and s.holds(address)), None)

    def _piece(self, start: int) -> Symbol:
        """The function or `.cold` part at `start`."""
        if start not in self._pieces:
            if entries := self.table.at(start):
                piece = self._symbol(min(entries, key=_preference))
            elif start in self._recognised:
                piece = Symbol(self._recognised[start], start, self._end(start))
            else:
                piece = Symbol.unnamed(start, self._end(start))
            self._pieces[start] = piece
        return self._pieces[start]

    def _symbol(self, entry: Entry) -> Symbol:
        sized = entry.size or entry.type == OBJECT
        end = entry.address + entry.size if sized else self._end(entry.address)
        end = self._at_most(entry.address, end)
        return Symbol(entry.name, entry.address, end, indirect=entry.type == IFUNC)

    def _end(self, start: int) -> int:
        """Code of no stated size ends with its FDE, or else where the next thing begins."""
        if start in self.unwind_records:
            return self._at_most(start, start + code_size(self.image, self.unwind_records[start]))
        position = bisect_right(self._starts, start)
        ends = self._starts[position : position + 1]
        if holder := self._code_section(start) or self.image.segment_at(start):
            ends.append(holder.address + holder.size)
        return min(ends, default=start)

    def _at_most(self, start: int, end: int) -> int:
        """A damaged table may give any size."""
        segment = self.image.segment_at(start)
        return min(end, segment.address + segment.size if segment else start + len(self.image.data))

    def _whole(self, piece: Symbol) -> Symbol:
        if ".cold" not in piece.name or not _COLD.search(piece.name):
            return piece
        # Static functions of several files may share the name.
        file = self.table.file_of(min(self.table.at(piece.start), key=_preference))
        parents = self.table.named(_COLD.sub("", piece.name))
        parents.sort(key=lambda e: (self.table.file_of(e) != file, e.binding == LOCAL))
        return self._piece(parents[0].address) if parents else piece

    @cached_property
    def _objects(self) -> list[int]:
        return sorted(self.table.addresses(OBJECT))

    @cached_property
    def _slots(self) -> dict[int, str]:
        slots = {}
        for slot, number, resolver in import_relocations(self.image):
            if resolver is not None:
                ifuncs = [entry for entry in self.table.at(resolver) if entry.type == IFUNC]
                if ifuncs:
                    slots[slot] = min(ifuncs, key=_preference).name
            elif 0 < number < len(self._dynamic):
                entry = self._dynamic[number]
                if entry.type != OBJECT:
                    slots[slot] = entry.name
        return slots


def _preference(entry: Entry) -> tuple[int | str, ...]:
    """Orders aliases: the name that a programmer would write comes first."""
    name = entry.name
    underscores = len(name) - len(name.lstrip("_"))
    return (
        not name,
        entry.type == NOTYPE,
        entry.type == IFUNC,
        underscores,
        name in _OBSOLETE,
        entry.binding == LOCAL,
        len(name),
        name,
    )
