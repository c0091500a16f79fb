# cython: boundscheck=False, wraparound=False
"""Reads each block once, and plans what it will do to the stack pointer.

The plan spares a hook on every instruction. The methods' C signatures are in _planner.pxd.
"""

import cython
from cython.cimports.libc.stdint import int64_t, uint8_t, uint64_t, uintptr_t
from cython.cimports.libc.stdlib import malloc
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.tracer.record import _capstone as cs
from cython.cimports.tracer.record import _model as m
from cython.cimports.tracer.record._capstone import cs_x86, cs_x86_op
from cython.cimports.tracer.record._model import Alignment, Instruction, Known, Move, Segment
from cython.cimports.tracer.record._planner import MAKES_A_STEP

# What `classify` says of a mnemonic.
SPECIAL = 1
ALIGNED = 2
STORES_UNSEEN = 4
OVERREADS = 8

_UNCLASSIFIED = cython.declare(cython.int, 0xFF)
_LEGACY = ("ax", "cx", "dx", "bx", "sp", "bp", "si", "di")
_REGISTER_NUMBERS = {
    **{name: n for n, r in enumerate(_LEGACY) for name in (r, f"e{r}", f"r{r}", f"{r}l")},
    **{f"{r[0]}{half}": n for n, r in enumerate(_LEGACY[:4]) for half in "lh"},
    **{f"r{n}{width}": n for n in range(8, 16) for width in ("", "d", "w", "b")},
}


