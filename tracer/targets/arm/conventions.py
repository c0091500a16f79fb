"""The Arm procedure call standard (AAPCS32, 6.4 and 6.5), and its variant for an FPU (7.1)."""

from dataclasses import dataclass, replace

from tracer.arch import CORTEX_M
from tracer.binary.dwarf.types import Type
from tracer.targets import placing
from tracer.targets.conventions import Convention, Place, Prototype, Signature
from tracer.targets.firmware import WORD

_INTEGERS = ("r0", "r1", "r2", "r3")
_MOST_FLOATS = 4


@dataclass(frozen=True, eq=False)
class _Rules(Convention):
    def apply(self, prototype: Prototype) -> Signature:
        return _Placer(self, prototype).signature()


class _Placer(placing.Placer):
    word = WORD

    def argument(self, type: Type) -> tuple[Place, ...]:
        alignment = min(placing.alignment(type), 2 * WORD)
        if unit := self._float_size(type):
            return self._in_vectors(type, unit) or self.push(type.size, alignment)
        if alignment > WORD and len(self.integers) % 2:
            del self.integers[0]
        # A value is split only while nothing has gone to the stack.
        if self.stack and type.size > WORD * len(self.integers):
            self.integers.clear()
        return self.spread(type.size, alignment)

    def result(self, type: Type) -> tuple[Place, ...] | None:
        if self._float_size(type):
            return placing.in_words(self.rules.vectors, type.size, WORD)
        is_composite = placing.is_record(type) or type.plain.encoding == "complex"
        if is_composite and type.size > WORD:
            return None
        return placing.in_words(_INTEGERS, type.size, WORD)

    def _float_size(self, type: Type) -> int:
        """That of each of up to four like floats that make up a type, if the FPU takes it."""
        if not self.rules.vectors or self.prototype.variadic or type.size > 8 * _MOST_FLOATS:
            return 0
        scalars = [scalar for _, scalar, _ in placing.scalars(type)]
        sizes = {placing.alignment(each) if placing.is_floating(each) else 0 for each in scalars}
        unit = sizes.pop() if len(sizes) == 1 else 0
        return unit if type.size <= unit * _MOST_FLOATS else 0

    def _in_vectors(self, type: Type, unit: int) -> tuple[Place, ...]:
        """The lowest run of free registers, so a float may fill the gap before a double."""
        every = self.rules.vectors
        for first in range(0, len(every), max(unit // WORD, 1)):
            places = placing.in_words(every[first:], type.size, WORD)
            names = {place.register for place in places}
            if WORD * len(names) >= type.size and names.issubset(self.vectors):
                self.vectors = [name for name in self.vectors if name not in names]
                return places
        self.vectors.clear()
        return ()


BASE = _Rules("aapcs", CORTEX_M.callee_saved, _INTEGERS, static_chain="r12", standard=True)
CONVENTIONS = BASE, replace(BASE, vectors=tuple(f"s{number}" for number in range(16)))
