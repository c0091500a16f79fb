"""ILP32, the integer calling convention of the RISC-V psABI (2.1)."""

from dataclasses import dataclass

from tracer.arch import RV32
from tracer.binary.dwarf.types import Type
from tracer.targets import placing
from tracer.targets.conventions import Convention, Place, Prototype, Signature
from tracer.targets.firmware import WORD

_INTEGERS = tuple(f"a{number}" for number in range(8))


@dataclass(frozen=True, eq=False)
class _Rules(Convention):
    def apply(self, prototype: Prototype) -> Signature:
        return _Placer(self, prototype).signature()


class _Placer(placing.Placer):
    word = WORD

    def by_address(self, type: Type) -> bool:
        return type.plain.by_reference or type.size > 2 * WORD

    def argument(self, type: Type) -> tuple[Place, ...]:
        return self.spread(type.size, placing.alignment(type))

    def result(self, type: Type) -> tuple[Place, ...] | None:
        return None if self.by_address(type) else placing.in_words(_INTEGERS, type.size, WORD)


CONVENTIONS = (_Rules("ilp32", RV32.callee_saved, _INTEGERS, static_chain="t2", standard=True),)
