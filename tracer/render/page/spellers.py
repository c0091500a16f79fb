"""What compiled code asks for when it meets a value that it has no text for yet."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tracer.analysis.addresses import CallStack, Description
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.literals import scalar_text
from tracer.analysis.objects.history import objects_of
from tracer.analysis.objects.table import Objects
from tracer.binary.dwarf.types import Type, UnionChoice
from tracer.render.cells import Cells
from tracer.render.listing.arguments import CallSpeller
from tracer.render.listing.calls import bare_name
from tracer.render.page._calls import Call, Kind, Subject
from tracer.render.page._stores import Pool
from tracer.render.page.captions import Captions
from tracer.render.page.shapes import Shapes
from tracer.render.values import Values
from tracer.targets.conventions import Argument
from tracer.trace.program import Program
from tracer.trace.schema import slot_names
from tracer.trace.state import OpenFrame, State
from tracer.trace.trace import Trace

Places = tuple[tuple[int, int, int], ...]
"""For each value: its register's slot or -1, its offset from the CFA, and its size."""


class NotingState(State):
    """Notes what is read outside the stacks: a text that shows such bytes cannot be used again."""

    def __init__(self, program: Program) -> None:
        super().__init__(program.header.arch, program.functions, writers=True)
        self.read_outside: list[tuple[int, int]] = []

    def read(self, address: int, size: int) -> bytes:
        if not any(start <= address < end for start, end in self.stacks):
            self.read_outside.append((address, size))
        return super().read(address, size)


class NotingValues(Values):
    """A pointer is shown by its target, so this notes the addresses that it looks into."""

    def __init__(
        self, layouts: Layouts, state: State, stack: Callable[[], CallStack], objects: Objects
    ) -> None:
        super().__init__(layouts, state, stack, objects=objects)
        self.targets: set[int] = set()

    def describe(self, address: int, size: int = 1, unions: UnionChoice = "whole") -> Description:
        self.targets.add(address)
        return super().describe(address, size, unions)


class Passing(NamedTuple):
    """Where a function's values travel. None means that every call needs a look of its own."""

    arguments: Places | None = None
    result: Places | None = None
    name: str = ""
    numbers: list[tuple[str, Type]] | None = None
    """If all the arguments are plain numbers, their names and types."""
    number: Type | None = None
    """The result's type, if it is one."""


class Speller:
    """`stack` gives the one that runs."""

    def __init__(self, trace: Trace, texts: Pool, stack: Callable[[], CallStack]) -> None:
        self._program, layouts = trace.program, Layouts.of(trace)
        self.state = state = NotingState(trace.program)
        objects = objects_of(trace, layouts)
        self._values = values = NotingValues(layouts, state, stack, objects)
        self.shapes = Shapes(layouts, values.addresses, texts)
        self.captions = Captions(layouts, state, stack, objects)
        self._cells, self._slots = Cells(layouts.program, state, values), slot_names(state.arch)
        self._frames: Sequence[OpenFrame] = ()
        self._result_places: dict[Kind, str] = {}
        self._calls = CallSpeller(layouts, state, lambda: self._frames, objects)

    def cell(self, call: Call, subject: Subject) -> tuple[int, str, bool, bool, set[int]]:
        """A row's slot and value; whether it is stale, and a pointer; and what it points into."""
        assert subject.row is not None
        targets = self._values.targets = set()
        cell = self._cells.cell(subject.row, call.frame)
        slot = subject if cell.row is subject.row else self.shapes.subject(cell.row)
        return slot.number, cell.value, cell.stale, cell.points_to is not None, targets

    def function_name(self, index: int) -> str:
        return self._program.short_name(self._program.functions[index]) if index >= 0 else ""

    def passing(self, call: Call) -> Passing:
        signature = self._program.model(call.frame.function).signature if call.is_user else None
        if signature is None:
            return Passing()
        given, returned = signature.arguments, signature.result
        arguments = None if signature.variadic else self._places(given)
        is_void = not returned or (returned.type and not returned.type.size and not returned.places)
        result = self._places([returned]) if returned and not is_void else ()
        named = [(each.name, type) for each in given if each.name and (type := _number(each))]
        numbers = named if arguments is not None and len(named) == len(given) else None
        number = _number(returned) if returned and result else None
        return Passing(arguments, result, bare_name(call.name), numbers, number)

    def label(self, call: Call, passing: Passing, datas: list[bytes]) -> str:
        """`add(x=3, y=5)`."""
        if passing.numbers is not None:
            pairs = zip(passing.numbers, datas, strict=False)
            texts = [f"{name}={scalar_text(type, data)}" for (name, type), data in pairs]
            return f"{passing.name}({', '.join(texts)})"
        self._frames = call.chain
        found = self._calls.arguments()
        return call.name if found is None else f"{bare_name(call.name)}({', '.join(found)})"

    def result(self, call: Call, passing: Passing, datas: list[bytes]) -> tuple[str, str]:
        """The value and its place, as `8` and `in eax`."""
        if passing.number and call.kind in self._result_places:
            return scalar_text(passing.number, datas[0]), self._result_places[call.kind]
        self._frames = call.chain
        value, self._result_places[call.kind] = self._calls.result()
        return value, self._result_places[call.kind]

    def _places(self, values: Sequence[Argument]) -> Places | None:
        """None unless each lies whole in one general or vector register, or in a stack word."""
        found = []
        for value in values:
            if len(value.places) != 1 or value.indirect or value.promoted or value.constant:
                return None
            place = value.places[0]
            size = value.type.size if value.type else place.size
            is_extended = place.register in self._program.target.extended_registers
            if not 0 < size == place.size <= 8 or is_extended:
                return None
            if place.register and place.register not in self._slots:
                return None
            slot = self._slots.index(place.register) if place.register else -1
            found.append((slot, place.offset, size))
        return tuple(found)


def _number(value: Argument) -> Type | None:
    return value.type if value.type and value.type.plain.kind in ("base", "enum") else None
