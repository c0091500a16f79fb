# cython: boundscheck=False, wraparound=False
"""The hooks that Unicorn calls for each block, each stack access and each new page.

The methods' C signatures are in _hooks.pxd, and _hooks.pyi describes those that Python calls.
"""

import cython
from cython.cimports.libc.stdint import uint8_t, uint16_t, uint32_t, uint64_t, uintptr_t
from cython.cimports.libc.stdlib import free, malloc
from cython.cimports.libc.string import memcmp, memcpy, memset
from cython.cimports.tracer.record import _events as events
from cython.cimports.tracer.record import _model as m
from cython.cimports.tracer.record._hooks import ReadFlags
from cython.cimports.tracer.record._journal import Journal
from cython.cimports.tracer.record._log import ask, attach_general, attach_registers
from cython.cimports.tracer.record._model import Alignment, Frame, Instruction, Move, Segment, Stack
from cython.cimports.tracer.record._planner import MAKES_A_STEP
from cython.cimports.tracer.record._transfers import transfer

Bytes = cython.typedef(cython.pointer[uint8_t])

# How many bytes back to look for blocks that overlap a hot one. Missing one only costs speed.
_LONGEST_LEAD = cython.declare(uint64_t, 256)
# The red zone and a push.
_BELOW_SP = cython.declare(uint64_t, 136)


