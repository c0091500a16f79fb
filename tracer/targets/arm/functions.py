"""What Thumb instructions mean in their function: literals, IT blocks, far jumps and veneers."""

import re
from typing import Any

from tracer.arch import CORTEX_M
from tracer.targets.arm.lifting import LR, PC
from tracer.targets.arm.switches import Switches
from tracer.targets.effects import Constant, Effect, Flow, Instruction, Memory, Op
from tracer.targets.firmware import WORD, FunctionLifter, Stretch, copy, with_effects, with_operands

# As ld and lld name the stubs that carry a call beyond the reach of `bl`.
_VENEER = re.compile(r"__.*_veneer|__Thumb\w+Thunk_.*")
_FAR = 1024
"""`b` reaches 2 KiB, and compilers turn to `bl` on a cautious estimate of the distance."""
_CHANGED_BY_CALLS = frozenset({"r0", "r1", "r2", "r3", "r12", LR.name})
_ALWAYS = 14


class ThumbLifter(FunctionLifter):
    def connect(self, listed: list[Instruction], span: range) -> None:
        for position, instruction in enumerate(listed):
            if PC.name in instruction.reads:
                listed[position] = self._located(instruction)
            elif instruction.is_call and span.start < (instruction.target or 0) < span.stop:
                listed[position] = _within_function(instruction)
        Switches(self.symbols, listed).connect()
        if listed and _VENEER.fullmatch(self.name_at(span.start)):
            _connect_veneer(listed)
        for position, instruction in enumerate(listed):
            if instruction.mnemonic.startswith("it"):
                self._connect_block(listed, position)

    def _located(self, instruction: Instruction) -> Instruction:
        """With numbers for the program counter, and for the literals that it reads by that."""
        pc = instruction.address + 4

        def absolute(operand: Any) -> Any:
            if isinstance(operand, Memory) and operand.base == PC.name:
                base = pc if operand.index else pc & -WORD
                return operand._replace(base="", offset=base + operand.offset)
            return Constant(CORTEX_M.signed(pc)) if operand == PC else operand

        def loaded(operand: Any) -> Any:
            match operand := absolute(operand):
                case Memory("", address, 4, "") if len(self.image.read(address, WORD)) == WORD:
                    return Constant(self.image.integer(address, WORD, signed=True))
            return operand

        match instruction.effects:
            case (Effect(Op.ADDRESS, target, (Memory("pc", offset, _, ""),)),) if target:
                address = Constant(CORTEX_M.signed((pc & -WORD) + offset))
                return with_effects(instruction, [copy(target, address)])
        located = with_operands(instruction, absolute if instruction.store else loaded)
        if located.target is None:
            return located
        return located._replace(destination=Constant(CORTEX_M.code_address(located.target)))

    def _connect_block(self, listed: list[Instruction], start: int) -> None:
        """Makes an IT block into branches, with one path for each outcome of its condition.

        So `addeq sp, #8; popeq {r4, pc}` either both happen, or neither does.
        """
        header, state = listed[start], self.image.integer(listed[start].address, 1)
        block = listed[start + 1 : start + len(header.mnemonic)]
        if state >> 4 == _ALWAYS or not block:
            return
        sides = header.mnemonic[1 : len(block) + 1]

        def first_on(side: str, position: int) -> int:
            found = sides.find(side, position)
            return block[found].address if found >= 0 else block[-1].end

        listed[start] = header._replace(flow=Flow.BRANCH, destination=Constant(first_on("e", 0)))
        for position, instruction in enumerate(block[:-1], 1):
            same, other = ("t", "e") if sides[position - 1] == "t" else ("e", "t")
            following = {first_on(same, position)}
            # In a block, a narrow instruction sets the flags only if it does nothing else.
            if instruction.sets_flags and (instruction.size == 4 or not instruction.writes):
                following.add(first_on(other, position))
            if instruction.flow is Flow.NEXT and following != {instruction.end}:
                flow = Flow.BRANCH if instruction.end in following else Flow.JUMP
                to = Constant(max(following))
                listed[start + position] = instruction._replace(flow=flow, destination=to)


def _within_function(call: Instruction) -> Instruction:
    """A `bl` is a far jump, or in assembly enters a subroutine that shares the frame."""
    if abs((call.target or 0) - call.address) >= _FAR:
        return call._replace(flow=Flow.JUMP)
    return call._replace(flow=Flow.BRANCH, writes=_CHANGED_BY_CALLS)


def _connect_veneer(listed: list[Instruction]) -> None:
    """It jumps through a register, or by popping an address that it has just stored."""
    last = next((n for n, each in enumerate(listed) if not each.goes_on), 0)
    if (pointer := Stretch(listed[: last + 1]).destination) is not None:
        to = Constant(CORTEX_M.code_address(pointer))
        listed[last] = listed[last]._replace(flow=Flow.JUMP, destination=to)
