"""What RV32 instructions mean in their function: far calls, the global pointer and millicode."""

from functools import cached_property
from itertools import pairwise
from typing import Any

from tracer.arch import RV32
from tracer.targets.effects import Constant, Effect, Flow, Instruction, Memory, Op, Register
from tracer.targets.firmware import WORD, FunctionLifter, Stretch, copy, with_effects, with_operands
from tracer.targets.riscv.lifting import RA, jump_offset

_GP = Register("gp", WORD)
_LOOK_BACK = 3
_LONGEST_MILLICODE = 4096


class RiscVLifter(FunctionLifter):
    def connect(self, listed: list[Instruction], span: range) -> None:
        for position, instruction in enumerate(listed):
            if _GP.name in instruction.reads and _GP.name not in instruction.writes:
                instruction = self._without_gp(instruction)
            elif instruction.mnemonic in ("jr", "jalr", "ret") and position:
                paired = self._paired(listed[position - 1], instruction)
                if paired is not instruction:
                    # Its half of the address is no pointer that the code could pass on.
                    earlier = listed[position - 1]
                    listed[position - 1], instruction = earlier._replace(effects=()), paired
                elif not instruction.is_return:
                    instruction = self._computed(listed, position)
            if instruction.target is not None and instruction.target not in span:
                instruction = self._with_millicode(instruction, instruction.target)
            listed[position] = instruction

    @cached_property
    def _global_pointer(self) -> int | None:
        return self.symbols.table.value("__global_pointer$")

    def _without_gp(self, instruction: Instruction) -> Instruction:
        """The linker turns addresses that are near the global pointer into offsets from it."""
        if (gp := self._global_pointer) is None:
            return instruction

        def absolute(operand: Any) -> Any:
            if isinstance(operand, Memory) and operand.base == _GP.name:
                return operand._replace(base="", offset=gp + operand.offset & RV32.mask)
            return Constant(RV32.signed(gp)) if operand == _GP else operand

        match instruction.effects:
            case (Effect(Op.ADD, Register() as target, (_, Constant(offset))),):
                return with_effects(instruction, [copy(target, Constant(RV32.signed(gp + offset)))])
        return with_operands(instruction, absolute)

    def _paired(self, earlier: Instruction, jump: Instruction) -> Instruction:
        """`auipc` and `jalr` make a call or a jump that reaches anywhere."""
        code = self.image.read(jump.address, jump.size)
        match earlier.effects:
            case (Effect(_, base, (Constant(high),)),) if base == self._base_of(jump):
                if earlier.mnemonic == "auipc":
                    to = Constant(high + jump_offset(code) & RV32.mask)
                    flow = Flow.CALL if jump.is_call else Flow.JUMP
                    return jump._replace(flow=flow, destination=to)
        return jump

    def _computed(self, listed: list[Instruction], position: int) -> Instruction:
        """Assembly may enter a row of instructions at a computed place, as in newlib's `memset`."""
        jump, recent = listed[position], listed[max(position - _LOOK_BACK, 0) : position]
        base, start = self._base_of(jump), None
        for earlier, later in pairwise(recent):
            match earlier.mnemonic, earlier.effects, later.effects:
                case "auipc", [(_, held, [Constant(high)])], [(Op.ADD, total, [_, added])]:
                    if total == base and added == held:
                        start = high + jump_offset(self.image.read(jump.address, jump.size))
        if start is None or not listed[0].address <= start & RV32.mask < listed[-1].end:
            return jump
        row = [each for each in listed if each.address >= start & RV32.mask]
        last = next((n for n, each in enumerate(row) if each.is_return), len(row))
        cases = tuple(each.address for each in row[: last + 1])
        # A call comes back by the row's return, with the stack pointer that it had.
        return jump._replace(flow=Flow.BRANCH if jump.is_call else Flow.JUMP, cases=cases)

    def _base_of(self, jump: Instruction) -> Register:
        number = self.image.integer(jump.address, jump.size) >> (15 if jump.size == 4 else 7) & 31
        return Register(RV32.registers[number], WORD)

    def _with_millicode(self, transfer: Instruction, callee: int) -> Instruction:
        """A helper that works on its caller's frame counts as one instruction of the caller.

        `__riscv_save_N`, and code that clang has outlined, are called with another link register.
        """
        link = transfer.effects[0].target if transfer.is_call else RA
        if link == RA:
            is_jump = transfer.flow is Flow.JUMP
            if not is_jump or not self.name_at(callee).startswith("__riscv_restore_"):
                return transfer
        body = self._straight_from(callee)
        if not body or body[-1].destination != link or body[-1].goes_on:
            return transfer
        stretch = Stretch(body)
        flow, destination = (Flow.RETURN, RA) if link == RA else (Flow.NEXT, None)
        whole = transfer._replace(flow=flow, destination=destination, scratch=-stretch.lowest_sp)
        whole = whole._replace(pushes=stretch.sp < 0, pops=stretch.sp > 0)
        return with_effects(whole, [*transfer.effects, *stretch.effects])

    def _straight_from(self, pc: int) -> list[Instruction]:
        """Through direct jumps, up to any other transfer."""
        body: list[Instruction] = []
        while len(body) < _LONGEST_MILLICODE:
            instruction = self.target.lift(self.image.read(pc, WORD), pc)
            if instruction is None:
                break
            body.append(self._without_gp(instruction) if "gp" in instruction.reads else instruction)
            if instruction.flow is Flow.NEXT:
                pc = instruction.end
            elif instruction.flow is Flow.JUMP and instruction.target is not None:
                pc = instruction.target
            else:
                break
        return body
