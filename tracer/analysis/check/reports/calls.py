"""Findings about a call or a return."""

from dataclasses import replace
from itertools import pairwise

from tracer.analysis.check.findings import Finding, Note
from tracer.analysis.check.model import RSP, Access, FrameState, Suspicion
from tracer.analysis.check.reports.common import actor, finding
from tracer.analysis.check.reports.pictures import picture_of, word_text
from tracer.analysis.check.scene import Scene
from tracer.text import counted


def unbalanced(scene: Scene, suspicion: Suspicion) -> Finding:
    frame, access = suspicion.frames[0], suspicion.access
    excess = frame.cfa - scene.arch.word - frame.sp
    side = "below" if excess > 0 else "above"
    message = (
        f"{scene.name(frame.function)} returns with {scene.arch.sp} "
        f"{counted(abs(excess), 'byte')} {side} its return address"
    )
    taken = next((h.name for h in scene.holdings(frame) if h.start == frame.sp), None)
    cause = "something was pushed and never removed" if excess > 0 else "too much was removed"
    what = f"the {taken}" if taken else word_text(scene, access.old)
    marks = {frame.cfa - scene.arch.word: "should be taken", frame.sp: "taken by ret"}
    return replace(
        finding(scene, suspicion, "unbalanced-return", message),
        variable=taken,
        notes=(Note(f"{cause}, so `ret` jumps to {what}"),),
        picture=picture_of(scene, frame, marks),
    )


def removed_twice(scene: Scene, suspicion: Suspicion) -> Finding:
    caller = scene.name(suspicion.frames[0].function)
    message = (
        f"the callee removes {suspicion.detail} bytes of arguments, and {caller} does so again"
    )
    note = Note("a stdcall function is called as cdecl: its declaration and definition disagree")
    return replace(_without_access(scene, suspicion, "unbalanced-return", message), notes=(note,))


def leak(scene: Scene, suspicion: Suspicion) -> Finding:
    message = (
        f"{scene.name(suspicion.frames[0].function)} reaches this call with {scene.arch.sp} "
        f"{counted(suspicion.detail, 'byte')} lower each time"
    )
    note = Note("nothing removes what is pushed for it; under cdecl that is the caller's job")
    return replace(_without_access(scene, suspicion, "stack-leak", message), notes=(note,))


def clobbered(scene: Scene, suspicion: Suspicion) -> Finding:
    frame, access = suspicion.frames[0], suspicion.access
    register = scene.arch.registers[suspicion.detail]
    was_saved = any(number == suspicion.detail for number, _ in frame.saved)
    how = "does not restore what it saved" if was_saved else "never saved it"
    message = f"{scene.name(frame.function)} changes {register}, which is callee-saved, and {how}"
    values = f"{word_text(scene, access.new)} in {register}, not {word_text(scene, access.old)}"
    return replace(
        finding(scene, suspicion, "callee-saved-clobbered", message),
        variable=register,
        notes=(Note(f"it returns with {values}", scene.location(frame.pc)),),
        picture=picture_of(scene, frame, {}),
    )


def misaligned(scene: Scene, suspicion: Suspicion) -> Finding:
    excess = suspicion.access.address % 16
    message = (
        f"{actor(scene, suspicion)} is called with {scene.arch.sp} "
        f"{counted(excess, 'byte')} above a multiple of 16"
    )
    notes = misaligned_caller(scene, suspicion) or (
        Note(f"reserve {counted(excess, 'byte')} more before the call and its arguments"),
    )
    return replace(_without_access(scene, suspicion, "misaligned-call", message), notes=notes)


def misaligned_caller(scene: Scene, suspicion: Suspicion) -> tuple[Note, ...]:
    """Names the call at which the open frames first went out of line, if an earlier one did."""
    frames, caller = list(scene.user_frames(suspicion)), None
    for frame, above in pairwise(frames):
        if not frame.cfa % 16:
            break
        caller = above
    if caller is None:
        return ()
    return (Note("the stack is misaligned since this call", scene.location(caller.pc)),)


def _without_access(scene: Scene, suspicion: Suspicion, rule: str, message: str) -> Finding:
    frame: FrameState = next(scene.user_frames(suspicion))
    bare = replace(suspicion, access=Access(frame.sp, 0, 0, 0, False))
    picture = picture_of(scene, frame, {frame.sp: scene.arch.registers[RSP]})
    return replace(finding(scene, bare, rule, message), picture=picture)
