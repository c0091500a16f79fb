"""Tells the program's own functions from the runtime that is linked into the same file.

The linker lays out objects in command-line order: start-up files, the user's objects, then
libraries. So the user's code is one run of .text, and the work is to find where it ends. The parts
that gcc moves ahead of that run (.text.unlikely, .text.startup) keep their link order in .eh_frame.
A function in a section of its own stands outside that order, and is the user's unless glibc's.
"""

import re
from bisect import bisect_right
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import accumulate
from typing import TYPE_CHECKING

from tracer.binary.dwarf.units import address_ranges
from tracer.binary.elf import Section
from tracer.binary.startup import find_libc_start, find_main, mentioned_addresses, pc_thunk_name
from tracer.binary.symbols import Symbol, Symbols
from tracer.binary.tables import GLOBAL, LOCAL, Entry, pointers_in
from tracer.errors import TracerError

if TYPE_CHECKING:
    from tracer.binary.firmware_code import FirmwareCode

_GENERATED = re.compile(
    r"__(x86|i686)\.get_pc_thunk\.|__x86_(indirect|return)_thunk|__libc_csu_(init|fini)$"
    r"|(set_fast_math|set_precision|__do_global_ctors_aux)$"
)
_RESERVED = re.compile(r"__|_[A-Y]")
_STANDARD_CXX = re.compile(r"_Z(T[hv]n?\d+_(n\d+_)?|GTt)?N?K?(S[tabsiod]|9__gnu_|10__cxxabi)")
_ALLOCATOR = re.compile(r"_Z(n[wa]|d[la])")
_NONSHARED = frozenset({"atexit", "at_quick_exit", "pthread_atfork"})
# The few functions of libm.a that have no alias with a reserved name.
_FENV = re.compile(r"fe(clear|test|raise|enable|disable|get|set|hold)(except|mode|round|env)")
_SOURCE = re.compile(r"\.(c|cc|cp|cpp|cxx|c\+\+|C|CPP|i|ii|s|S|sx)(\.o)?$")
_STARTUP_SECTIONS = (".init", ".fini")
_STARTUP_SIZE = 1024
"""More than the code of crt1.o and crtbegin.o together."""
_HELPERS = 16
"""How many functions libc-start.o may have ahead of __libc_start_main."""
_NOWHERE = 1 << 64


@dataclass(frozen=True)
class UserRules:
    """The patterns of `--user` and `--not-user`, for the names of functions and of modules."""

    user: tuple[str, ...] = ()
    not_user: tuple[str, ...] = ()

    def verdict(self, function: str, module: str, default: bool) -> bool:
        for name in function, module:
            for globs, verdict in (self.not_user, False), (self.user, True):
                if any(fnmatchcase(name, glob) for glob in globs):
                    return verdict
        return default


