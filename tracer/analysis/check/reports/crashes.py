"""The stack bugs that show only as a fault."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from signal import SIGBUS, SIGSEGV

from tracer.analysis.check.findings import Finding, Note
from tracer.analysis.check.forms import decoded
from tracer.analysis.check.model import Access, FrameState, Reason, Suspicion
from tracer.analysis.check.reports.accesses import dead_frame, out_of_bounds, outside_frame
from tracer.analysis.check.reports.calls import misaligned_caller
from tracer.analysis.check.reports.common import finding
from tracer.analysis.check.reports.pictures import picture_of
from tracer.analysis.check.scene import Scene
from tracer.record.recording import Recording
from tracer.text import counted

_CAUSES_OF_CRASHES = (
    *("stack-overflow", "unbalanced-return", "return-address-overwritten"),
    *("saved-register-overwritten", "outside-frame", "out-of-bounds", "dead-frame"),
)
_SLACK = 256
"""A push, the red zone or a small probe reaches no farther below the stack pointer."""


def crash_finding(scene: Scene, ending: Suspicion, recording: Recording) -> Finding | None:
    """What the run's last instruction was guilty of, if anything."""
    is_fault = recording.outcome.signal in (SIGSEGV, SIGBUS)
    if not is_fault or not ending.pc or ending.thread != recording.thread:
        return None
    if overflow := overflow_finding(scene, ending):
        return overflow
    instruction = decoded(scene.program, ending.pc) if recording.pc == ending.pc else None
    if not instruction or not instruction.memory:
        return None
    address, referent = ending.access.address, ending.referent
    ending = replace(ending, access=Access(address, 0, 0, 0, instruction.memory.written))
    if recording.outcome.address is None and instruction.memory.size == 16 and address % 16:
        return _misaligned(scene, ending, instruction.mnemonic)
    if referent and not referent.frame:
        return dead_frame(scene, replace(ending, detail=0))
    if referent and referent.end and not referent.start <= address < referent.end:
        return out_of_bounds(scene, ending)
    frame = ending.frames[0]
    is_direct = instruction.memory.register == (scene.arch.fp if frame.bp == frame.fp else None)
    if instruction.memory.written and (is_direct or instruction.memory.register == scene.arch.sp):
        reason = Reason.ABOVE_FRAME if address >= frame.cfa else Reason.BELOW_STACK
        return outside_frame(scene, replace(ending, reason=reason))
    return None


def likeliest_cause(findings: Sequence[Finding]) -> Finding | None:
    """Of the findings of a run that crashed, the one that best explains it."""
    ranks = {rule: rank for rank, rule in enumerate(_CAUSES_OF_CRASHES)}
    return min(reversed(findings), key=lambda f: ranks.get(f.rule, len(ranks)), default=None)


def overflow_finding(scene: Scene, fault: Suspicion) -> Finding | None:
    """A fault is an overflow if the stack pointer has reached the end of its frames' stack."""
    sp, users = fault.detail, list(scene.user_frames(fault))
    stack = next(filter(None, (scene.stacks.holding(frame.cfa - 1) for frame in users)), None)
    if not users or stack is None or sp >= stack.start + _SLACK:
        return None
    floors = [sp, *(frame.cfa for frame in users)]
    sizes = [frame.cfa - floor for frame, floor in zip(users, floors, strict=False)]
    largest, frame = max(zip(sizes, users, strict=True))
    limit = f"the stack's {counted(len(stack), 'byte')} are used up"
    fault = replace(fault, access=Access(sp, 0, 0, 0, False))
    if 4 * largest > sum(sizes):
        return _huge_frame(scene, fault, frame, largest, limit)
    function, calls = Counter(frame.function for frame in users).most_common(1)[0]
    if calls < 3:
        return finding(scene, fault, "stack-overflow", f"{limit} by {counted(len(users), 'call')}")
    # Which instruction faults is chance. The recursive call is the bug.
    again = next((frame for frame in users[1:] if frame.function == users[0].function), users[1])
    each = Counter(s for s, frame in zip(sizes, users, strict=True) if frame.function == function)
    message = (
        f"{limit} by recursion: {calls:,} calls of {scene.name(function)} are open, "
        f"at {counted(each.most_common(1)[0][0], 'byte')} each"
    )
    fault = replace(fault, pc=again.pc, frames=fault.frames[fault.frames.index(again) :])
    return replace(
        finding(scene, fault, "stack-overflow", message), picture=picture_of(scene, again, {})
    )


def _huge_frame(
    scene: Scene, fault: Suspicion, frame: FrameState, size: int, limit: str
) -> Finding:
    facts = scene.facts(frame.function)
    message = f"{limit}: the frame of {facts.name} takes {counted(size, 'byte')}"
    described = facts.subprogram.variables if facts.subprogram else ()
    fixed = max(described, key=lambda variable: variable.type.size, default=None)
    sized_at_run_time = (v for v in described if v.type.plain.kind == "array" and not v.type.size)
    culprit = fixed if fixed and 4 * fixed.type.size > size else next(sized_at_run_time, None)
    if culprit is None:
        return finding(scene, fault, "stack-overflow", message)
    declared = replace(scene.location(facts.function.start), line=culprit.line)
    found = finding(scene, fault, "stack-overflow", f"{message}, for `{culprit.declaration}`")
    if facts.function.start <= fault.pc < facts.body and not culprit.inlined:
        # The prologue's line is only the function's opening brace.
        found = replace(found, line=culprit.line, source=scene.source(fault.pc, culprit.line))
    return replace(
        found,
        variable=culprit.declaration,
        notes=(Note(f"make `{culprit.name}` static, or take it from the heap", declared),),
    )


def _misaligned(scene: Scene, fault: Suspicion, mnemonic: str) -> Finding | None:
    frame = fault.frames[0]
    if not frame.cfa % 16 or not scene.stacks.holding(fault.access.address):
        return None
    message = (
        f"`{mnemonic}` faults, because {scene.name(frame.function)} was called with "
        f"{scene.arch.sp} {counted(frame.cfa % 16, 'byte')} above a multiple of 16"
    )
    notes = misaligned_caller(scene, fault)
    return replace(finding(scene, fault, "misaligned-call", message), notes=notes)
