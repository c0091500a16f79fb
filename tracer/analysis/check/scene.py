"""The run as it stands when the machine grows suspicious: names for its places and its bytes."""

from collections.abc import Iterator, Sequence
from itertools import dropwhile
from typing import NamedTuple

from tracer.analysis.check._machine import Shadow
from tracer.analysis.check.findings import Cycle, Location
from tracer.analysis.check.functions import FunctionFacts, Local
from tracer.analysis.check.model import FrameState, Suspicion
from tracer.analysis.check.stacks import Stacks
from tracer.analysis.check.subscripts import Subscripts
from tracer.analysis.repeats import fold_repeats
from tracer.binary.dwarf.types import Type, part_at
from tracer.binary.sources import is_system_file
from tracer.code.inlining import SourceCall, source_calls
from tracer.record.events import Via
from tracer.text import counted
from tracer.trace.program import Program

_INNER_CYCLES, _OUTER_CYCLES = 10, 4


class Holding(NamedTuple):
    """Something that a frame keeps."""

    start: int
    size: int
    name: str
    """`int cells[4]`, `saved ebp`."""
    local: Local | None = None

    @property
    def end(self) -> int:
        return self.start + self.size

    def part(self, address: int, size: int) -> tuple[str, Type | None]:
        """The member or element at an address, as `cells[3]`, and its type."""
        if self.local is None:
            return self.name, None
        part = part_at(
            self.local.variable.type, address - self.start, min(size, self.end - address)
        )
        fields = f".{part.fields[0].name}" if len(part.fields) == 1 else ""
        return self.local.variable.name + part.path + fields, part.type


class Scene:
    def __init__(self, program: Program, shadow: Shadow) -> None:
        self.program, self.arch, self.shadow = program, program.arch, shadow
        self.subscripts = Subscripts(program)
        self.stacks = Stacks()
        self._facts: dict[int, FunctionFacts] = {}

    def facts(self, function: int) -> FunctionFacts:
        if function not in self._facts:
            self._facts[function] = FunctionFacts(self.program, self.program.functions[function])
        return self._facts[function]

    def name(self, function: int) -> str:
        return self.program.functions[function].name

    def is_user(self, frame: FrameState) -> bool:
        return self.program.functions[frame.function].user

    def user_frames(self, suspicion: Suspicion) -> Iterator[FrameState]:
        """Innermost first."""
        return filter(self.is_user, suspicion.frames)

    def source_calls(self, pc: int) -> list[SourceCall]:
        """Innermost first. What a system header inlines counts as the line that calls it."""
        function = self.program.function_at(pc)
        name = (self.program.name_at(pc) or f"{pc:#x}").partition("+")[0].partition("-")[0]
        module = self.program.module_at(pc)
        linked = pc - module.bias if module else pc
        calls = source_calls(
            self.program.debug_info(module), function.name if function else name, linked
        )
        return list(
            dropwhile(lambda c: c.inlined and c.line and is_system_file(c.line.file), calls)
        )

    def location(self, pc: int) -> Location:
        return self._location(self.source_calls(pc)[0])

    def source(self, pc: int, number: int | None = None) -> str:
        """The text of an instruction's line, or of another in the same file."""
        line = self.source_calls(pc)[0].line
        line = line and line._replace(line=number or line.line)
        lines = self.program.source_lines(line.file) if line else []
        return lines[line.line - 1].strip() if line and line.line <= len(lines) else ""

    def calls(self, suspicion: Suspicion, pc: int) -> tuple[Cycle, ...]:
        """The user's open calls, and each library function that one of them called."""
        places: list[tuple[int, int]] = []
        callee = None
        for frame in suspicion.frames:
            if not self.is_user(frame):
                callee = frame
                continue
            if callee and (places or suspicion.library is not None):
                places.append((callee.function, 0))
            function = self.program.functions[frame.function]
            first = not any(at for _, at in places[:2]) and function.start <= pc < function.end
            places.append((frame.function, pc if first else frame.pc))
            callee = None
        folded = fold_repeats(places)
        hidden = folded[_INNER_CYCLES:-_OUTER_CYCLES]
        del folded[_INNER_CYCLES : _INNER_CYCLES + len(hidden)]
        cycles = [
            Cycle(sum((self._calls(*at) for at in turn), ()), times) for turn, times in folded
        ]
        cycles = [
            c
            for cycle in cycles
            for c in ([cycle] if cycle.times > 1 else [Cycle((f,)) for f in cycle.frames])
        ]
        if hidden:
            more = counted(sum(len(turn) * times for turn, times in hidden), "more call")
            cycles.insert(-_OUTER_CYCLES, Cycle((Location(f"… {more}", None, None),)))
        return tuple(cycles)

    def holdings(self, frame: FrameState) -> list[Holding]:
        """From high addresses down. Of variables that share bytes, the largest in scope."""
        word, names = self.arch.word, self.arch.registers
        found = [Holding(at, word, f"saved {names[register]}") for register, at in frame.saved]
        if frame.canary:
            found.append(Holding(frame.canary, word, "stack canary"))
        if frame.via != Via.START:
            found.append(Holding(frame.cfa - word, word, "return address"))
        in_scope = self.facts(frame.function).in_scope(frame.pc)
        by_start = {local.start(frame): local for local in sorted(in_scope, key=lambda v: v.size)}
        found += [Holding(at, v.size, v.variable.declaration, v) for at, v in by_start.items()]
        return sorted(found, key=lambda holding: -holding.start)

    def owner(
        self, frames: Sequence[FrameState], address: int
    ) -> tuple[FrameState, Holding | None] | None:
        """The user frame that an address is in, and what it holds there."""
        for frame in frames:
            if not self.is_user(frame):
                if address < frame.cfa and frame is not frames[0] and address >= frame.sp:
                    return None
                continue
            # Only a frame that lies near the address can have an argument there.
            near = address < frame.cfa + (self.facts(frame.function).argument_bytes() or 0)
            for holding in self.holdings(frame) if near else ():
                if holding.start <= address < holding.end:
                    return frame, holding
            if frame.sp - self.arch.red_zone <= address < frame.cfa:
                return frame, None
        return None

    def _calls(self, function: int, pc: int) -> tuple[Location, ...]:
        if not pc:
            return (Location(self.name(function), None, None),)
        return tuple(map(self._location, self.source_calls(pc)))

    def _location(self, call: SourceCall) -> Location:
        if call.line is None:
            return Location(call.name, None, None)
        return Location(call.name, self.program.path(call.line.file), call.line.line)
