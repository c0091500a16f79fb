"""Findings about a read or a write."""

from dataclasses import replace

from tracer.analysis.check.findings import Finding, Note
from tracer.analysis.check.model import Access, Reason, Referent, Suspicion
from tracer.analysis.check.reports.common import actor, finding
from tracer.analysis.check.reports.pictures import picture_of, place_in, word_text
from tracer.analysis.check.scene import Holding, Scene
from tracer.analysis.spelling import format_value
from tracer.binary.dwarf.types import part_at
from tracer.text import counted


def slot_overwritten(scene: Scene, suspicion: Suspicion) -> Finding:
    assert suspicion.referent and suspicion.referent.frame
    frame, slot, write = suspicion.referent.frame, suspicion.detail, suspicion.access
    name = next(holding.name for holding in scene.holdings(frame) if holding.start == slot)
    data, word = scene.shadow.read(slot, scene.arch.word), scene.arch.word
    old, new = (
        int.from_bytes(write.laid_over(data, slot, side), "little")
        for side in (write.old, write.new)
    )
    message = f"{actor(scene, suspicion)} overwrites the {name} of {scene.name(frame.function)}"
    rule = {
        Reason.RETURN_ADDRESS: "return-address-overwritten",
        Reason.SAVED_REGISTER: "saved-register-overwritten",
        Reason.CANARY: "out-of-bounds",
    }[suspicion.reason]
    suspicion = replace(suspicion, access=Access(slot, old, new, word, True))
    return replace(
        finding(scene, suspicion, rule, message),
        variable=name,
        notes=(Note(f"it held {word_text(scene, old)}, and now holds {word_text(scene, new)}"),),
        picture=picture_of(scene, frame, {slot: "overwritten"}, write),
    )


def out_of_bounds(scene: Scene, suspicion: Suspicion) -> Finding:
    referent, access = suspicion.referent, suspicion.access
    assert referent and referent.frame
    below = access.address < referent.start
    address = access.address if below else max(access.address, referent.end)
    verb = "writes" if access.writes else "reads"
    edge = "before the start" if below else "past the end"
    message = f"{actor(scene, suspicion)} {verb} {edge} of {_object(scene, suspicion, referent)}"
    owner = scene.owner([referent.frame, *suspicion.frames], address)
    victim = _part(owner[1], address, access.end - address) if owner and owner[1] else None
    if owner and victim:
        elsewhere = f" of {scene.name(owner[0].function)}" if owner[0] != referent.frame else ""
        message += f", into {victim[1]}{elsewhere}"
    block = Holding(referent.start, referent.end - referent.start, "allocated at run time")
    marks = {referent.start: "the object"} | {address: "written" if access.writes else "read"}
    return replace(
        finding(scene, suspicion, "out-of-bounds", message),
        variable=victim and victim[0],
        notes=_overrun_notes(scene, suspicion, referent, address),
        picture=picture_of(scene, referent.frame, marks, access if access.writes else None, block),
    )


def prevented(scene: Scene, suspicion: Suspicion) -> Finding:
    referent = suspicion.referent
    assert referent and referent.frame
    what = f"a local of {scene.name(referent.function)}"
    what = _object(scene, suspicion, referent) if referent.end else what
    message = f"{actor(scene, suspicion)} is asked to write past the end of {what}"
    return replace(
        finding(scene, suspicion, "out-of-bounds", message),
        notes=(Note("the C library ends the program instead, because of _FORTIFY_SOURCE"),),
        picture=picture_of(scene, referent.frame, {referent.start: "the object"}),
    )


def _overrun_notes(
    scene: Scene, suspicion: Suspicion, referent: Referent, address: int
) -> tuple[Note, ...]:
    size, offset = referent.end - referent.start, address - referent.start
    text = f"it has {counted(size, 'byte')}, and the access reaches offset {offset:,}"
    if referent.variable < 0:
        return (Note(text),)
    facts = scene.facts(referent.function)
    variable = facts.variables[referent.variable].variable
    array = variable.type.plain
    if array.kind == "array" and array.size == size and array.inner.size:
        text += f": that would be {variable.name}[{offset // array.inner.size}]"
    declared = replace(scene.location(facts.function.start), line=variable.line)
    return (Note(text, declared if declared.file and not variable.inlined else None),)


def outside_frame(scene: Scene, suspicion: Suspicion) -> Finding:
    frame, access = suspicion.frames[0], suspicion.access
    name, place = scene.name(frame.function), place_in(scene, frame, access.address)
    owner = scene.owner(suspicion.frames[1:], access.address)
    victim = None
    notes: tuple[Note, ...] = ()
    if suspicion.reason == Reason.BELOW_STACK:
        limit = "red zone" if scene.arch.red_zone else "stack pointer"
        distance = counted(frame.sp - scene.arch.red_zone - access.address, "byte")
        message = f"{name} writes to {place}, {distance} below the {limit}"
        notes, owner = (Note("a call or a signal may overwrite it at any time"),), None
    else:
        message = f"{name} writes to {place}, which is above its frame and its arguments"
    if owner:
        victim = owner[1] and _part(owner[1], access.address, access.size)
        there = victim[1] if victim else place_in(scene, owner[0], access.address)
        message += f": that is {there} of {scene.name(owner[0].function)}"
    return replace(
        finding(scene, suspicion, "outside-frame", message),
        variable=victim[0] if victim else None,
        notes=notes,
        picture=picture_of(
            scene, owner[0] if owner else frame, {access.address: "written"}, access
        ),
    )