class Planner:
    def __init__(self, word, function_named, classify):
        """`function_named` gives the address of one of capstone's functions."""
        pointer: uintptr_t = function_named("cs_open")
        mode: cython.int = cs.CS_MODE_64 if word == 8 else cs.CS_MODE_32
        cython.cast(cs.Open, pointer)(cs.CS_ARCH_X86, mode, cython.address(self.handle))
        pointer = function_named("cs_option")
        cython.cast(cs.Option, pointer)(self.handle, cs.CS_OPT_DETAIL, cs.CS_OPT_ON)
        pointer = function_named("cs_disasm_iter")
        self.decode = cython.cast(cs.Decode, pointer)
        pointer = function_named("cs_close")
        self.close = cython.cast(cs.Close, pointer)
        pointer = function_named("cs_insn_name")
        self.name_of = cython.cast(cs.Name, pointer)
        pointer = function_named("cs_reg_name")
        numbers = bytearray([m.NO_REGISTER]) * cs.X86_REG_ENDING
        for register in range(1, cs.X86_REG_ENDING):
            name: bytes = cython.cast(cs.Name, pointer)(self.handle, register)
            numbers[register] = _REGISTER_NUMBERS.get(name.decode(), m.NO_REGISTER)
        self.numbers = bytes(numbers)
        self.instruction.detail = cython.address(self.detail)
        self.word = word
        self.classify = classify
        self.traits = bytearray([_UNCLASSIFIED]) * cs.X86_INS_ENDING
        self.seams = set()

    def __dealloc__(self):
        if self.close:
            self.close(cython.address(self.handle))

    def identify(self, code: bytes):
        """The mnemonic and length of the instruction that `code`, 15 bytes, starts with."""
        if not self._read(0, code):
            return "", 0
        name: bytes = self.name_of(self.handle, self.instruction.id)
        return name.decode(), self.instruction.size

    def plan(self, address, code, size, apart):
        """The segments of a block, linked; with `apart`, one for each instruction."""
        first: cython.pointer[Segment] = cython.NULL
        link: cython.pointer[cython.pointer[Segment]] = cython.address(first)
        offset: cython.int = 0
        self._begin(address)
        self.near_sp = 0
        while offset < size or not offset:
            here: uint64_t = address + offset
            decoded: cython.bint = self._read(here, code + offset)
            traits: cython.int = self._traits(decoded)
            operand: cython.pointer[cs_x86_op] = self._memory_operand() if decoded else cython.NULL
            aligned: cython.bint = traits & ALIGNED and operand and operand.size >= 16
            if self.draft.count and (
                apart
                or self.draft.surprise
                or traits & SPECIAL
                or (aligned and not self._is_foreseen(operand))
                or (self.seams and here in self.seams)
            ):
                link[0] = self._finish()
                link = cython.address(link[0].following)
                self._begin(here)
            offset += self.instruction.size if decoded else size + 1
            self.draft.last = here
            self.draft.end = address + offset
            self.draft.special |= traits & SPECIAL
            self.draft.unusual = MAKES_A_STEP if apart else 0
            self.instructions[self.draft.count] = Instruction(
                0, here - self.draft.address, self.draft.count, m.ANY_STORES, False, 0
            )
            if operand != cython.NULL and traits & OVERREADS:
                self.instructions[self.draft.count].load_size = operand.size
            if aligned and self._is_foreseen(operand):
                self._add_alignment(operand, self.draft.end)
            if operand:
                self._note_reach(operand)
            if decoded:
                self._note_stores(operand)
                self._apply()
                self.draft.ending = self._ending()
            self.draft.count += 1
        link[0] = self._finish()
        first.block_size = size
        return first

    def _begin(self, address):
        memset(cython.address(self.draft), 0, cython.sizeof(Segment))
        self.draft.address = address
        self.draft.lowest = self.draft.lowest_bp = m.LARGEST_MOVE
        number: cython.int
        for number in range(m.MULTIPLE_OF_16 + 1):
            self.known[number].source = number
            self.known[number].delta = 0

    def _finish(self):
        """The draft and its arrays, in one allocation."""
        index: cython.int
        for index in range(cython.cast(cython.int, self.draft.count) - 2, -1, -1):
            if self.instructions[index].stores == m.NO_STORE:
                self.instructions[index].next_store = self.instructions[index + 1].next_store
        checks: cython.size_t = self.draft.alignment_count * cython.sizeof(Alignment)
        moves: cython.size_t = self.draft.move_count * cython.sizeof(Move)
        steps: cython.size_t = self.draft.count * cython.sizeof(Instruction)
        segment = cython.cast(
            cython.pointer[Segment], malloc(cython.sizeof(Segment) + checks + moves + steps)
        )
        if not segment:
            raise MemoryError
        segment[0] = self.draft
        segment.alignments = cython.cast(cython.pointer[Alignment], segment + 1)
        segment.moves = cython.cast(
            cython.pointer[Move], segment.alignments + segment.alignment_count
        )
        segment.instructions = cython.cast(
            cython.pointer[Instruction], segment.moves + segment.move_count
        )
        memcpy(segment.alignments, self.alignments, checks)
        memcpy(segment.moves, self.moves, moves)
        memcpy(segment.instructions, self.instructions, steps)
        segment.unusual |= segment.special or segment.alignment_count != 0
        return segment

    def _read(self, address, code):
        room: cython.size_t = 15
        return self.decode(
            self.handle,
            cython.address(code),
            cython.address(room),
            cython.address(address),
            cython.address(self.instruction),
        )

    def _traits(self, decoded):
        if not decoded:
            return SPECIAL
        if self.instruction.id == cs.X86_INS_INT and self.instruction.bytes[1] == 0x80:
            return 0  # A system call, unlike the other software interrupts.
        if self._is_wrong_form():
            return SPECIAL
        if self.traits[self.instruction.id] == _UNCLASSIFIED:
            name: bytes = self.name_of(self.handle, self.instruction.id)
            self.traits[self.instruction.id] = self.classify(name.decode())
        return self.traits[self.instruction.id]

    def _is_wrong_form(self):
        """Unicorn gets the flags of `lock neg` wrong, and some addresses relative to the PC."""
        x86: cython.pointer[cs_x86] = cython.address(self.detail.x86)
        if self.instruction.id in (cs.X86_INS_RORX, cs.X86_INS_SHLD, cs.X86_INS_SHRD):
            operand: cython.pointer[cs_x86_op] = self._memory_operand()
            is_relative: cython.bint = operand and operand.mem.base == cs.X86_REG_RIP
            return is_relative and x86.operands[2].type == cs.X86_OP_IMM
        return self.instruction.id == cs.X86_INS_NEG and x86.prefix[0] == 0xF0

    def _memory_operand(self):
        x86: cython.pointer[cs_x86] = cython.address(self.detail.x86)
        index: cython.int
        for index in range(x86.op_count):
            if x86.operands[index].type == cs.X86_OP_MEM and self.instruction.id != cs.X86_INS_NOP:
                return cython.address(x86.operands[index])
        return cython.NULL

    def _is_foreseen(self, operand):
        """Whether the operand's address follows from the segment's first registers."""
        base: cython.int = self.numbers[operand.mem.base]
        scaled: cython.int = self.numbers[operand.mem.index]
        return (base == m.NO_REGISTER or self.known[base].source != m.NO_REGISTER) and (
            scaled == m.NO_REGISTER or self.known[scaled].source != m.NO_REGISTER
        )

    def _add_alignment(self, operand, after):
        base: Known = self.known[cython.cast(uint8_t, self.numbers[operand.mem.base])]
        scaled: Known = self.known[cython.cast(uint8_t, self.numbers[operand.mem.index])]
        # The bases of fs and gs are aligned, so a segment prefix changes nothing.
        fixed: int64_t = operand.mem.disp + base.delta + scaled.delta * operand.mem.scale
        if operand.mem.base == cs.X86_REG_RIP:
            fixed += after
        base.source = min(base.source, m.NO_REGISTER)
        scaled.source = min(scaled.source, m.NO_REGISTER)
        if fixed & 15 or base.source != m.NO_REGISTER or scaled.source != m.NO_REGISTER:
            self.alignments[self.draft.alignment_count] = Alignment(
                fixed, self.draft.count, base.source, scaled.source, operand.mem.scale
            )
            self.draft.alignment_count += 1

    def _note_reach(self, operand):
        """Keep the lowest operands that may lie in the red zone."""
        base: Known = self.known[cython.cast(uint8_t, self.numbers[operand.mem.base])]
        sp: Known = self.known[m.RSP]
        offset: int64_t = base.delta + operand.mem.disp
        sets_sp: cython.bint = self._number(self.detail.x86.operands) == m.RSP
        if self.word == 4 or sp.source != m.RSP or sets_sp or offset < -m.LARGEST_MOVE:
            return
        if base.source == m.RSP and sp.delta - 128 <= offset < sp.delta:
            self.draft.below_sp = min(self.draft.below_sp, offset)
        elif base.source == m.RBP and offset < self.draft.below_bp:
            self.draft.below_bp, self.draft.bp_gap = offset, sp.delta - offset

    def _note_stores(self, operand):
        """Narrow the instruction's stores from "any", where that is certain."""
        name: cython.uint = self.instruction.id
        x86: cython.pointer[cs_x86] = cython.address(self.detail.x86)
        if name in (cs.X86_INS_PUSH, cs.X86_INS_CALL):
            if x86.prefix[2] != 0x66:
                self._foresee_store(m.RSP, -self.word)
        elif operand == x86.operands and name not in (cs.X86_INS_CMP, cs.X86_INS_TEST):
            is_plain: cython.bint = not (x86.prefix[0] or x86.prefix[1] or x86.prefix[3])
            if name in (cs.X86_INS_MOV, cs.X86_INS_ADD) and is_plain and not operand.mem.index:
                self._foresee_store(self.numbers[operand.mem.base], operand.mem.disp)
        elif not self._traits(True) & STORES_UNSEEN:
            self.instructions[self.draft.count].stores = m.NO_STORE

    def _foresee_store(self, base, delta):
        value: Known = self.known[base]
        if base in (m.RSP, m.RBP) and value.source != m.NO_REGISTER and abs(delta) < m.LARGEST_MOVE:
            self.instructions[self.draft.count].stores = value.source
            self.instructions[self.draft.count].delta = value.delta + delta

    def _apply(self):
        """Follow the instruction's effect on the registers."""
        name: cython.uint = self.instruction.id
        x86: cython.pointer[cs_x86] = cython.address(self.detail.x86)
        index: cython.int
        width: cython.int = 2 if x86.prefix[2] == 0x66 else self.word
        if name in (cs.X86_INS_PUSH, cs.X86_INS_PUSHF, cs.X86_INS_PUSHFD, cs.X86_INS_PUSHFQ):
            self.instructions[self.draft.count].is_push = True
            self._move(-width, True)
        elif name == cs.X86_INS_CALL:
            self.instructions[self.draft.count].is_push = True
        elif name in (cs.X86_INS_POP, cs.X86_INS_POPF, cs.X86_INS_POPFD, cs.X86_INS_POPFQ):
            if self._number(x86.operands) != m.RSP:
                self._move(width, False)
            self._assign(self._number(x86.operands), m.NO_REGISTER, 0)
        elif name == cs.X86_INS_LEAVE:
            self._assign(m.RSP, m.RBP, width)
            self._assign(m.RBP, m.NO_REGISTER, 0)
        elif name in (
            cs.X86_INS_ENTER,
            cs.X86_INS_PUSHAL,
            cs.X86_INS_PUSHAW,
            cs.X86_INS_POPAL,
            cs.X86_INS_POPAW,
        ):
            self.draft.surprise = m.ADJUSTS
        elif name not in (cs.X86_INS_CMP, cs.X86_INS_TEST, cs.X86_INS_BT):
            self._apply_to_operands()
        for index in range(self.detail.regs_write_count):
            implicit: cython.int = self.numbers[self.detail.regs_write[index]]
            if implicit not in (m.RSP, m.RBP):
                self._assign(implicit, m.NO_REGISTER, 0)

    def _apply_to_operands(self):
        name: cython.uint = self.instruction.id
        operands: cython.pointer[cs_x86_op] = self.detail.x86.operands
        target: cython.int = self._number(operands)
        whole: cython.bint = operands[0].size == self.word
        other: cython.int = self._number(operands + 1)
        if name in (cs.X86_INS_XCHG, cs.X86_INS_XADD):
            # glibc's strcmp swaps rsi and rdi, and then loads through them.
            if name == cs.X86_INS_XCHG and whole and target in (6, 7) and other in (6, 7):
                self.known[target], self.known[other] = self.known[other], self.known[target]
                self.near_sp &= ~(1 << target | 1 << other)
                return
            self._assign(other, m.NO_REGISTER, 0)
        if target == m.NO_REGISTER:
            return
        is_near: cython.bint = self._stays_near_sp(name, operands)
        if name in (cs.X86_INS_ADD, cs.X86_INS_SUB) and whole and operands[1].type == cs.X86_OP_IMM:
            amount: int64_t = cython.cast(cython.int, operands[1].imm)
            self._assign(target, target, amount if name == cs.X86_INS_ADD else -amount)
        elif name == cs.X86_INS_MOV and whole:
            self._assign(target, self._number(operands + 1), 0)
        elif name == cs.X86_INS_LEA and whole and not operands[1].mem.index:
            self._assign(target, self.numbers[operands[1].mem.base], operands[1].mem.disp)
        else:
            self._assign(target, m.NO_REGISTER, 0)
        if target not in (m.RSP, m.RBP) and operands[0].size >= 4:
            self._apply_to_low_bits(target)
        self.near_sp |= is_near << target
        if target == m.RSP and self.draft.surprise:
            self.draft.surprise = m.ADJUSTS if is_near else m.LOADS
            self.near_sp = 0

    def _apply_to_low_bits(self, target):
        """String routines align their pointers. Knowing that spares them a seam at each access."""
        name: cython.uint = self.instruction.id
        source: cython.pointer[cs_x86_op] = self.detail.x86.operands + 1
        if name == cs.X86_INS_XOR and self._number(source) == target:
            self._assign(target, m.MULTIPLE_OF_16, 0)
        elif name == cs.X86_INS_LEA and source.mem.base == cs.X86_REG_RIP:
            self._assign(target, m.MULTIPLE_OF_16, (self.draft.end + source.mem.disp) & 15)
        elif self.detail.x86.op_count != 2 or source.type != cs.X86_OP_IMM:
            return
        elif name == cs.X86_INS_MOV:
            self._assign(target, m.MULTIPLE_OF_16, source.imm & 15)
        elif (name == cs.X86_INS_AND and not source.imm & 15) or (
            name == cs.X86_INS_SHL and source.imm & 31 >= 4
        ):
            self._assign(target, m.MULTIPLE_OF_16, 0)

    def _stays_near_sp(self, name, operands):
        """Whether a result comes from the stack pointer, as in clang's `alloca`.

        Moving that to the stack pointer grows the stack, where any other value switches stacks.
        """
        source: cython.int = m.NO_REGISTER
        if name in (cs.X86_INS_ADD, cs.X86_INS_SUB, cs.X86_INS_AND):
            source = self._number(operands)
        elif name == cs.X86_INS_MOV:
            source = self._number(operands + 1)
        elif name == cs.X86_INS_LEA:
            source = self.numbers[operands[1].mem.base]
        return source == m.RSP or self.near_sp >> source & 1

    def _number(self, operand):
        present: cython.bint = operand - self.detail.x86.operands < self.detail.x86.op_count
        if present and operand.type == cs.X86_OP_REG:
            return self.numbers[operand.reg]
        return m.NO_REGISTER

    def _move(self, delta, is_push):
        self._assign(m.RSP, m.RSP, delta)
        if not self.draft.surprise:
            self.moves[self.draft.move_count - 1].is_push = is_push

    def _assign(self, number, source, delta):
        """Register `number` becomes `source` plus `delta`; unknown if `source` is no register."""
        if number == m.NO_REGISTER:
            return
        value: Known = self.known[source]
        value.delta += delta
        exact: cython.bint = source in (m.RSP, m.RBP) and value.source in (m.RSP, m.RBP)
        if number in (m.RSP, m.RBP) and not (exact and abs(value.delta) < m.LARGEST_MOVE):
            value.source = m.NO_REGISTER
        self.known[number] = value
        self.near_sp &= ~(1 << number)
        if number != m.RSP:
            return
        if value.source == m.NO_REGISTER:
            self.draft.surprise = m.ADJUSTS if source == m.RSP else m.LOADS
            return
        self.draft.last_move = Move(value.delta, self.draft.count, value.source, False)
        self.moves[self.draft.move_count] = self.draft.last_move
        self.draft.move_count += 1
        if value.source == m.RSP:
            self.draft.lowest = min(self.draft.lowest, value.delta)
            self.draft.highest = max(self.draft.highest, value.delta)
        else:
            self.draft.lowest_bp = min(self.draft.lowest_bp, value.delta)

    def _ending(self):
        x86: cython.pointer[cs_x86] = cython.address(self.detail.x86)
        if self.instruction.id == cs.X86_INS_CALL:
            return m.CALLS
        if self.instruction.id == cs.X86_INS_RET:
            return m.RETURNS
        index: cython.int
        for index in range(self.detail.groups_count):
            if self.detail.groups[index] in (cs.CS_GRP_JUMP, cs.CS_GRP_BRANCH_RELATIVE):
                return m.JUMPS if x86.operands[0].type == cs.X86_OP_IMM else m.JUMPS_INDIRECTLY
        is_string: cython.bint = 0xA4 <= x86.opcode[0] <= 0xAF
        return m.REPEATS if is_string and self.instruction.size > 1 else m.FALLS