class Hooks(Journal):
    """One engine's state."""

    def __init__(self, planner, detail, word, pointers):
        super().__init__(detail)
        self.planner, self.foreseen = planner, -1
        log = cython.address(self.calls.log)
        log.machine.word, log.machine.mask = word, (1 << 8 * word) - 1
        log.machine.registers = cython.cast(cython.pointer[uint64_t], _at(pointers.registers))
        log.machine.xmm = cython.cast(cython.pointer[uint64_t], _at(pointers.xmm))
        log.machine.x87 = cython.cast(cython.pointer[uint64_t], _at(pointers.x87))
        log.machine.x87_top = cython.cast(cython.pointer[uint32_t], _at(pointers.x87_top))
        log.machine.x87_empty = _at(pointers.x87_empty)
        self.eip = cython.cast(cython.pointer[uint64_t], _at(pointers.eip))
        self.cc_op = cython.cast(cython.pointer[uint32_t], _at(pointers.cc_op))
        self.read_flags = cython.cast(ReadFlags, _at(pointers.read_flags))
        self.engine, self.pc_is_known = _at(pointers.engine), _at(pointers.pc_is_known)
        self.omits_checks = _at(pointers.omits_checks)
        self.start = cython.cast(m.Start, _at(pointers.start))
        self.halt = cython.cast(m.Halt, _at(pointers.halt))
        self.arena_bits, self.arena_mask = pointers.arena_bits, (1 << pointers.arena_bits) - 1

    def __dealloc__(self):
        bucket: cython.int
        for bucket in range(65536):
            while self.plans[bucket]:
                _drop(cython.address(self.plans[bucket]))

    def callbacks(self):
        return {
            "data": cython.cast(uintptr_t, cython.cast(cython.p_void, self)),
            "block": cython.cast(uintptr_t, _on_block),
            "code": cython.cast(uintptr_t, _on_code),
            "store": cython.cast(uintptr_t, _on_store),
            "load": cython.cast(uintptr_t, _on_load),
            "page": cython.cast(uintptr_t, _on_page),
            "syscall": cython.cast(uintptr_t, _on_syscall),
            "interrupt": cython.cast(uintptr_t, _on_interrupt),
        }

    def use_memory(self, arena, page_flags, page_tags):
        self.arena, self.page_flags = _at(arena), _at(page_flags)
        self.page_tags = cython.cast(cython.pointer[uint16_t], _at(page_tags))

    def go_on_from(self, steps: uint64_t, last_id: uint64_t, columns):
        self.steps = self.calls.log.step = steps
        self.calls.last_id = last_id
        self.calls.log.columns = cython.cast(cython.pointer[m.Columns], _at(columns))

    def progress(self):
        return self.steps, self.calls.last_id

    # Running

    def run(self, deadline: uint64_t):
        self.deadline, self.cause, self.number = deadline, m.NOT_STOPPED, 0
        self.hooked_pc = self.echo = self.echo_end = 0
        longest: uint64_t = m.MOST_INSTRUCTIONS
        near_limit: uint64_t = self.limit - min(self.limit, longest)
        self.calls.log.alarm = 0 if self.calls.log.failed else min(deadline, near_limit)
        events.report_sp(cython.address(self.calls), self._register(m.RSP))
        status: cython.int
        with cython.nogil:
            status = self.start(self.engine, self.eip[0], 0, 0, 0)
        self.omits_checks[0] = False
        if self.cause == m.NOT_STOPPED:
            self.cause, self.number = m.ENGINE_ERROR, status
        if self.cause == m.PAGE_FAULT and self.number == m.FETCH:
            self._arrive(self._elsewhere(m.NOWHERE, 0), self._register(m.RSP))
            self.segment = cython.NULL
        elif self.segment and self.cause != m.SPECIAL:
            self._mend_flags()
            self.abandon()
        return self.cause

    def abandon(self):
        segment: cython.pointer[Segment] = self.segment
        pc: uint64_t = self.eip[0] & self.calls.log.machine.mask
        # An instruction that faults, or that was run outside Unicorn, counts as a step.
        index: cython.int = segment.count - 1 if pc >= segment.end else self._index_of(pc)
        if self.cause == m.SPECIAL:
            index = 0
        self._settle(index)
        self._stand_at(index)
        self.steps, self.segment = self.calls.log.step, cython.NULL
        events.report_sp(cython.address(self.calls), self._register(m.RSP))

    def proceed(self):
        self.segment, self.is_repeat = cython.NULL, True

    def forget(self, start: uint64_t, end: uint64_t):
        bucket: cython.int
        for bucket in range(65536):
            link = cython.address(self.plans[bucket])
            while link[0]:
                if link[0].address < end and start < link[0].address + link[0].block_size:
                    _drop(link)
                else:
                    link = cython.address(link[0].collision)

    # What the kernel does

    def enter(self, via: uint8_t, place: uint8_t, owner: uint64_t):
        sp: uint64_t = self._register(m.RSP)
        events.find_stack(cython.address(self.calls), sp)
        events.enter(cython.address(self.calls), self._elsewhere(place, owner), via, sp, 0)

    def return_from_handler(self):
        if self.calls.top:
            self.calls.top.state &= ~m.AWAITING_SIGRETURN
        events.find_stack(cython.address(self.calls), self._register(m.RSP))
        events.report_sp(cython.address(self.calls), self._register(m.RSP))

    def write(self, address: uint64_t, data: bytes, by: uint8_t):
        source: Bytes = data
        offset: cython.Py_ssize_t
        if self.segment:
            self._stand_at(0)
        for offset in range(0, len(data), 8):
            size: cython.int = min(8, len(data) - offset)
            value: uint64_t = 0
            memcpy(cython.address(value), source + offset, size)
            self._log_write(address + offset, size, value, by)

    def set_ranges(self, address: uintptr_t, count: cython.size_t):
        self.ranges, self.range_count = cython.cast(cython.pointer[uint64_t], address), count

    def set_objects(self, starts, ends, states, count: cython.size_t):
        self.object_starts = cython.cast(cython.pointer[uint64_t], _at(starts))
        self.object_ends = cython.cast(cython.pointer[uint64_t], _at(ends))
        self.object_states = cython.cast(cython.pointer[uint64_t], _at(states))
        self.object_count = count

    # Blocks and segments

    def _block(self, address, size):
        plan: cython.pointer[Segment] = self.plans[_bucket(address)]
        if cython.unlikely(not _is_plan_of(plan, address, size) or plan.cold or self.hooked_pc):
            self._look_up(address, size)
        elif self._only_jumps_to(plan):
            # Most blocks do no more, and this path has no call to save registers for.
            self._count(self.segment)
            self._begin(plan, self.first_sp)
        else:
            self._advance(plan)

    def _only_jumps_to(self, target):
        segment: cython.pointer[Segment] = self.segment
        if not segment or segment.move_count or self._register(m.RSP) != self.first_sp:
            return False
        if segment.surprise or not _is_local_jump(cython.address(self.calls), segment, target):
            return False
        return self._is_routine(target, self.steps + segment.count, self.first_sp)

    def _is_routine(self, segment, steps, sp):
        """Whether `_begin` is all that it takes to start a segment."""
        return not segment.unusual and self._has_room(segment, steps, sp)

    def _has_room(self, segment, steps, sp):
        """Whether a segment is far from both a reason to stop and the end of its stack."""
        stack: cython.pointer[Stack] = self.calls.stack
        if steps >= self.calls.log.alarm or stack.grows:
            return False
        return sp + min(segment.lowest, 0) >= stack.start + _BELOW_SP

    def _log_step(self):
        log = cython.address(self.calls.log)
        log.step, log.pc = self.steps + 1, self.segment.address
        if self.has_full_steps:
            events.emit(log, m.STEP, 0, 0, 0, self.read_flags(log.machine.registers), 0)
            attach_registers(log, m.STEP)
        else:
            events.emit(log, m.STEP, 0, 0, 0, 0, 0)
            attach_general(log)

    def _count(self, segment):
        self.steps += segment.count
        self.calls.log.step, self.calls.log.pc = self.steps, segment.last

    def _look_up(self, address, size):
        self.hooked_pc, self.pc_is_known[0] = 0, False
        plan: cython.pointer[Segment] = self.plans[_bucket(address)]
        while plan and not _is_plan_of(plan, address, size):
            plan = plan.collision
        if not plan:
            plan = self._plan(address, size)
        elif plan.code and memcmp(plan.code, self.arena + (address & self.arena_mask), size):
            self._stop(m.RETRANSLATE, size)
        elif plan.cold and not plan.code:
            self._warm(plan)
        if plan:
            self._advance(plan)

    def _warm(self, plan):
        """Count a run of a block, and stop once it is hot: see `Engine.streamline`.

        One that was cut for its length stays as it is, since it could come out longer. The stop
        must not hide a deadline, or threads would switch elsewhere.
        """
        if plan.cold > 1 or plan.following or plan.ending == m.FALLS:
            plan.cold -= 1
        elif self.steps + m.MOST_INSTRUCTIONS < self.calls.log.alarm:
            plan.cold = 0
            self._stop(m.HOT, plan.block_size)
            # Unicorn will also drop the blocks that run into this one.
            address: uint64_t
            for address in range(plan.address - _LONGEST_LEAD, plan.address):
                lead: cython.pointer[Segment] = self.plans[_bucket(address)]
                if lead and lead.address < plan.address < lead.end and not lead.cold:
                    lead.cold = 1

    def _instruction(self, address):
        if self.cause:
            return
        self.hooked_pc = address
        # With a hook on every instruction, the PC is always up to date.
        self.foreseen, self.pc_is_known[0] = -1, self.calls.log.detail == m.DETAIL_STEPS
        following: cython.pointer[Segment] = self.segment.following
        if following and following.address == address:
            self._advance(following)

    def _plan(self, address, size):
        code: Bytes = self.arena + (address & self.arena_mask)
        try:
            place, owner, writable = self.host.describe_block(address, size)
            user: cython.bint = place & m.IN_USER_CODE
            apart: cython.bint = user and self.calls.log.detail == m.DETAIL_STEPS
            first: cython.pointer[Segment] = self.planner.plan(address, code, size, apart)
            first.collision, self.plans[_bucket(address)] = self.plans[_bucket(address)], first
            first.place, first.owner, first.cold = place, owner, self.hot_after
            first.unusual |= first.place & (m.AT_MAKECONTEXT | m.AT_WATCHED_CALL)
            if writable:
                first.code = cython.cast(Bytes, memcpy(malloc(size), code, size))
            segment: cython.pointer[Segment] = first.following
            while segment:
                segment.place, segment.owner = first.place & m.IN_USER_CODE, first.owner
                if not apart and self.host.lacks_hook(segment.address):
                    self._stop(m.NEEDS_HOOKS, size)
                segment = segment.following
        except BaseException as error:
            self.host.failure = error
            self._stop(m.FAILED, 0)
            return cython.NULL
        return first

    def _advance(self, segment):
        """Finish the running segment and start the next, unless the run must stop between them."""
        previous: cython.pointer[Segment] = self.segment
        sp: uint64_t = self._register(m.RSP)
        self._arrive(segment, sp)
        is_plain: cython.bint = previous and previous.ending != m.REPEATS
        if is_plain and self._is_routine(segment, self.steps, sp):
            self._begin(segment, sp)
        elif (
            is_plain and segment.unusual == MAKES_A_STEP and self._has_room(segment, self.steps, sp)
        ):
            self._begin(segment, sp)
            self._log_step()
        else:
            self._begin_with_care(previous, segment, sp)

    def _arrive(self, target, sp):
        """Account for the running segment, which has run to its end and led to `target`."""
        segment: cython.pointer[Segment] = self.segment
        calls = cython.address(self.calls)
        if cython.unlikely(not segment):
            if not calls.top and not target.place & m.NOWHERE:
                events.find_stack(calls, sp)
                events.enter(calls, target, m.VIA_START, sp, 0)
            return
        if self.next_move < segment.move_count:
            self._settle_all(segment)
        self._count(segment)
        if cython.unlikely(segment.surprise or not calls.stack.start < sp <= calls.stack.end):
            self._follow_sp(segment.surprise, sp)
        if (
            segment.ending >= m.JUMPS
            and not _is_local_jump(calls, segment, target)
            and not events.follow_plainly(calls, segment, target, sp)
        ):
            transfer(calls, segment, target, sp)
        if cython.unlikely(sp != calls.sp):
            events.report_sp(calls, sp)

    def _follow_sp(self, surprise, sp):
        """The stack pointer went where no plan foresaw, or out of its stack."""
        calls = cython.address(self.calls)
        if surprise == m.ADJUSTS and sp < calls.stack.start <= self.first_sp <= calls.stack.end:
            self._overflow(self.steps, self.segment.last, sp)
        if surprise:
            self._note_depth(sp, surprise == m.ADJUSTS)
        if surprise == m.LOADS:
            calls.loaded_sp = True
            if calls.nested_stacks or not calls.stack.start < sp <= calls.stack.end:
                events.find_stack(calls, sp)
        elif not calls.stack.start <= sp <= calls.stack.end:
            if calls.stack.grows:
                self._grow(sp, sp)
            events.find_stack(calls, sp)
        if surprise:
            events.report_sp(calls, sp)

    def _begin(self, segment, sp):
        bp: uint64_t = self._register(m.RBP)
        self.segment, self.next_move, self.cursor = segment, 0, 0
        self.first_sp, self.first_bp = sp, bp
        if segment.below_sp:
            self._note_reach(sp + segment.below_sp)
        if _has_red_zone_by_bp(segment, sp, bp):
            self._note_reach(bp + segment.below_bp)
        if self.calls.log.detail == m.DETAIL_WRITES:
            self._foresee(0)

    def _begin_with_care(self, previous, segment, sp):
        log = cython.address(self.calls.log)
        self.segment, self.omits_checks[0] = cython.NULL, False
        if previous:
            if previous.ending == m.REPEATS and previous.last == segment.address:
                # Unicorn makes a block of each turn of a `rep`, which is one instruction.
                self.steps -= 1
                self.is_repeat = True
            elif self.steps >= self.deadline and previous.ending >= m.JUMPS:
                # Only a branch is a place to stop at every level of detail.
                self._stop(m.DEADLINE, 0)
        if self.steps + segment.count > self.limit or log.failed:
            self._stop(m.FAILED if log.failed else m.LIMIT, 0)
        if self.cause:
            return
        misaligned: cython.int = self._misaligned(segment)
        if misaligned > 0:
            # Give the instruction a segment of its own, so that it can fault on time.
            ask(log, b"on_misaligned", segment.address + segment.instructions[misaligned].offset, 0)
            self._stop(m.RETRANSLATE, segment.end - segment.address)
            return
        if self.calls.stack.grows:
            self._grow(sp + min(segment.lowest, 0), sp + segment.highest)
        elif self.calls.stack.start <= sp <= self.calls.stack.end:
            self._check_room(segment, sp)
        self._begin(segment, sp)
        if self.is_repeat:
            self.is_repeat = False
            return
        if log.detail == m.DETAIL_STEPS and segment.place & m.IN_USER_CODE:
            self._log_step()
        if segment.place & m.AT_MAKECONTEXT:
            ask(log, b"on_makecontext", 0, 0)
        if segment.place & m.AT_WATCHED_CALL:
            self._stand_at(0)
            self.calls.top.reports_leave |= ask(log, b"on_watched_call", segment.address, 0)
        if misaligned == 0:
            self.hooked_pc = 0
            self._stop(m.INTERRUPT, m.GENERAL_PROTECTION)
        elif segment.special:
            self._stop(m.SPECIAL, 0)

    def _settle_all(self, segment):
        """Where no move is an event, only the lowest and the last one matter."""
        top: cython.pointer[Frame] = self.calls.top
        if self.calls.log.detail != m.DETAIL_FRAMES or (
            segment.lowest_bp != m.LARGEST_MOVE and self.first_bp + segment.lowest_bp < top.low
        ):
            self._settle(segment.count)
            return
        if segment.lowest != m.LARGEST_MOVE:
            self._note_depth(self.first_sp + segment.lowest, True)
        self.calls.sp = self._after(cython.address(segment.last_move))

    def _after(self, move):
        base: uint64_t = self.first_sp if move.base == m.RSP else self.first_bp
        return (base + move.delta) & self.calls.log.machine.mask

    def _settle(self, end):
        """Record the planned moves of the stack pointer that come before instruction `end`."""
        segment: cython.pointer[Segment] = self.segment
        while self.next_move < segment.move_count and segment.moves[self.next_move].index < end:
            move: cython.pointer[Move] = segment.moves + self.next_move
            self.next_move += 1
            sp: uint64_t = self._after(move)
            self._note_depth(sp, move.base == m.RSP)
            if move.is_push or self.calls.log.detail == m.DETAIL_FRAMES:
                self.calls.sp = sp
            else:
                self._stand_at(move.index)
                events.report_sp(cython.address(self.calls), sp)

    def _note_depth(self, sp, is_relative):
        """A frame may overflow its stack, but a move to another stack is not growth."""
        top: cython.pointer[Frame] = self.calls.top
        if sp >= top.low or top.state not in (m.RUNNING, m.RESOLVING):
            return
        if sp >= top.stack.start or (is_relative and self.first_sp >= top.stack.start):
            top.low = sp

    def _note_reach(self, address):
        top: cython.pointer[Frame] = self.calls.top
        if top.stack.start <= address < top.cfa and top.cfa - address > top.function.reach:
            top.function.reach = top.cfa - address

    def _grow(self, lowest, highest):
        """Keep a stack of unknown range around the stack pointer, its red zone and a push."""
        stack: cython.pointer[Stack] = self.calls.stack
        if lowest - _BELOW_SP < stack.start or highest > stack.end:
            ask(cython.address(self.calls.log), b"on_stack_outgrown", lowest - _BELOW_SP, highest)

    def _check_room(self, segment, sp):
        """Let a segment that is about to overflow its stack go on, with its writes recorded."""
        bp: uint64_t = self._register(m.RBP)
        start: uint64_t = self.calls.stack.start
        lowest: uint64_t = sp + segment.below_sp
        if _has_red_zone_by_bp(segment, sp, bp):
            lowest = min(lowest, bp + segment.below_bp)
        index: cython.int = segment.count - 1
        after: uint64_t = sp
        number: cython.int
        for number in range(segment.move_count):
            if segment.moves[number].base == m.RSP:
                after = sp + segment.moves[number].delta
                lowest = min(lowest, after)
                if after < start:
                    index = min(index, segment.moves[number].index)
        if segment.ending == m.CALLS:
            lowest = min(lowest, after - self.calls.log.machine.word)
        if lowest < start:
            pc: uint64_t = segment.address + segment.instructions[index].offset
            self._overflow(self.steps + index + 1, pc, lowest)

    def _overflow(self, step, pc, sp):
        # From now on, only the host can tell this stack from the one that it runs into.
        self.calls.nested_stacks, self.overflow_pc = True, pc
        ask(cython.address(self.calls.log), b"on_overflow", step, sp)

    def _misaligned(self, segment):
        """The first instruction whose 16-byte operand is not aligned, or -1."""
        number: cython.int
        for number in range(segment.alignment_count):
            check: Alignment = segment.alignments[number]
            address: uint64_t = check.displacement
            if check.base != m.NO_REGISTER:
                address += self._register(check.base)
            if check.scaled != m.NO_REGISTER:
                address += self._register(check.scaled) * check.scale
            if address & 15:
                return check.index
        return -1

    def _elsewhere(self, place, owner):
        """A stand-in for the code at the PC, which has not run."""
        memset(cython.address(self.elsewhere), 0, cython.sizeof(Segment))
        self.elsewhere.address = self.eip[0] & self.calls.log.machine.mask
        self.elsewhere.place, self.elsewhere.owner = place, owner
        return cython.address(self.elsewhere)

    # Stack accesses

    def _store(self, offset, size, value):
        self._mend_flags()
        if size == 1 and self.echo == offset and offset < self.echo_end:
            self.echo += 1
            return
        if offset & (size - 1):
            # Unicorn repeats an unaligned store byte by byte, after checking its last page.
            last_page: uint8_t = self.page_flags[(offset + size - 1) >> 12]
            if not last_page & m.WRITABLE:
                return
            self.echo = offset
            self.echo_end = offset + size if last_page & m.WATCHED else (offset | 4095) + 1
        index: cython.int = self._reach_instruction()
        instruction: cython.pointer[Instruction] = self.segment.instructions + index
        by: uint8_t = m.BY_PUSH if instruction.is_push else m.BY_CPU
        self._log_write(self._address(offset), size, value, by)
        if self.calls.log.detail == m.DETAIL_WRITES:
            # A store that only ends in a stack page traps for each of its bytes there.
            is_over: cython.bint = instruction.stores > m.ANY_STORES and size > 1
            self._foresee(index + 1 if is_over else self.segment.count)

    def _foresee(self, first):
        """Spare Unicorn its search for the PC, if the first store from here on is sure to trap."""
        instructions: cython.pointer[Instruction] = self.segment.instructions
        self.foreseen = -1
        # After a code hook, `_mend_flags` needs the true PC.
        if first < self.segment.count and not self.hooked_pc:
            store: cython.pointer[Instruction] = instructions + instructions[first].next_store
            base: uint64_t = self.first_sp if store.stores == m.RSP else self.first_bp
            flags: uint8_t = self.page_flags[((base + store.delta) & self.arena_mask) >> 12]
            if store.stores > m.ANY_STORES and flags & m.WATCHED:
                self.foreseen = instructions[first].next_store
        self.pc_is_known[0] = self.foreseen >= 0

    def _log_write(self, address, size, value, by):
        """Log the part of a store that is in a stack, before memory changes."""
        stack: cython.pointer[Stack] = self.calls.stack
        if not (stack.start <= address and address + size <= stack.end):
            if self.object_count:
                self._log_store(address, size, value, by)
            while size and not self._is_stack(address):
                address, size, value = address + 1, size - 1, value >> 8
            while size and not self._is_stack(address + size - 1):
                size -= 1
        if size:
            value &= _low_bytes(size)
            old: uint64_t = self._peek(address, size)
            events.emit(cython.address(self.calls.log), m.WRITE, by, size, address, value, old)

    def _log_store(self, address, size, value, by):
        """Log a store that touches a heap block or a global, unless a stack has all of it."""
        index: cython.size_t = _count_up_to(
            self.object_starts, self.object_count, address + size - 1
        )
        if not index or self.object_ends[index - 1] <= address:
            return
        # A freed block is the allocator's to write.
        by_user: cython.bint = self.segment and self.segment.place & m.IN_USER_CODE
        is_wanted: cython.bint = self.object_states[index - 1] or by_user
        if is_wanted and not (self._is_stack(address) and self._is_stack(address + size - 1)):
            value, by = value & _low_bytes(size), m.BY_KERNEL if by == m.BY_KERNEL else m.BY_CPU
            old: uint64_t = self._peek(address, size)
            events.emit(cython.address(self.calls.log), m.STORE, by, size, address, value, old)

    def _load(self, offset, size):
        self._mend_flags()
        address: uint64_t = self._address(offset)
        if not self.segment.place & m.IN_USER_CODE and address < self.calls.top.user_floor:
            return
        stack: cython.pointer[Stack] = self.calls.stack
        if stack.start <= address < stack.end or self._is_stack(address):
            index: cython.int = self._reach_instruction()
            if self.segment.instructions[index].load_size:
                # Unicorn loads a whole register's worth, in two halves.
                if self.short_load == self.calls.log.step:
                    return
                self.short_load = self.calls.log.step
                size = min(size, self.segment.instructions[index].load_size)
            value: uint64_t = self._peek(address, size)
            events.emit(cython.address(self.calls.log), m.READ, 0, size, address, value, 0)

    def _reach_instruction(self):
        """Bring the log up to the instruction that is accessing memory."""
        index: cython.int = self.foreseen if self.foreseen >= 0 else self._index_of(self.eip[0])
        if self.next_move < self.segment.move_count:
            self._settle(index)
        self._stand_at(index)
        return index

    def _is_stack(self, address):
        """Of the starts and ends in `ranges`, an odd number lie at or below a stack byte."""
        return _count_up_to(self.ranges, self.range_count, address) & 1

    def _page(self, page, access, entry):
        """Translate a page. Only a fetch gets the right to execute: it slows every store."""
        self._mend_flags()
        offset: uint64_t = page & self.arena_mask
        flags: uint8_t = self.page_flags[offset >> 12]
        needed: uint8_t = (
            m.FETCH if access == m.UC_FETCH else m.WRITABLE if access == m.UC_WRITE else m.READABLE
        )
        if not flags & needed or self._address(offset) != page:
            if not self.cause:
                self.cause, self.number = m.PAGE_FAULT, needed
            self.pc_is_known[0] = False
            return False
        entry.physical = offset
        self.page_flags[offset >> 12] |= m.USED
        if needed == m.FETCH:
            self.page_flags[offset >> 12] |= m.EXECUTED
            entry.permissions = m.FETCH | (0 if flags & m.WATCHED else m.READABLE)
            return True
        entry.permissions = flags & (m.READABLE | m.WRITABLE)
        if not flags & m.WRITABLE and flags & m.EXECUTED:
            entry.permissions |= flags & m.FETCH
        elif flags & m.WATCHED and self.calls.log.detail != m.DETAIL_FRAMES:
            entry.physical += 2 * (self.arena_mask + 1)
        return True

    # Small things

    def _mend_flags(self):
        """A code hook computes the flags; finding the PC then marks them as still to compute."""
        if self.hooked_pc == self.eip[0] and self.hooked_pc:
            self.cc_op[0] = m.FLAGS_ARE_COMPUTED

    def _stop(self, cause, number):
        if not self.cause:
            self.cause, self.number, self.pc_is_known[0] = cause, number, False
            self.calls.log.alarm = 0
            self.halt(self.engine)

    def _index_of(self, pc):
        segment: cython.pointer[Segment] = self.segment
        offset: uint64_t = pc - segment.address
        index: cython.uint = self.cursor
        while index + 1 < segment.count and segment.instructions[index].offset < offset:
            index += 1
        self.cursor = index
        return index

    def _stand_at(self, index):
        self.calls.log.step = self.steps + index + 1
        self.calls.log.pc = self.segment.address + self.segment.instructions[index].offset

    def _register(self, number):
        return self.calls.log.machine.registers[number] & self.calls.log.machine.mask

    def _address(self, offset):
        return cython.cast(uint64_t, self.page_tags[offset >> 12]) << self.arena_bits | offset

    def _peek(self, address, size):
        value: uint64_t = 0
        memcpy(cython.address(value), self.arena + (address & self.arena_mask), 8)
        return value & _low_bytes(size)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_local_jump(
    calls: cython.pointer[m.Calls], source: cython.pointer[Segment], target: cython.pointer[Segment]
) -> cython.bint:
    """Most branches stay in their function, and cannot change the frames."""
    if source.ending != m.JUMPS or source.owner != target.owner or calls.loaded_sp:
        return False
    return calls.top and calls.top.state not in (m.IN_PLT_STUB, m.RESOLVING)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _has_red_zone_by_bp(
    segment: cython.pointer[Segment], sp: uint64_t, bp: uint64_t
) -> cython.bint:
    return sp - bp + segment.bp_gap - 1 < 128 and segment.below_bp


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_plan_of(plan: cython.pointer[Segment], address: uint64_t, size: uint32_t) -> cython.bint:
    return plan and plan.address == address and plan.block_size == size


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _count_up_to(
    ordered: cython.pointer[uint64_t], high: cython.size_t, value: uint64_t
) -> cython.size_t:
    low: cython.size_t = 0
    while low < high:
        middle: cython.size_t = (low + high) >> 1
        if ordered[middle] <= value:
            low = middle + 1
        else:
            high = middle
    return low


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _low_bytes(size: cython.int) -> uint64_t:
    return ~cython.cast(uint64_t, 0) >> (64 - 8 * size)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _bucket(address: uint64_t) -> cython.size_t:
    return (address ^ address >> 16) & 0xFFFF


