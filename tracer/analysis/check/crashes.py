"""Stack overflows, the bugs that show only as a fault, and the bug behind a crash."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from signal import SIGBUS, SIGILL, SIGSEGV, SIGTRAP
from typing import TYPE_CHECKING

from tracer.analysis.check.forms import named_memory
from tracer.analysis.check.model import Access, Bug, Exhaustion, Reason
from tracer.record.events import Batch, Kind
from tracer.record.extents import Extent, Overflow
from tracer.record.recording import Function, Recording
from tracer.trace.program import Program

if TYPE_CHECKING:
    from tracer.binary.dwarf.functions import Variable

_CAUSES = (
    *(Reason.OVERFLOW, Reason.UNBALANCED, Reason.REMOVED_TWICE, Reason.RETURN_ADDRESS),
    *(Reason.SAVED_REGISTER, Reason.ABOVE_FRAME, Reason.BELOW_STACK, Reason.PAST_BOUNDS),
)
_ABORTS = (Reason.CANARY, Reason.PREVENTED, Reason.DEAD_JUMP)
_SLACK = 256
"""A push, the red zone or a small probe reaches no farther below the stack pointer."""
_PAGE = 4096


def first_use(batch: Batch, start: int, overflow: Overflow) -> int | None:
    """The row at which to tell of an overflow: that is also where a guard page stops it."""
    for row in range(max(start, bisect_left(batch.step, overflow.step)), len(batch)):
        kind, is_other = batch.kind[row], batch.thread[row] != overflow.thread
        uses = kind == Kind.WRITE and batch.addr[row] < overflow.stack.start
        if uses or is_other or kind in (Kind.ENTER, Kind.LEAVE):
            return row
    return None


def overflow(program: Program, bug: Bug, stack: Extent) -> Bug:
    sp = bug.detail
    bug = replace(bug, reason=Reason.OVERFLOW, access=Access(sp, 0, 0, 0, False), referent=None)
    users = list(takewhile(lambda frame: sp <= frame.cfa <= stack.end, bug.users))
    floors = [sp, *(frame.cfa for frame in users)]
    sizes = [frame.cfa - floor for frame, floor in zip(users, floors, strict=False)]
    if users and 4 * max(sizes) > sum(sizes):
        size, frame = max(sizes), users[sizes.index(max(sizes))]
        variable = _large_variable(program, frame.function, size)
        return replace(bug, exhaustion=Exhaustion(stack, len(users), size, frame, variable))
    counts = Counter(frame.function for frame in users)
    if max(counts.values(), default=0) < 3:
        return replace(bug, exhaustion=Exhaustion(stack, len(users)))
    function, calls = counts.most_common(1)[0]
    each = Counter(s for s, frame in zip(sizes, users, strict=True) if frame.function == function)
    # Which instruction overflows is chance. The recursive call is the bug.
    again = next((frame for frame in users[1:] if frame.function == users[0].function), users[1])
    found = Exhaustion(stack, calls, each.most_common(1)[0][0], recursive=function)
    return replace(bug, pc=again.pc, frames=bug.frames[bug.frames.index(again) :], exhaustion=found)


def unrecorded_stack(fault: Bug, ranges: Sequence[tuple[int, int]]) -> Extent | None:
    """Format 1 records no overflows, so there a fault at the end of a stack counts as one."""
    starts = {end: start for start, end in ranges if end - start > _SLACK}
    holders = (
        end for frame in fault.users for end, start in starts.items() if start < frame.cfa <= end
    )
    start = end = next(holders, 0)
    while start in starts:
        start = starts[start]
    return Extent("", start, end) if fault.detail < start + _SLACK else None


def faulting_access(program: Program, end: Bug) -> Bug | None:
    """What a thread's last instruction was guilty of, if it is that instruction which faulted."""
    instruction, frame, referent = program.instruction_at(end.pc), end.frames[0], end.referent
    memory = instruction and frame.function.user and named_memory(instruction)
    if not instruction or not memory or instruction.is_call:
        return None
    address, writes = end.access.address, bool(instruction.store) and not instruction.pushes
    end = replace(end, access=Access(address, 0, 0, 0, writes), detail=0)
    if address % instruction.alignment:
        is_callers_fault = frame.cfa % instruction.alignment and frame.sp - _SLACK <= address
        return replace(end, reason=Reason.MISALIGNED_ACCESS) if is_callers_fault else None
    if referent and not referent.frame:
        return replace(end, reason=Reason.DEAD)
    if referent and referent.end and not referent.start <= address < referent.end:
        return replace(end, reason=Reason.PAST_BOUNDS)
    # A frame pointer that was overwritten no longer leads to the frame.
    is_intact = frame.fp and (memory.index or address == frame.fp + memory.offset)
    is_framed = memory.base == program.arch.sp or (memory.base == program.arch.fp and is_intact)
    reason = Reason.ABOVE_FRAME if address >= frame.cfa else Reason.BELOW_STACK
    return replace(end, reason=reason) if writes and is_framed else None


def cause_of_crash(bugs: Sequence[Bug], recording: Recording) -> Bug | None:
    """The bug that best explains a crash. One that has nothing to do with it is not blamed."""
    signal, address = recording.outcome.signal, recording.outcome.address
    is_null = address is not None and address < _PAGE <= recording.pc
    is_wild = signal in (SIGSEGV, SIGBUS, SIGILL, SIGTRAP) and not is_null
    derailed = is_wild or any(bug.reason in _ABORTS for bug in bugs)

    def explains(bug: Bug) -> bool:
        if bug.reason == Reason.OVERFLOW or (bug.pc == recording.pc and not bug.access.size):
            return True
        if bug.reason == Reason.STALE_REGISTER:
            return address is not None and 0 <= address - bug.access.new < _PAGE
        if bug.access.writes or not bug.access.size or bug.reason == Reason.UNBALANCED:
            owner = bug.victim and bug.victim.owner
            hit = owner and owner.label.type
            return derailed or bool(is_null and hit and hit.plain.kind == "pointer")
        # What was read must be the pointer that was followed.
        variable = bug.referent and bug.referent.variable
        is_number = variable and variable.type.plain.kind in ("base", "enum")
        is_followed = is_wild if address is None else 0 <= address - bug.access.old < _PAGE
        is_wide_enough = 8 * bug.access.size >= bug.access.address.bit_length()
        return is_followed and is_wide_enough and not is_number

    ranks = {reason: rank for rank, reason in enumerate(_CAUSES)}
    causes = filter(explains, reversed(bugs))
    return min(causes, key=lambda bug: ranks.get(bug.reason, len(ranks)), default=None)


def _large_variable(program: Program, function: Function, size: int) -> "Variable | None":
    model = program.model(function)
    fixed = max(model.variables, key=lambda variable: variable.type.size, default=None)
    return fixed if fixed and 4 * fixed.type.size > size else next(iter(model.dynamic_arrays), None)