class UserCode:
    """The user's functions in the main program or in one of their own shared libraries."""

    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols
        self._image = symbols.image
        named = symbols.find("__libc_start_main") if self._image.static else None
        self._libc_start = named.start if named else find_libc_start(self._image)
        self._users_units: dict[int, bool] = {}
        self._other_sections = [
            section
            for section in self._image.sections
            if section.executable and not section.name.startswith(".text")
        ]
        self.uncertain = symbols.stripped and self._libc_start is not None
        """In a stripped static program, libraries linked ahead of libc pass for user code."""

    def owns(self, symbol: Symbol) -> bool:
        if symbol.name == "main":
            return True
        if not self._image.arch.runs:
            return self._firmware.owns(symbol)
        if self._is_scaffolding(symbol):
            return False
        if section := self._own_section(symbol.start):
            return not section.name.startswith("__libc_")
        if self._libc_start and self._is_described_as_users(symbol.start):
            return True
        if symbol.start >= self._end or (
            symbol.start < self._startup.start and self._is_musls(symbol)
        ):
            return False
        return self._symbols.unwind_records.get(symbol.start, 0) < self._first_library_record

    @cached_property
    def _firmware(self) -> "FirmwareCode":
        from tracer.binary.firmware_code import FirmwareCode

        return FirmwareCode(self._symbols)

    def _own_section(self, address: int) -> Section | None:
        found = next((each for each in self._other_sections if each.holds(address)), None)
        # A linker script may give all the code another section's name.
        return None if found and found.holds(self._image.entry) else found

    def _is_musls(self, function: Symbol) -> bool:
        """Many of musl's functions have plain names, but none has an FDE."""
        return self._has_musl and function.start not in self._symbols.unwind_records

    @cached_property
    def _has_musl(self) -> bool:
        """Whether musl is linked in, with code of the user's that does have FDEs."""
        main = self._symbols.find("main")
        described = main is not None and main.start in self._symbols.unwind_records
        return described and self._symbols.find("__init_libc") is not None

    def _is_scaffolding(self, symbol: Symbol) -> bool:
        start = symbol.start
        return bool(
            start in self._startup
            or _GENERATED.match(symbol.name)
            or self._symbols.in_plt(start)
            or any(s.name in _STARTUP_SECTIONS and s.holds(start) for s in self._image.sections)
            or (not symbol.named and pc_thunk_name(self._image, start))
        )

    @cached_property
    def _startup(self) -> range:
        """From crt1.o's `_start` to `frame_dummy`, the last function of crtbegin.o."""
        image = self._image
        if self._symbols.stripped:
            return self._stripped_startup()
        first, last = map(self._symbols.find, ("deregister_tm_clones", "frame_dummy"))
        if first is None or last is None:
            return range(0)
        has_crt1 = find_main(image) or self._symbols.find("_start_c")
        return range(min(image.entry, first.start) if has_crt1 else first.start, last.start + 1)

    def _stripped_startup(self) -> range:
        image = self._image
        # frame_dummy is the constructor that has no FDE.
        listed = pointers_in(image, ".init_array")
        constructors = [each for each in listed if each not in self._symbols.unwind_records]
        if find_main(image) is not None:
            nearby = [a for a in constructors if 0 < a - image.entry < _STARTUP_SIZE]
            return range(image.entry, min(nearby, default=image.entry) + 1)
        if not constructors:
            return range(0)
        earlier = [a for a in self._symbols.unwind_records if a < constructors[0]]
        return range(max(earlier, default=0) + 1, constructors[0] + 1)

    @cached_property
    def _end(self) -> int:
        """The address of the first library function."""
        limit = self._libc_start or _NOWHERE
        if self._libc_start and (self._symbols.stripped or not self._lists_every_file):
            limit = self._start_of_libc(limit)
        if self._symbols.stripped:
            return limit
        functions = [
            function
            for function in self._symbols.functions(self._startup.stop, limit)
            if not self._is_scaffolding(function) and not self._own_section(function.start)
        ]
        # No single name is proof, since users may define `strlen` or `__helper`. Cut where the
        # most evidence agrees, and on a tie give the doubtful functions to the user.
        scores = list(accumulate(map(self._evidence, functions), initial=0))
        cut = max(range(len(scores)), key=lambda index: (scores[index], index))
        return functions[cut].start if cut < len(functions) else limit

    def _start_of_libc(self, libc_start: int) -> int:
        """libc's first object opens with the static helpers of __libc_start_main."""
        function = self._symbols.locate(libc_start)
        end = function.end if function else libc_start
        used = set(mentioned_addresses(self._image, libc_start, end))
        start = libc_start
        for earlier in reversed(
            self._symbols.functions(self._startup.stop, libc_start)[-_HELPERS:]
        ):
            if earlier.name == "main":
                break
            if earlier.start in used and not self._is_scaffolding(earlier):
                start = earlier.start
        return start

    @cached_property
    def _first_library_record(self) -> int:
        records = self._symbols.unwind_records.items()
        later = (record for at, record in records if at >= self._end and not self._own_section(at))
        return min(later, default=_NOWHERE)

    def _evidence(self, function: Symbol) -> int:
        """Positive if the function looks like the user's, negative if like a library's."""
        aliases = self._symbols.table.at(function.start)
        if any(map(self._is_runtime_helper, aliases)):
            return -2
        if self._is_described_as_users(function.start) or function.name == "main":
            return 4
        if self._is_musls(function):
            return -1
        return min(map(self._name_evidence, aliases), default=0)

    def _is_runtime_helper(self, entry: Entry) -> bool:
        """libgcc and libc_nonshared hide their symbols; libstdc++ alone has strong std:: ones."""
        file = self._symbols.table.file_of(entry)
        # ld lists the hidden symbols that it made local under a file with no name.
        if entry.hidden or (file is not None and not file.name):
            return bool(_RESERVED.match(entry.name)) or entry.name in _NONSHARED
        return entry.binding == GLOBAL and bool(_STANDARD_CXX.match(entry.name))

    def _name_evidence(self, entry: Entry) -> int:
        trusted = self._lists_every_file or not self._libc_start
        file = self._symbols.table.file_of(entry) if trusted else None
        if file is not None and _SOURCE.search(file.name):
            return 1
        if _STANDARD_CXX.match(entry.name) or _ALLOCATOR.match(entry.name):
            return -1 if self._libc_start and entry.binding == GLOBAL else 0
        if not self._libc_start:
            return 0 if _RESERVED.match(entry.name) else 1
        if _RESERVED.match(entry.name) or _FENV.match(entry.name):
            return -1
        if entry.binding == LOCAL and not trusted:
            return 0
        return -1 if file and file.name.endswith((".o", ".lo")) else 1

    @cached_property
    def _lists_every_file(self) -> bool:
        """Only ld does. Others list the symbols of libc's objects under the file before them."""
        signature = self._image.contents(self._image.section(".comment"))
        is_gold = self._image.section(".note.gnu.gold-version") is not None
        return not (is_gold or b"LLD" in signature or b"mold" in signature)

    def _is_described_as_users(self, address: int) -> bool:
        """Whether it has debug information, in a unit with none of the runtime's helpers.

        That says nothing where libc.a has debug information too.
        """
        unit = self._unit_at(address)
        if unit is None or (self._libc_start and self._unit_at(self._libc_start) is not None):
            return False
        if unit not in self._users_units:
            spans = (span[:2] for span in self._debug_ranges if span[2] == unit)
            starts = (each.start for span in spans for each in self._symbols.functions(*span))
            entries = (entry for start in starts for entry in self._symbols.table.at(start))
            self._users_units[unit] = not any(map(self._is_runtime_helper, entries))
        return self._users_units[unit]

    def _unit_at(self, address: int) -> int | None:
        position = bisect_right(self._debug_ranges, (address, _NOWHERE))
        _, end, unit = self._debug_ranges[position - 1] if position else (0, 0, 0)
        return unit if address < end else None

    @cached_property
    def _debug_ranges(self) -> list[tuple[int, int, int]]:
        # Damage has its notice from the time of loading.
        with suppress(ValueError, TracerError):
            return sorted(address_ranges(self._image.described))
        return []
