"""The fixed addresses that an instruction's operands stand for."""

from collections.abc import Iterator
from typing import NamedTuple

from tracer.code.instructions import Instructions
from tracer.targets.effects import Constant, Instruction, Memory

_MOST_EARLIER = 400


class Mention(NamedTuple):
    address: int
    written: int
    """The number in the instruction, which may count from its end or from the GOT."""
    by_got: bool = False


def mentions(code: Instructions, instruction: Instruction) -> Iterator[Mention]:
    for effect in instruction.effects:
        for operand in (*effect.sources, effect.target):
            if isinstance(operand, Constant) and not code.bias:
                yield Mention(operand.value, operand.value)
            elif not isinstance(operand, Memory) or operand.thread_local:
                continue
            elif not operand.base:
                yield Mention(operand.offset, operand.offset - instruction.end)
                yield Mention(operand.offset, operand.offset)
            elif got := _got_in(code, operand.base, instruction) or _got_in(
                code, operand.index, instruction
            ):
                yield Mention(got + operand.offset, operand.offset, by_got=True)
            elif not code.bias:
                yield Mention(operand.offset, operand.offset)


def _got_in(code: Instructions, register: str, user: Instruction) -> int:
    """i386 code finds its GOT by adding a constant to what a thunk has put in a register."""
    if not register or code.arch.word != 4 or register == code.arch.sp:
        return 0
    earlier = code.before(user.address, _MOST_EARLIER)
    # Another path's epilogue may lie in between.
    changes = (each for each in earlier if register in code.changed_by(each) and not each.pops)
    addition, call = next(changes, None), next(changes, None)
    if addition and call and call.is_call and code.thunk_register(call.target) == register:
        return call.end + (addition.adds_to(register) or 0) & code.arch.mask
    return 0
