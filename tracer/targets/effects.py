"""What an instruction does, in terms that hold for any instruction set.

An effect on a `Memory` target is a store, and one with a `Memory` source is a load.
"""

import operator
from collections.abc import Callable, Mapping
from enum import Enum, auto
from typing import Literal, NamedTuple


class Register(NamedTuple):
    """`size` bytes of a register, which goes by its full name: `al` is `Register("rax", 1)`."""

    name: str
    size: int
    shift: int = 0
    """The bits below the part that is meant."""


class Constant(NamedTuple):
    value: int
    """Signed."""


class Memory(NamedTuple):
    """`size` bytes at `base + index * scale + offset`. With no base, the address is absolute."""

    base: str
    offset: int
    size: int
    index: str = ""  # type: ignore[assignment]
    scale: int = 1
    thread_local: bool = False
    """The address counts from the thread's own block."""


Operand = Register | Constant | Memory


class Op(Enum):
    COPY = auto()
    """A narrower source is widened with zeros."""
    SIGN_EXTEND = auto()
    MERGE = auto()
    """Copies the source into some of the target's bytes."""
    ADDRESS = auto()
    """Takes the address of its `Memory` source, and loads nothing."""
    ADD = auto()
    SUB = auto()
    AND = auto()
    OR = auto()
    XOR = auto()
    SHL = auto()
    SHR = auto()
    SAR = auto()
    SHUFFLE = auto()
    """Rearranges the bits of its sources."""
    DIVIDE = auto()
    COMPUTE = auto()
    """Other arithmetic, whose whole result depends on every source."""
    COMPARE = auto()
    TEST = auto()
    """Like COMPARE it has no target, and sets the flags: from the bits that its sources share."""
    OTHER = auto()
    """Nothing is known but what it reads and writes."""


ARITHMETIC: dict[Op, Callable[[int, int], int]] = {
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.XOR: operator.xor,
    Op.SHL: lambda value, bits: value << bits if 0 <= bits < 64 else 0,
}
"""The operations whose low bits do not depend on the size of a word."""


class Effect(NamedTuple):
    """`target = op(*sources)`. An operation in place names its target as the first source too."""

    op: Op
    target: Register | Memory | None
    sources: tuple[Operand, ...] = ()


class Flow(Enum):
    """Where control goes next."""

    NEXT = auto()
    CALL = auto()
    RETURN = auto()
    JUMP = auto()
    BRANCH = auto()
    """Jumps or goes on, by the flags."""
    SYSTEM_CALL = auto()
    STOP = auto()


class Instruction(NamedTuple):
    address: int
    size: int
    mnemonic: str
    """It is there to be shown, and nothing outside its target tests it."""
    effects: tuple[Effect, ...]
    """They happen in order. A register of `writes` that none of them sets is simply changed."""
    reads: Mapping[str, int]
    """The registers whose values matter, and how many bytes of each."""
    writes: frozenset[str]
    """The flags are not among them, nor what a callee changes."""
    flow: Flow = Flow.NEXT
    destination: Operand | None = None
    """Of a call, return, jump or branch. It is read before the effects happen."""
    condition: Literal["", "equal", "unequal"] = ""
    """When a branch is taken, if it is that simple."""
    pushes: bool = False
    """It stores just below the stack pointer, and lowers that over what it stored."""
    pops: bool = False
    sets_flags: bool = False
    steps: bool = False
    """A string instruction: it moves its own pointers on, and may touch memory twice."""
    repeated: bool = False
    floating: bool = False
    """It works on floating-point numbers."""
    alignment: int = 1
    """It faults unless its memory operand is at a multiple of this."""
    cases: tuple[int, ...] = ()
    """Where a jump may lead, if its table lies in the code."""
    scratch: int = 0
    """How far below the stack pointer it goes for a moment, in a helper that it stands for."""

    @property
    def end(self) -> int:
        return self.address + self.size

    @property
    def is_jump(self) -> bool:
        return self.flow in (Flow.JUMP, Flow.BRANCH)

    @property
    def is_call(self) -> bool:
        return self.flow is Flow.CALL

    @property
    def is_return(self) -> bool:
        return self.flow is Flow.RETURN

    @property
    def goes_on(self) -> bool:
        """Whether the next instruction can follow it."""
        return self.flow not in (Flow.JUMP, Flow.RETURN, Flow.STOP)

    @property
    def is_idle(self) -> bool:
        return not self.effects and not self.writes and self.flow is Flow.NEXT

    @property
    def target(self) -> int | None:
        """Where a direct call or jump leads."""
        return self.destination.value if isinstance(self.destination, Constant) else None

    @property
    def store(self) -> Effect | None:
        return next((each for each in self.effects if isinstance(each.target, Memory)), None)

    @property
    def load(self) -> Effect | None:
        loads = (each for each in self.effects if each.op is not Op.ADDRESS)
        return next((e for e in loads if any(isinstance(s, Memory) for s in e.sources)), None)

    @property
    def memory(self) -> Memory | None:
        """The first memory that it reads, writes or takes the address of."""
        operands = (o for each in self.effects for o in (*each.sources, each.target))
        return next((o for o in (self.destination, *operands) if isinstance(o, Memory)), None)

    def adds_to(self, register: str) -> int | None:
        """The constant that it adds to a register; None if it sets that in any other way."""
        total = 0
        for effect in self.effects:
            if register_name(effect.target) != register:
                continue
            match effect:
                case Effect(Op.ADD | Op.SUB, _, (_, Constant(amount))):
                    total += amount if effect.op is Op.ADD else -amount
                case Effect(Op.ADDRESS, _, (Memory(base, amount, _, ""),)) if base == register:
                    total += amount
                case _:
                    return None
        return total


def register_name(operand: Operand | None) -> str:
    return operand.name if isinstance(operand, Register) else ""
