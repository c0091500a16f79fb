"""Names what a pointer leads to."""

import json
import re
from bisect import bisect_right
from functools import cache, cached_property
from pathlib import PurePosixPath

from tracer.analysis.layout.model import Layout
from tracer.analysis.snapshot._tracks import Place
from tracer.analysis.snapshot.names import key_of
from tracer.binary.names import demangle
from tracer.binary.symbols import Symbols
from tracer.binary.usercode import UserCode
from tracer.trace.trace import Trace

_TOP = (1 << 64) - 1
_LONGEST_STRING = 4096
_SHOWN_CHARACTERS = 32
_RESERVED = re.compile(r"_[_A-Y]")
# gcc numbers static locals through the whole file.
_SERIAL = re.compile(r"\.\d+$")
_TEXT = re.compile(rb"[^\0-\x06\x0e-\x1a\x7f]*\0")


class Places:
    """Only the user's own data is told apart in detail: the layout of the rest is libc's."""

    def __init__(self, trace: Trace) -> None:
        self.line = _place(0, 0, "__LINE__")
        self._program = program = trace.program
        own = {n: e for n, e in enumerate(trace.executions) if e.catalog is program.catalog}
        main_stack = trace.part(min(own)).state_at(own[min(own)].step).stacks[:1]
        heaps = {heap for each in own.values() if each.ending for heap in each.ending.heaps}
        self._zones = [
            *((module.start, module.end + 1, "&library") for module in program.modules),
            *((start, end, "&stack") for start, end in main_stack),
            *((start, end + 1, "&heap") for start, end in heaps),
        ]
        self._user_code = cache(UserCode)
        self._starts: list[int] = []
        self._known: list[Place] = []

    def at(self, address: int) -> Place:
        position = bisect_right(self._starts, address)
        if position and address < self._known[position - 1].end:
            return self._known[position - 1]
        place = self._find(address)
        self._starts.insert(position, place.start)
        self._known.insert(position, place)
        return place

    def _find(self, address: int) -> Place:
        module = self._program.module_at(address) or self._program.module_at(address - 1)
        if module and (symbols := self._program.symbols(module)):
            return self._in_file(symbols, address, module.bias)
        edges = [0, _TOP, *(edge for zone in self._zones for edge in zone[:2])]
        start = max(edge for edge in edges if edge <= address)
        end = min((edge for edge in edges if edge > address), default=_TOP)
        names = (name for low, high, name in self._zones if low <= address < high)
        return _place(start, end, next(names, None))

    def _in_file(self, symbols: Symbols, address: int, bias: int) -> Place:
        linked = address - bias
        if found := symbols.object_at(linked):
            name = demangle(_SERIAL.sub("", found.name)).partition("@")[0]
            start, end = found.start + bias, max(found.end + bias, address + 1)
            # Reserved names are libc's in a static program, and the linker's.
            if not _RESERVED.match(name) or name.startswith(("__func", "__compound")):
                return Place(start, end, key_of(name), f"&{name}", has_offsets=True)
        return _place(address, address + 1, self._unsized(symbols, linked, found is not None))

    def _unsized(self, symbols: Symbols, linked: int, reserved: bool) -> str:
        if symbols.in_plt(linked):
            return "&library"
        if function := symbols.locate(linked):
            if not self._user_code(symbols).owns(function):
                return "&library"
            return f"&{demangle(function.name)}" if function.named else "&code"
        section = next((s.name for s in symbols.image.sections if s.holds(linked)), "")
        if section.startswith(".got"):
            return "&GOT"
        if reserved:
            return "&library"
        if section.startswith(".rodata"):
            text = _TEXT.match(symbols.image.read(linked, _LONGEST_STRING))
            return self._string(text[0][:-1]) if text else "&constant"
        # A pointer may lead one past the end of an array.
        before = symbols.object_at(linked - 1)
        return f"&{demangle(_SERIAL.sub('', before.name))}+end" if before else "&data"

    def _string(self, data: bytes) -> str:
        text = data.decode(errors="backslashreplace")
        if PurePosixPath(text).name in self._source_names:
            return "__FILE__"
        rest = f"~{key_of(text) % 10**6:06}" if len(text) > _SHOWN_CHARACTERS else ""
        return json.dumps(text[:_SHOWN_CHARACTERS], ensure_ascii=False) + rest

    @cached_property
    def _source_names(self) -> set[str]:
        program = self._program
        lines = (program.line_at(f.start) for f in program.functions if f.user)
        files = [*program.header.digests, *(line.file for line in lines if line)]
        return {PurePosixPath(file).name for file in files}


def slot_places(layout: Layout, function: str) -> dict[int, Place]:
    """By offset, what to call a pointer into each slot of a frame."""
    names = {
        slot.offset: slot.name if slot.variable else f"[cfa{slot.offset:+}]"
        for slot in layout.slots
    }
    return {offset: _place(0, 0, f"&{name} in {function}") for offset, name in names.items()}


def _place(start: int, end: int, name: str | None) -> Place:
    return Place(start, end, key_of(name), name)
