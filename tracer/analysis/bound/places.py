"""The places that keep a node from having a bound."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tracer.analysis.bound.depths import Depths
from tracer.analysis.report.sources import project_name
from tracer.binary.names import plain_name
from tracer.code.graph.assumptions import FORMS
from tracer.code.graph.graph import Node
from tracer.code.graph.linking import Pointer


@dataclass(frozen=True, eq=False)
class OpenPlace:
    """A library call is one place, however much is unknown inside it."""

    kind: str
    """`recursion`, `indirect`, `dynamic` or `external`."""
    subject: Pointer
    """The function that an assumption must name."""
    host: Pointer
    pc: int
    """The instruction in `host` at which it shows."""
    inside: str = ""
    """For an outside function that was found, the kind of a place within it."""

    @cached_property
    def function(self) -> str:
        return name_of(self.subject)

    @property
    def assume(self) -> str:
        """The assumption that closes it, with a word in capitals to fill in."""
        return FORMS[self.kind].format(self.function)

    @property
    def file(self) -> str | None:
        return self._position[0]

    @property
    def line(self) -> int | None:
        return self._position[1]

    @cached_property
    def _position(self) -> tuple[str | None, int | None]:
        module = self.host.module
        line = module.debug_info.line_at(self.pc) if module and not module.foreign else None
        return (project_name(line.file), line.line) if line else (None, None)


def name_of(function: Pointer) -> str:
    """A library's function goes by the name that a source gives it."""
    module = function.module
    is_library = module is None or module.is_library(function.address)
    return plain_name(function.label) if is_library else function.label


class OpenPlaces:
    """Each node's places are the bits of a number, since a library has many of both."""

    def __init__(self, depths: Depths) -> None:
        self._depths = depths
        self._places: list[OpenPlace] = []
        self._numbers: dict[tuple[object, ...], int] = {}
        self._bits: dict[Node, int] = {}
        self._inside: dict[Node, str] = {}
        for members in depths.components:
            self._note_libraries([node for node in members if node.is_library])
            bits = 0
            for node in members:
                for place in self._own(node):
                    bits |= 1 << self._number(place)
                for edge in node.edges:
                    bits |= self._bits.get(edge.callee, 0)
            self._bits |= dict.fromkeys(members, bits)

    def is_open(self, node: Node) -> bool:
        return bool(self._bits[node]) or node in self._inside

    def of(self, node: Node) -> list[OpenPlace]:
        """One call of each outside function stands for the others."""
        digits = enumerate(reversed(f"{self._bits[node]:b}"))
        places = [self._places[number] for number, digit in digits if digit == "1"]
        if node in self._inside:
            function = node.function
            places.append(
                OpenPlace("external", function, function, function.address, self._inside[node])
            )
        places.sort(key=lambda place: place.pc)
        firsts = {p.function: p for p in reversed(places) if p.kind == "external"}
        return [p for p in places if p.kind != "external" or firsts[p.function] is p]

    def _number(self, place: OpenPlace) -> int:
        key = place.kind, place.subject, place.host, place.pc
        if key not in self._numbers:
            self._numbers[key] = len(self._places)
            self._places.append(place)
        return self._numbers[key]

    def _note_libraries(self, members: list[Node]) -> None:
        for node in members:
            kinds = [gap.kind for gap in node.gaps] + ["recursion"] * (
                node in self._depths.unlimited
            )
            kinds += (self._inside[e.callee] for e in node.edges if e.callee in self._inside)
            if kinds:
                self._inside |= dict.fromkeys(members, kinds[0])
                return

    def _own(self, node: Node) -> Iterator[OpenPlace]:
        if node.is_library:
            return
        function = node.function
        for gap in node.gaps:
            yield OpenPlace(
                gap.kind, function, function, gap.pc, gap.kind * (gap.kind == "external")
            )
        if call := self._depths.unlimited.get(node):
            yield OpenPlace("recursion", function, call.caller.function, call.pc)
        for _, callee, pc in node.edges:
            if callee in self._inside:
                inside = self._inside[callee] if callee.function.module else ""
                yield OpenPlace("external", callee.function, function, pc, inside)