def dead_frame(scene: Scene, suspicion: Suspicion) -> Finding:
    referent, access = suspicion.referent, suspicion.access
    verb = "writes" if access.writes else "reads"
    if referent and suspicion.detail:
        verb, target = "jumps into", f"{scene.name(referent.function)}, which has returned"
        return finding(scene, suspicion, "dead-frame", f"{actor(scene, suspicion)} {verb} {target}")
    what, declaration = "a frame below the stack pointer, which is gone", None
    if referent:
        function = scene.name(referent.function)
        if referent.variable >= 0:
            local = scene.facts(referent.function).variables[referent.variable]
            declaration = local.variable.declaration
        what = f"`{declaration}`" if declaration else "a local"
        what += f" of {function}, which has returned"
    result = finding(scene, suspicion, "dead-frame", f"{actor(scene, suspicion)} {verb} {what}")
    owner = scene.owner(suspicion.frames, access.address)
    if owner is None:
        null = (Note("gcc returned NULL in place of its address"),) if access.address < 4096 else ()
        return replace(result, variable=declaration, notes=null)
    frame, holding = owner
    now = _part(holding, access.address, access.size)[1] if holding else "part of the frame"
    write = access if access.writes and access.size else None
    return replace(
        result,
        variable=declaration,
        notes=(Note(f"those bytes are now {now} of {scene.name(frame.function)}"),),
        picture=picture_of(scene, frame, {access.address: "written" if write else "read"}, write),
    )


def uninitialized(scene: Scene, suspicion: Suspicion) -> Finding:
    referent, access = suspicion.referent, suspicion.access
    reader = next(scene.user_frames(suspicion))
    frame = referent.frame if referent else reader
    name, type = None, None
    if referent and referent.variable >= 0:
        local = scene.facts(referent.function).variables[referent.variable]
        name, type = Holding(referent.start, local.size, "", local).part(
            access.address, access.size
        )
    if referent and not name:
        what = f"offset {access.address - referent.start} of an array that it allocated"
    else:
        what = f"`{name}`" if name else place_in(scene, reader, access.address)
        what = f"a part of {what}" if type and type.aggregate else what
    if referent and referent.function != reader.function:
        what += f" of {scene.name(referent.function)}"
    message = f"{actor(scene, suspicion)} reads {what}, which has not been given a value"
    data = access.old.to_bytes(8, "little")[: access.size]
    value = format_value(type if type and type.size == access.size else None, data)
    notes = [_stale_note(scene, suspicion, value)]
    used = scene.location(suspicion.detail) if suspicion.reason == Reason.UNDEFINED else None
    if suspicion.detail and used and used.file and used != scene.location(suspicion.pc):
        notes.append(Note("the value is used here", used))
    return replace(
        finding(scene, suspicion, "uninitialized-read", message),
        variable=type.declare(name) if type and name else None,
        notes=tuple(notes),
        picture=frame and picture_of(scene, frame, {access.address: "read"}),
    )


def _stale_note(scene: Scene, suspicion: Suspicion, value: str) -> Note:
    writer = suspicion.writer
    if writer is None:
        return Note(f"it holds {value}: nothing has written those bytes yet")
    if not writer.pc:
        return Note(f"it holds {value}, left there by {scene.name(writer.function)}")
    where = scene.location(writer.pc)
    frame = suspicion.referent and suspicion.referent.frame
    if frame and scene.shadow.writer(suspicion.access.address, frame.birth):
        return Note(f"it holds {value}: this line only copied or kept the stale bits", where)
    if writer.variable < 0:
        instruction = scene.program.instruction_text(writer.pc)
        return Note(f"it holds {value}, left there by `{instruction}` in {where.function}", where)
    variable = scene.facts(writer.function).variables[writer.variable].variable
    whose = f"`{variable.declaration}` of {scene.name(writer.function)}"
    return Note(f"it holds {value}, the stale value of {whose}", where)


def _object(scene: Scene, suspicion: Suspicion, referent: Referent) -> str:
    """What was overrun: a variable, one of its members, or a block from alloca."""
    assert referent.frame is not None
    size = referent.end - referent.start
    text = "a variable-length array or alloca block"
    if referent.variable >= 0:
        local = scene.facts(referent.function).variables[referent.variable]
        part = part_at(local.variable.type, referent.start - local.start(referent.frame), size)
        inner = part.path and size < local.size
        member = part.type.declare(local.variable.name + part.path)
        text = f"`{member if inner else local.variable.declaration}`"
    own = suspicion.library is None and referent.frame.cfa == suspicion.frames[0].cfa
    return text if own else f"{text} of {scene.name(referent.function)}"


def _part(holding: Holding, address: int, size: int) -> tuple[str, str]:
    """What holds an address: as a name, and as it reads in a sentence."""
    name, type = holding.part(address, max(size, 1))
    return (type.declare(name), f"`{name}`") if type else (name, f"the {name}")
