"""The report for each reason."""

from collections.abc import Callable

from tracer.analysis.check.findings import Finding
from tracer.analysis.check.model import Reason, Suspicion
from tracer.analysis.check.reports import accesses, calls, crashes
from tracer.analysis.check.scene import Scene

_EXPLANATIONS: dict[Reason, Callable[[Scene, Suspicion], Finding | None]] = {
    Reason.RETURN_ADDRESS: accesses.slot_overwritten,
    Reason.SAVED_REGISTER: accesses.slot_overwritten,
    Reason.CANARY: accesses.slot_overwritten,
    Reason.PREVENTED: accesses.prevented,
    Reason.PAST_BOUNDS: accesses.out_of_bounds,
    Reason.STRAY_INDEX: accesses.out_of_bounds,
    Reason.ABOVE_FRAME: accesses.outside_frame,
    Reason.BELOW_STACK: accesses.outside_frame,
    Reason.DEAD: accesses.dead_frame,
    Reason.UNDEFINED: accesses.uninitialized,
    Reason.UNDEFINED_STORED: accesses.uninitialized,
    Reason.UNBALANCED: calls.unbalanced,
    Reason.REMOVED_TWICE: calls.removed_twice,
    Reason.LEAK: calls.leak,
    Reason.CLOBBERED: calls.clobbered,
    Reason.MISALIGNED: calls.misaligned,
    Reason.FAULT: crashes.overflow_finding,
}


def explain(scene: Scene, suspicion: Suspicion) -> Finding | None:
    return _EXPLANATIONS[suspicion.reason](scene, suspicion)
