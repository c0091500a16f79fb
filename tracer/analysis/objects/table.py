"""Finds the object that holds an address at a step."""

from bisect import bisect_right
from collections import defaultdict
from functools import cache
from operator import attrgetter

from elftools.elf.constants import SH_FLAGS

from tracer.analysis.objects.model import Object
from tracer.binary.globals import global_at
from tracer.binary.names import demangle, origin
from tracer.binary.symbols import Symbol
from tracer.record.recording import Module
from tracer.trace.program import Program

_born = attrgetter("born")


class Objects:
    """Globals are known from the program alone. `history.objects_of` adds what a run recorded."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self.recorded: list[Object] = []
        """In the order of their birth."""
        self._by_start: dict[int, list[Object]] = defaultdict(list)
        self._starts: dict[int, dict[int, set[int]]] = {}
        """The starts of blocks, by the bits of a chunk size that holds them, and by chunk."""
        self._global = cache(self._describe_global)

    def at(self, address: int, step: int) -> Object | None:
        """A block counts until its bytes are reused, and has the address just past its end."""
        for bits, chunks in self._starts.items():
            for start in chunks.get(address >> bits, ()):
                if start <= address:
                    blocks = self._by_start[start]
                    block = blocks[bisect_right(blocks, step, key=_born) - 1]
                    if block.born <= step < block.replaced and address <= start + block.size_at(
                        step
                    ):
                        return block
        return self.global_at(address)

    def recorded_at(self, address: int, step: int) -> Object | None:
        held = self.at(address, step) if self.recorded else None
        return held if held and held.born <= step else None

    def global_at(self, address: int) -> Object | None:
        module = self._program.module_at(address)
        symbols = module and self._program.symbols(module)
        found = module and symbols and global_at(symbols, address - module.bias)
        return self._global(module, found) if module and found else None

    def existing(self, step: int) -> list[Object]:
        """Those that are recorded at a step, with the freed blocks that are not reused yet."""
        born = self.recorded[: bisect_right(self.recorded, step, key=_born)]
        return [each for each in born if step < each.replaced]

    def add(self, new: Object) -> None:
        self.recorded.append(new)
        if new.number:
            self._by_start[new.address].append(new)
            self.index(new)

    def index(self, block: Object) -> None:
        """A block is new, or has grown."""
        bits = max(block.size.bit_length() + 2, 8) // 3 * 3
        chunks = self._starts.setdefault(bits, {})
        for chunk in {block.address >> bits, block.address + block.size >> bits}:
            chunks.setdefault(chunk, set()).add(block.address)

    def _describe_global(self, module: Module, symbol: Symbol) -> Object:
        info, symbols = self._program.debug_info(module), self._program.symbols(module)
        assert info is not None and symbols is not None
        name, type = info.static_variable(symbol.start) or (origin(demangle(symbol.name)), None)
        size, sections = symbol.end - symbol.start, symbols.image.sections
        section = next(
            s for s in sections if s.flags & SH_FLAGS.SHF_ALLOC and s.holds(symbol.start)
        )
        is_constant = not section.flags & SH_FLAGS.SHF_WRITE or ".rel.ro" in section.name
        # The optimiser may keep a variable in fewer bytes than its type has.
        type = type if type and 0 < type.size <= size else None
        return Object(symbol.start + module.bias, size, 0, name, type, is_constant, defined=size)
