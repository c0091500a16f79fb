"""The words for each reason."""

from collections.abc import Callable

from tracer.analysis.check.model import Bug, Reason
from tracer.render.check import accesses, calls, overflows
from tracer.render.check.finding import Finding
from tracer.trace.program import Program

_EXPLANATIONS: dict[Reason, Callable[[Program, Bug], Finding]] = {
    Reason.RETURN_ADDRESS: accesses.slot_overwritten,
    Reason.SAVED_REGISTER: accesses.slot_overwritten,
    Reason.CANARY: accesses.slot_overwritten,
    Reason.PAST_BOUNDS: accesses.out_of_bounds,
    Reason.PREVENTED: accesses.prevented,
    Reason.STRAY_INDEX: accesses.out_of_bounds,
    Reason.ABOVE_FRAME: accesses.outside_frame,
    Reason.BELOW_STACK: accesses.outside_frame,
    Reason.DEAD: accesses.dead_frame,
    Reason.DEAD_JUMP: accesses.dead_jump,
    Reason.OUT_OF_SCOPE: accesses.out_of_scope,
    Reason.RED_ZONE: accesses.red_zone,
    Reason.STALE_REGISTER: calls.stale_register,
    Reason.UNDEFINED: accesses.uninitialized,
    Reason.UNDEFINED_STORED: accesses.uninitialized,
    Reason.UNBALANCED: calls.unbalanced,
    Reason.REMOVED_TWICE: calls.removed_twice,
    Reason.LEAK: calls.leak,
    Reason.CLOBBERED: calls.clobbered,
    Reason.MISALIGNED: calls.misaligned,
    Reason.MISALIGNED_ACCESS: calls.misaligned_access,
    Reason.OVERFLOW: overflows.overflow,
}


def explain(program: Program, bug: Bug) -> Finding:
    return _EXPLANATIONS[bug.reason](program, bug)
