"""Findings about a call or a return."""

from dataclasses import replace
from itertools import pairwise

from tracer.analysis.check.model import Access, Bug
from tracer.linux.entry.returned import Breach, CallResult
from tracer.render.check.finding import Cycle, Finding, Note
from tracer.render.check.pictures import picture_of, word_text
from tracer.render.check.places import actor, finding, location
from tracer.text import counted
from tracer.trace.program import Program


def unbalanced(program: Program, bug: Bug) -> Finding:
    frame, arch = bug.frames[0], program.arch
    excess = frame.cfa - arch.word - frame.sp
    side = "below" if excess > 0 else "above"
    message = (
        f"{frame.function.name} returns with {arch.sp} "
        f"{counted(abs(excess), 'byte')} {side} its return address"
    )
    taken = f"saved {arch.registers[frame.saved[frame.sp]]}" if frame.sp in frame.saved else None
    cause = "something was pushed and never removed" if excess > 0 else "too much was removed"
    what = f"the {taken}" if taken else word_text(program, bug.access.old)
    name = program.mnemonic_at(bug.pc)
    marks = {frame.cfa - arch.word: "should be taken", frame.sp: f"taken by {name}"}
    return replace(
        finding(program, bug, "unbalanced-return", message),
        variable=taken,
        notes=(Note(f"{cause}, so `{name}` jumps to {what}"),),
        picture=picture_of(program, bug, marks),
    )


def removed_twice(program: Program, bug: Bug) -> Finding:
    caller = bug.frames[0].function.name
    message = f"the callee removes {bug.detail} bytes of arguments, and {caller} does so again"
    note = Note("a stdcall function is called as cdecl: its declaration and definition disagree")
    return replace(_without_access(program, bug, "unbalanced-return", message), notes=(note,))


def leak(program: Program, bug: Bug) -> Finding:
    message = (
        f"{bug.frames[0].function.name} reaches this call with {program.arch.sp} "
        f"{counted(bug.detail, 'byte')} lower each time"
    )
    note = Note("nothing removes what is pushed for it; under cdecl that is the caller's job")
    return replace(_without_access(program, bug, "stack-leak", message), notes=(note,))


def clobbered(program: Program, bug: Bug) -> Finding:
    frame, access, register = bug.frames[0], bug.access, program.arch.registers[bug.detail]
    was_saved = bug.detail in frame.saved.values()
    how = "does not restore what it saved" if was_saved else "never saved it"
    message = f"{frame.function.name} changes {register}, which is callee-saved, and {how}"
    values = f"{word_text(program, access.new)} in {register}, not {word_text(program, access.old)}"
    return replace(
        finding(program, bug, "callee-saved-clobbered", message),
        variable=register,
        notes=(Note(f"it returns with {values}", location(program, frame.pc)),),
        picture=picture_of(program, bug, {}),
    )


def breach(program: Program, place: Bug, returned: CallResult, broken: Breach) -> Finding:
    """`place` is the return of the function of `--entry`."""
    rule, notes = "convention-broken", list[Note]()
    if broken.register == program.arch.sp:
        rule = "unbalanced-return"
        if program.target.callees_pop:
            notes = [Note("if it has another convention, give its attribute in --prototype")]
    found = finding(program, place, rule, f"{returned.function} {broken.text}")
    calls = (Cycle((found.location,)),)
    return replace(found, variable=broken.register, notes=tuple(notes), calls=calls)


def stale_register(program: Program, bug: Bug) -> Finding:
    assert bug.writer and bug.writer.function
    register, callee = program.arch.registers[bug.detail], bug.writer.function.name
    user = location(program, bug.pc).function
    use = f"passes {register} to {bug.library.name}" if bug.library else f"uses {register}"
    old, new = (word_text(program, value) for value in (bug.access.old, bug.access.new))
    call = Note(f"it held {old} before this call, and {new} after", location(program, bug.other_pc))
    advice = Note(f"{register} is caller-saved: set it again, or use a callee-saved register")
    return replace(
        finding(program, bug, "caller-saved-used", f"{user} {use}, which {callee} has changed"),
        variable=register,
        notes=(call, advice),
    )


def misaligned(program: Program, bug: Bug) -> Finding:
    excess = counted(bug.access.address % program.target.call_alignment, "byte")
    message = f"{actor(program, bug)} is called with {_off_line(program, bug.access.address)}"
    notes = _misaligned_caller(program, bug) or (
        Note(f"reserve {excess} more before the call and its arguments"),
    )
    return replace(_without_access(program, bug, "misaligned-call", message), notes=notes)


def misaligned_access(program: Program, bug: Bug) -> Finding:
    frame = bug.frames[0]
    message = (
        f"`{program.mnemonic_at(bug.pc)}` faults, because {frame.function.name} "
        f"was called with {_off_line(program, frame.cfa)}"
    )
    notes = _misaligned_caller(program, bug)
    return replace(finding(program, bug, "misaligned-call", message), notes=notes)


def _off_line(program: Program, sp: int) -> str:
    alignment = program.target.call_alignment
    return f"{program.arch.sp} {counted(sp % alignment, 'byte')} above a multiple of {alignment}"


def _misaligned_caller(program: Program, bug: Bug) -> tuple[Note, ...]:
    """Names the call at which the open frames first went out of line, if an earlier one did."""
    caller = None
    for frame, above in pairwise(bug.users):
        if not frame.cfa % program.target.call_alignment:
            break
        caller = above
    if caller is None:
        return ()
    return (Note("the stack is misaligned since this call", location(program, caller.pc)),)


def _without_access(program: Program, bug: Bug, rule: str, message: str) -> Finding:
    sp = bug.users[0].sp
    bare = replace(bug, access=Access(sp, 0, 0, 0, False))
    picture = picture_of(program, bug, {sp: program.arch.sp})
    return replace(finding(program, bare, rule, message), picture=picture)
