"""An ELF program or library: its headers, segments and sections, at link-time addresses."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from mmap import PROT_EXEC, PROT_READ, PROT_WRITE
from pathlib import Path
from typing import Any, Literal, NamedTuple

from elftools.construct import ConstructError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.structs import ELFStructs

from tracer.arch import CORTEX_M, I386, RV32, X86_64, Arch
from tracer.binary.attributes import arm_attributes, other_processor
from tracer.errors import TracerError

MAGIC = b"\x7fELF"
PAGE = 4096

_ARCHES = {
    (32, "EM_386"): I386,
    (64, "EM_X86_64"): X86_64,
    (32, "EM_ARM"): CORTEX_M,
    (32, "EM_RISCV"): RV32,
}
_OTHER_MACHINES = {(32, "EM_X86_64"): "x32", (64, "EM_RISCV"): "RV64"}
_PROTECTIONS = {1: PROT_EXEC, 2: PROT_WRITE, 4: PROT_READ}
_ZLIB = "ELFCOMPRESS_ZLIB"
# pyelftools gives the number of a method that it has no name for.
_ZSTD = (2, "ELFCOMPRESS_ZSTD")
_MOST_INFLATED = 1 << 31
_NOTE_HEADER = 16
_DT_NEEDED, _DT_STRTAB, _DT_STRSZ = 1, 5, 10
_REBUILD = "Build or copy the file again, or give tracer its sources."

Header = Any
"""A header as pyelftools parses it, with the fields of elf(5)."""
DebugRole = Literal["separate", "supplement", "split"]
"""What `objcopy --only-keep-debug` writes, what `dwz -m` writes, and a `.dwo` or `.dwp` file."""
DebugFiles = tuple[tuple[DebugRole, bytes], ...]


class Segment(NamedTuple):
    """A PT_LOAD: `file_size` bytes from `offset`, then zeros up to `size`."""

    address: int
    offset: int
    file_size: int
    size: int
    protection: int


class ProgramHeaders(NamedTuple):
    """What the auxiliary vector says of the program header table."""

    address: int
    entry_size: int
    entries: int


class Section(NamedTuple):
    """A section header."""

    name: str
    type: str | int
    """A name such as `SHT_RELA`, if it has one."""
    flags: int
    address: int
    offset: int
    size: int
    link: int

    @property
    def executable(self) -> bool:
        return bool(self.flags & SH_FLAGS.SHF_EXECINSTR)

    @property
    def is_loaded(self) -> bool:
        return bool(self.flags & SH_FLAGS.SHF_ALLOC)

    def holds(self, address: int) -> bool:
        return self.address <= address < self.address + self.size


class ElfFile:
    """An ELF file of any type for a machine that tracer knows, seen as its sections."""

    def __init__(self, data: bytes, name: str) -> None:
        self.data = data
        self.name = name
        self._structs = _structs(*self._identify())
        self._header = self._parse(self._structs.Elf_Ehdr, 0, 1)[0]
        self.arch = self._arch()
        self._debug_sections: dict[str, bytes] = {}

    @property
    def word_format(self) -> str:
        """The `struct` code of an address."""
        return "Q" if self.arch.word == 8 else "I"

    @cached_property
    def sections(self) -> tuple[Section, ...]:
        """Empty when the table is missing or damaged: Linux runs a program without it."""
        layout, header = self._structs.Elf_Shdr, self._header
        count = min(header.e_shnum, (len(self.data) - header.e_shoff) // layout.sizeof())
        if header.e_shentsize != layout.sizeof() or header.e_shstrndx >= count:
            return ()
        entries = self._parse(layout, header.e_shoff, count)
        table = entries[header.e_shstrndx]
        names = self.data[table.sh_offset : table.sh_offset + table.sh_size]
        return tuple(
            Section(
                name=string_at(names, entry.sh_name),
                type=entry.sh_type,
                flags=entry.sh_flags,
                address=entry.sh_addr,
                offset=entry.sh_offset,
                size=entry.sh_size,
                link=entry.sh_link,
            )
            for entry in entries
        )

    def section(self, name: str) -> Section | None:
        return next((section for section in self.sections if section.name == name), None)

    def contents(self, section: Section | None) -> bytes:
        """A section's bytes as the file holds them; none for a missing section."""
        if section is None or section.type == "SHT_NOBITS":
            return b""
        return self.data[section.offset : section.offset + section.size]

    def debug_section(self, name: str) -> bytes:
        """`.debug_<name>`, inflated. A `.dwo` file may have several, which are joined."""
        if name not in self._debug_sections:
            parts = (s for s in self.sections if s.name in (f".debug_{name}", f".zdebug_{name}"))
            self._debug_sections[name] = b"".join(map(self._inflated, parts))
        return self._debug_sections[name]

    @property
    def has_dwarf(self) -> bool:
        found = self.section(".debug_info") or self.section(".zdebug_info")
        return found is not None and found.type != "SHT_NOBITS" and found.size > 0

    @property
    def build_id(self) -> bytes:
        return self.contents(self.section(".note.gnu.build-id"))[_NOTE_HEADER:]

    @cached_property
    def arm_attributes(self) -> dict[str, Any]:
        return arm_attributes(self.data)

    def _inflated(self, section: Section) -> bytes:
        data = self.contents(section)
        try:
            if section.name.startswith(".zdebug"):
                return _inflate(_ZLIB, int.from_bytes(data[4:12]), data[12:])
            if section.flags & SH_FLAGS.SHF_COMPRESSED:
                layout = self._structs.Elf_Chdr
                header = layout.parse(data)
                return _inflate(header.ch_type, header.ch_size, data[layout.sizeof() :])
        except (ValueError, OSError, ConstructError, zlib.error) as error:
            raise self._damaged(f"{section.name} cannot be decompressed") from error
        return data

    def _parse(self, layout: Any, offset: int, count: int) -> list[Header]:
        size = layout.sizeof()
        if offset + count * size > len(self.data):
            raise self._damaged("its headers are cut short")
        starts = range(offset, offset + count * size, size)
        return [layout.parse(self.data[start : start + size]) for start in starts]

    def _identify(self) -> tuple[int, bool]:
        """Its word size in bits, and whether it is little-endian."""
        if not self.data.startswith(MAGIC):
            raise TracerError(
                f"{self.name} is not an ELF file",
                "Give C sources, a Linux x86 program or a stored trace.",
            )
        word, order = self.data[4:5], self.data[5:6]
        if word not in (b"\1", b"\2") or order not in (b"\1", b"\2"):
            raise self._damaged("its header names no word size or byte order")
        return 32 * word[0], order == b"\1"

    def _arch(self) -> Arch:
        machine = self._structs.elfclass, self._header.e_machine
        arch = _ARCHES.get(machine)
        if arch is None:
            raise self._foreign(_OTHER_MACHINES.get(machine, str(machine[1]).removeprefix("EM_")))
        if not self._structs.little_endian:
            if arch.runs:
                raise self._damaged("x86 is not big-endian")
            raise self._foreign(f"big-endian {str(machine[1]).removeprefix('EM_')}")
        if arch is CORTEX_M and (
            other := other_processor(self.arm_attributes, self._header.e_entry)
        ):
            raise self._foreign(other)
        return arch

    def _foreign(self, machine: str) -> TracerError:
        return TracerError(
            f"{self.name} is built for {machine}, which tracer does not know",
            "It runs i386 and x86-64 programs. `tracer bound` also reads little-endian firmware "
            "for Cortex-M (ARMv6-M to ARMv8-M) and RV32.",
        )

    def _damaged(self, symptom: str) -> TracerError:
        return TracerError(f"{self.name} is a truncated or damaged ELF file: {symptom}", _REBUILD)