@cython.cfunc
def _at(address: uintptr_t) -> Bytes:
    return cython.cast(Bytes, address)


@cython.cfunc
@cython.exceptval(check=False)
def _drop(link: cython.pointer[cython.pointer[Segment]]) -> cython.void:
    """Free the block that `link` points to, and close the gap in its bucket."""
    segment: cython.pointer[Segment] = link[0]
    link[0] = segment.collision
    free(segment.code)
    while segment:
        following: cython.pointer[Segment] = segment.following
        free(segment)
        segment = following


# Unicorn's callbacks, with the signatures of unicorn.h.


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _on_block(
    _: cython.p_void, address: uint64_t, size: uint32_t, data: cython.p_void
) -> cython.void:
    cython.cast(Hooks, data)._block(address, size)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _on_code(
    _: cython.p_void, address: uint64_t, size: uint32_t, data: cython.p_void
) -> cython.void:
    cython.cast(Hooks, data)._instruction(address)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _on_store(
    _: cython.p_void,
    access: cython.int,
    at: uint64_t,
    size: cython.int,
    value: uint64_t,
    data: cython.p_void,
) -> cython.bint:
    cython.cast(Hooks, data)._store(at & cython.cast(Hooks, data).arena_mask, size, value)
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _on_load(
    _: cython.p_void,
    access: cython.int,
    at: uint64_t,
    size: cython.int,
    value: uint64_t,
    data: cython.p_void,
) -> cython.void:
    cython.cast(Hooks, data)._load(at & cython.cast(Hooks, data).arena_mask, size)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _on_page(
    _: cython.p_void,
    page: uint64_t,
    access: cython.int,
    entry: cython.pointer[m.TlbEntry],
    data: cython.p_void,
) -> cython.bint:
    return cython.cast(Hooks, data)._page(page, access, entry)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _on_syscall(_: cython.p_void, data: cython.p_void) -> cython.void:
    cython.cast(Hooks, data)._stop(m.SYSCALL, 0)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _on_interrupt(_: cython.p_void, vector: uint32_t, data: cython.p_void) -> cython.void:
    cython.cast(Hooks, data)._stop(m.INTERRUPT, vector)
