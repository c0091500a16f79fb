"""Follows the calls of `malloc` and its kin that are made for user code."""

import re
from collections.abc import Callable
from typing import NamedTuple

from tracer.machine.cpu import Cpu
from tracer.machine.memory import BadAddress, Memory
from tracer.record.events import Via
from tracer.record.objects import Objects

_SIZE_ARGUMENT = {
    "malloc": 0, "valloc": 0, "pvalloc": 0, "calloc": 1, "realloc": 1, "memalign": 1,
    "aligned_alloc": 1, "posix_memalign": 2, "free": 0,
}  # fmt: skip
ALLOCATORS = frozenset(_SIZE_ARGUMENT)
"""Every other way to get a block, such as `new`, ends in one of these."""

# The other library functions whose blocks belong to their caller.
_HANDS_OVER = re.compile(
    r"(reallocarray|(str|strn|wcs)dup|v?asprintf|getline|getdelim|realpath|canonicalize_file_name"
    r"|getcwd|get_current_dir_name|scandir(64)?|backtrace_symbols|tsearch)$"
)


class _Request(NamedTuple):
    cfa: int
    name: str
    first: int
    """Its first argument."""
    size: int
    number: int
    """That of the block which `realloc` was given, if that is recorded."""
    is_recorded: bool


class Allocators:
    """`library_calls` is the monitor's."""

    def __init__(
        self, cpu: Cpu, memory: Memory, objects: Objects, library_calls: Callable[[], list[str]]
    ) -> None:
        self._cpu, self._memory, self._objects = cpu, memory, objects
        self._library_calls = library_calls
        self._requests: dict[int, _Request] = {}

    def entered(self, thread: int, name: str) -> bool:
        """The CPU is at the start of an allocator. Gives whether its return has to be reported."""
        if thread in self._requests:
            return False
        first, objects = self._argument(0), self._objects
        if name == "free":
            if objects.is_block(first):
                objects.freed(first)
            return False
        number = objects.begin_move(first) if name == "realloc" and objects.is_block(first) else 0
        size = self._argument(_SIZE_ARGUMENT[name]) * (first if name == "calloc" else 1)
        is_recorded = bool(number) or _is_for_user(self._library_calls())
        cfa = self._cpu.sp + self._cpu.arch.word
        self._requests[thread] = _Request(cfa, name, first, size, number, is_recorded)
        return True

    def left(self, thread: int, cfa: int, via: int) -> None:
        request = self._requests.get(thread)
        if request is None or request.cfa != cfa:
            return
        del self._requests[thread]
        if via != Via.RET or not request.is_recorded:
            return
        address = self._cpu["rax" if self._cpu.arch.word == 8 else "eax"]
        if request.name == "posix_memalign":
            address = 0 if address & 0xFFFF_FFFF else self._word_at(request.first)
        if request.number:
            self._objects.end_move(request.first, request.number, address, request.size)
        elif address:
            moved = Via.REALLOC if request.name == "realloc" and request.first else Via.MALLOC
            how = Via.CALLOC if request.name == "calloc" else moved
            self._objects.allocated(address, request.size, how)

    def _argument(self, number: int) -> int:
        cpu = self._cpu
        if cpu.arch.word == 8:
            return cpu[("rdi", "rsi", "rdx")[number]]
        return self._word_at(cpu.sp + 4 + 4 * number)

    def _word_at(self, address: int) -> int:
        try:
            return self._memory.read_word(address)
        except BadAddress:
            return 0


def _is_for_user(calls: list[str]) -> bool:
    """`calls` leads from the allocator out to the function that user code called."""
    if len(calls) == 1:
        return True
    if any(name.startswith("operator new") for name in calls):
        return "std::" in calls[-1] or calls[-1].startswith("operator new")
    # `getline` may be the first to read its stream, which then gets a buffer of its own.
    is_stream = any("doalloc" in name for name in calls)
    return bool(calls and _HANDS_OVER.match(calls[-1])) and not is_stream