class Image(ElfFile):
    """An executable or a shared library. Anything else is refused."""

    def __init__(self, data: bytes, name: str, debug_files: DebugFiles = ()) -> None:
        super().__init__(data, name)
        self.debug_files = debug_files
        self._require_linked()
        self._headers = self._read_program_headers()
        self.entry = self.arch.code_address(self._header.e_entry)
        self.relocatable = self._header.e_type == "ET_DYN"
        self.segments = tuple(map(self._segment, self._of_type("PT_LOAD")))
        if not self.segments:
            raise self._damaged("it has nothing to load")
        self.interpreter = next(
            (string_at(self._file_bytes(header), 0) for header in self._of_type("PT_INTERP")), None
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Image) and self.data == other.data

    def __hash__(self) -> int:
        return len(self.data)

    @property
    def program_headers(self) -> ProgramHeaders:
        offset = self._header.e_phoff
        holders = (s for s in self.segments if s.offset <= offset < s.offset + s.file_size)
        holder = next(holders, self.segments[0])
        address = holder.address - holder.offset + offset
        return ProgramHeaders(address, self._header.e_phentsize, self._header.e_phnum)

    @property
    def executable_stack(self) -> bool:
        """Without PT_GNU_STACK, Linux gives an executable stack to i386 programs only."""
        marks = self._of_type("PT_GNU_STACK")
        return bool(marks[-1].p_flags & 1) if marks else self.arch is I386

    @property
    def unwind_index(self) -> int | None:
        """The address of .eh_frame_hdr."""
        return next((header.p_vaddr for header in self._of_type("PT_GNU_EH_FRAME")), None)

    @cached_property
    def described(self) -> ElfFile:
        """The file that has the symbols and the DWARF: this one, or its separate debug file."""
        return next(iter(self.companions("separate")), self)

    def companions(self, role: DebugRole) -> list[ElfFile]:
        return [ElfFile(data, self.name) for kind, data in self.debug_files if kind == role]

    @cached_property
    def dynamic(self) -> dict[int, int]:
        """The dynamic section, by tag."""
        return {row[0]: row[1] for row in self._dynamic_rows()}

    def dynamic_strings(self, tag: int) -> list[str]:
        """The values of a tag that may repeat, and that points into the string table."""
        table = self.read(self.dynamic.get(_DT_STRTAB, 0), self.dynamic.get(_DT_STRSZ, 0))
        return [string_at(table, row[1]) for row in self._dynamic_rows() if row[0] == tag]

    @cached_property
    def static(self) -> bool:
        """Whether it needs no other file."""
        return _DT_NEEDED not in self.dynamic

    @property
    def is_library(self) -> bool:
        """Whether it is a shared object that cannot be started, as `ld.so` and a static PIE can."""
        can_start = self.interpreter or (self.static and self.entry)
        return self.arch.runs and self.relocatable and not can_start

    def require_runnable(self) -> "Image":
        if not self.arch.runs:
            raise TracerError(
                f"{self.name} is built for {self.arch.name}, and tracer runs only i386 and x86-64",
                "`tracer bound` gives its worst-case stack use, and `tracer frames` and "
                "`tracer diff` its frames, with no run.",
            )
        return self

    def segment_at(self, address: int) -> Segment | None:
        for segment in self.segments:
            if segment.address <= address < segment.address + segment.size:
                return segment
        return None

    def read(self, address: int, size: int) -> bytes:
        """Up to `size` bytes at `address`: fewer where the file's part of the segment ends."""
        segment = self.segment_at(address)
        if segment is None:
            return b""
        start = segment.offset + address - segment.address
        return self.data[start : min(start + size, segment.offset + segment.file_size)]

    def integer(self, address: int, size: int, *, signed: bool = False) -> int:
        return int.from_bytes(self.read(address, size), "little", signed=signed)

    def _require_linked(self) -> None:
        kind = self._header.e_type
        if kind == "ET_REL":
            raise TracerError(
                f"{self.name} is an object file, not a program",
                "Link it first (gcc FILE.o -o program), or give it together with a source file.",
            )
        if kind == "ET_CORE":
            raise TracerError(
                f"{self.name} is a core dump, not a program", "Give the program that crashed."
            )
        if kind not in ("ET_EXEC", "ET_DYN"):
            raise self._damaged(f"its type is {kind}")

    def _read_program_headers(self) -> list[Header]:
        layout, header = self._structs.Elf_Phdr, self._header
        # Linux, too, refuses a table of more than 64 KiB.
        if header.e_phentsize != layout.sizeof() or header.e_phnum * layout.sizeof() > 65536:
            raise self._damaged("its program headers have the wrong size")
        return self._parse(layout, header.e_phoff, header.e_phnum)

    def _of_type(self, kind: str) -> list[Header]:
        return [header for header in self._headers if header.p_type == kind]

    def _dynamic_rows(self) -> Iterator[tuple[int, ...]]:
        table = b"".join(map(self._file_bytes, self._of_type("PT_DYNAMIC")[:1]))
        return rows(f"<2{self.word_format}", table)

    def _file_bytes(self, header: Header) -> bytes:
        return self.data[header.p_offset : header.p_offset + header.p_filesz]

    def _segment(self, header: Header) -> Segment:
        if header.p_filesz and header.p_offset + header.p_filesz > len(self.data):
            raise self._damaged("a segment lies past the end of the file")
        if header.p_filesz > header.p_memsz or header.p_vaddr + header.p_memsz > self.arch.mask:
            raise self._damaged("a segment has an impossible size")
        if self.arch.runs and header.p_filesz and (header.p_vaddr - header.p_offset) % PAGE:
            raise self._damaged("a segment is misaligned")
        protection = sum(bit for flag, bit in _PROTECTIONS.items() if header.p_flags & flag)
        return Segment(header.p_vaddr, header.p_offset, header.p_filesz, header.p_memsz, protection)


