"""The instructions of one ELF file, lifted as they are asked for."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING

from tracer.arch import Arch
from tracer.binary.symbols import Symbols
from tracer.targets import target_of
from tracer.targets.effects import Instruction

if TYPE_CHECKING:
    from tracer.binary.dwarf.info import DebugInfo

_MOST_TAIL_CALLS = 4


class Instructions:
    """Addresses are link-time ones plus `bias`.

    Of a library, a trace keeps only the instructions that ran: it has `read`, and no `symbols`.
    """

    def __init__(
        self,
        arch: Arch,
        read: Callable[[int, int], bytes],
        symbols: Symbols | None = None,
        debug_info: "Callable[[], DebugInfo | None]" = lambda: None,
        bias: int = 0,
    ) -> None:
        self.arch, self.target = arch, target_of(arch)
        self.read, self.symbols, self.debug_info, self.bias = read, symbols, debug_info, bias
        self._instructions: dict[int, Instruction] = {}
        self._lift = (symbols and self.target.lifter(symbols)) or self._lift_alone
        self.popped_bytes = cache(self._popped_bytes)
        self._addresses = lru_cache(64)(self._find_addresses)

    def instruction_at(self, pc: int) -> Instruction | None:
        found = self._instructions.get(pc)
        if found is None:
            found = self._lift(pc)
            if found:
                self._instructions[pc] = found
        return found

    def instructions(self, span: range) -> Iterator[Instruction]:
        """In address order, past literal pools and tables, up to the first that is invalid."""
        pc = span.start
        while pc in span:
            if instruction := self.instruction_at(pc):
                yield instruction
                pc = instruction.end
            elif data := self.symbols and self.symbols.data_at(pc - self.bias):
                pc = data.stop + self.bias
            else:
                return

    def extent(self, address: int) -> range:
        """The function that holds an address, or from which its cold part was cut; or nothing."""
        symbol = self.symbols and self.symbols.locate(address - self.bias)
        return range(symbol.start + self.bias, symbol.end + self.bias) if symbol else range(0)

    def belongs(self, pc: int, function: range) -> bool:
        """Whether an address is in a function or one of its cold parts."""
        return pc in function or (bool(whole := self.extent(pc)) and whole.start == function.start)

    def addresses(self, span: range) -> list[int]:
        """Those of the instructions in a range. It is quicker than lifting them."""
        return self._addresses(span.start, span.stop)

    def before(self, pc: int, most: int) -> Iterator[Instruction]:
        """The instructions that lie before `pc` in its function, the nearest first."""
        span = self.extent(pc)
        addresses = self.addresses(span) if pc in span else []
        position = bisect_left(addresses, pc)
        earlier = addresses[max(position - most, 0) : position]
        return filter(None, map(self.instruction_at, reversed(earlier)))

    def after(self, start: Instruction, most: int = 40) -> Iterator[Instruction]:
        """The instructions after this one, through calls, up to and with a jump or return."""
        pc, end = start.end, self.extent(start.address).stop
        for _ in range(most):
            if pc == end or not (instruction := self.instruction_at(pc)):
                return
            yield instruction
            if instruction.is_jump or not instruction.goes_on:
                return
            pc = instruction.end

    def thunk_register(self, address: int | None) -> str:
        """The register into which the function at `address` copies its return address, if so."""
        return self.target.thunk_register(self.read(address, 4)) if address else ""

    def calls_function(self, instruction: Instruction) -> bool:
        """A call to a thunk is only a way to read the program counter."""
        return instruction.is_call and not self.thunk_register(instruction.target)

    def changed_by(self, instruction: Instruction) -> frozenset[str]:
        """The registers that may change; across a call, all that no callee preserves."""
        if not instruction.is_call:
            return instruction.writes
        register = self.thunk_register(instruction.target)
        return frozenset({register}) if register else self._caller_saved

    def call_sites(self, callee: int) -> Iterator[int]:
        """Where this file may call a function directly."""
        for section in self.symbols.image.sections if self.symbols else ():
            if section.executable and self.symbols:
                code = self.symbols.image.contents(section)
                yield from self.target.direct_calls(code, section.address + self.bias, callee)

    def _lift_alone(self, pc: int) -> Instruction | None:
        return self.target.lift(self.read(pc, self.target.longest_instruction), pc)

    def _popped_bytes(self, start: int, hops: int = _MOST_TAIL_CALLS) -> int | None:
        """What a function, or one that it jumps to, removes as it returns; None if unseen."""
        span, exits = self.extent(start), []
        for instruction in self.instructions(range(start, span.stop)):
            if instruction.is_return:
                return self.removed_by(instruction)
            if not instruction.goes_on and instruction.target and instruction.target not in span:
                exits.append(instruction.target)
        found = (self._popped_bytes(target, hops - 1) for target in exits[:2] if hops)
        return next((pops for pops in found if pops is not None), None)

    def removed_by(self, ret: Instruction) -> int:
        """The bytes that a return removes from above the return address."""
        if self.target.link_register:
            return 0
        return (ret.adds_to(self.arch.sp) or 0) + self.target.entry_sp

    @cached_property
    def _caller_saved(self) -> frozenset[str]:
        every = {*self.arch.registers, *self.target.vector_registers}
        return frozenset(every - {*self.arch.callee_saved, self.arch.sp})

    def _find_addresses(self, start: int, end: int) -> list[int]:
        if not self.arch.runs:
            return [instruction.address for instruction in self.instructions(range(start, end))]
        code = self.symbols.image.read(start - self.bias, end - start) if self.symbols else b""
        return [address for address, _, _ in self.target.disassemble(code, start)]