def is_elf(path: Path) -> bool:
    """Whether it is a regular file that can be read, and starts as an ELF file does."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(len(MAGIC)) == MAGIC
    return False


def load_image(path: Path) -> Image:
    """Read the ELF file at `path`."""
    try:
        return Image(path.read_bytes(), path.name)
    except OSError as error:
        raise TracerError(f"cannot read {path}: {error.strerror}", "Check the path.") from error


def rows(layout: str, table: bytes) -> Iterator[tuple[int, ...]]:
    """The whole entries of a table. pyelftools takes 100 times as long over libc's symbols."""
    return struct.iter_unpack(layout, table[: len(table) - len(table) % struct.calcsize(layout)])


def string_at(table: bytes, offset: int) -> str:
    """An entry of a string table."""
    return table[offset : table.find(b"\0", offset)].decode(errors="backslashreplace")


def _inflate(method: str | int, size: int, data: bytes) -> bytes:
    if method not in (_ZLIB, *_ZSTD) or not 0 < size <= _MOST_INFLATED:
        raise ValueError(method, size)
    if method in _ZSTD:
        import pyarrow

        return bytes(pyarrow.decompress(data, size, "zstd", asbytes=True))
    inflater = zlib.decompressobj()
    whole = inflater.decompress(data, size)
    if not inflater.eof:
        raise ValueError(size)
    return whole


@cache
def _structs(bits: int, little_endian: bool) -> Any:
    """pyelftools's layouts. Its `ELFFile` refuses a damaged section table, and Linux does not."""
    structs = ELFStructs(little_endian, bits)
    structs.create_basic_structs()
    structs.create_advanced_structs()
    return structs
