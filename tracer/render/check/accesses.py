"""Findings about a read or a write."""

from dataclasses import replace

from tracer.analysis.check.members import array_at
from tracer.analysis.check.model import Access, Bug, Reason, Referent
from tracer.binary.dwarf.entries import covers
from tracer.binary.dwarf.types import Type, part_at
from tracer.render.check.finding import Finding, Note
from tracer.render.check.pictures import picture_of, place_in, word_text
from tracer.render.check.places import actor, finding, location
from tracer.render.names import label_text
from tracer.render.spelling import format_value
from tracer.text import counted
from tracer.trace.program import Program

_NULL_PAGE = 4096


def slot_overwritten(program: Program, bug: Bug) -> Finding:
    assert bug.contents
    frame, slot, word = bug.contents.frame, bug.detail, program.arch.word
    if bug.reason == Reason.SAVED_REGISTER:
        rule = "saved-register-overwritten"
        name = f"saved {program.arch.registers[frame.saved[slot]]}"
    elif bug.reason == Reason.CANARY:
        rule, name = "out-of-bounds", "stack canary"
    else:
        rule, name = "return-address-overwritten", "return address"
    held = bug.contents.at(slot)
    assert held
    sides = held.before[slot - held.start :], held.data[slot - held.start :]
    old, new = (int.from_bytes(side[:word], "little") for side in sides)
    message = f"{actor(program, bug)} overwrites the {name} of {frame.function.name}"
    return replace(
        finding(program, replace(bug, access=Access(slot, old, new, word, True)), rule, message),
        variable=name,
        notes=(
            Note(f"it held {word_text(program, old)}, and now holds {word_text(program, new)}"),
        ),
        picture=picture_of(program, bug, {slot: "overwritten"}),
    )


def out_of_bounds(program: Program, bug: Bug) -> Finding:
    referent, access = bug.referent, bug.access
    assert referent and referent.frame
    verb = "writes" if access.writes else "reads"
    edge = "before the start" if access.address < referent.start else "past the end"
    name, type, start = _object(bug, referent)
    message = f"{actor(program, bug)} {verb} {edge} of {_object_text(bug, referent)}"
    victim, owner = _victim(bug), bug.victim and bug.victim.owner
    if owner and victim:
        is_elsewhere = owner.frame.id != referent.frame.id
        message += f", into {victim[1]}" + f" of {owner.frame.function.name}" * is_elsewhere
    size, offset = type.size if type else referent.end - start, bug.address - start
    text = f"it has {counted(size, 'byte')}, and the access reaches offset {offset:,}"
    if type and type.plain.kind == "array" and type.plain.inner.size:
        text += f": that would be {name}[{offset // type.plain.inner.size}]"
    variable = referent.variable or (bug.block and bug.block.variable)
    declared = location(program, referent.function.start)
    is_declared = variable and declared.file and not variable.inlined
    marks = {start: "the object"} | {bug.address: "written" if access.writes else "read"}
    return replace(
        finding(program, bug, "out-of-bounds", message),
        variable=victim and victim[0],
        notes=(
            Note(text, replace(declared, line=variable.line) if variable and is_declared else None),
        ),
        picture=picture_of(program, bug, marks),
    )


def prevented(program: Program, bug: Bug) -> Finding:
    referent = bug.referent
    assert referent
    what = _object_text(bug, referent) if referent.end else f"a local of {referent.function.name}"
    message = f"{actor(program, bug)} is asked to write past the end of {what}"
    return replace(
        finding(program, bug, "out-of-bounds", message),
        notes=(Note("the C library ends the program instead, because of _FORTIFY_SOURCE"),),
        picture=picture_of(program, bug, {referent.start: "the object"}),
    )


def outside_frame(program: Program, bug: Bug) -> Finding:
    frame, address, owner = bug.frames[0], bug.address, bug.victim and bug.victim.owner
    message = f"{frame.function.name} writes to {place_in(program, frame, address)}, "
    victim = None
    notes: tuple[Note, ...] = ()
    if bug.reason == Reason.BELOW_STACK:
        limit = "red zone" if program.arch.red_zone else "stack pointer"
        distance = counted(frame.sp - program.arch.red_zone - address, "byte")
        message += f"{distance} below the {limit}"
        notes = (Note("a call or a signal may overwrite it at any time"),)
    else:
        message += "which is above its frame and its arguments"
        if owner:
            victim = _victim(bug)
            there = victim[1] if victim else owner.activation.place(address)
            message += f": that is {there} of {owner.frame.function.name}"
    return replace(
        finding(program, bug, "outside-frame", message),
        variable=victim and victim[0],
        notes=notes,
        picture=picture_of(program, bug, {address: "written"}),
    )


def dead_jump(program: Program, bug: Bug) -> Finding:
    assert bug.referent
    message = f"{actor(program, bug)} jumps into {bug.referent.function.name}, which has returned"
    return finding(program, bug, "dead-frame", message)


def dead_frame(program: Program, bug: Bug) -> Finding:
    referent, writes = bug.referent, bug.access.writes
    declaration = referent.variable.declaration if referent and referent.variable else None
    what = "a frame below the stack pointer, which is gone"
    if referent:
        what = f"`{declaration}`" if declaration else "a local"
        what += f" of {referent.function.name}, which has returned"
    message = f"{actor(program, bug)} {'writes' if writes else 'reads'} {what}"
    result = replace(finding(program, bug, "dead-frame", message), variable=declaration)
    if bug.address < _NULL_PAGE:
        return replace(result, notes=(Note("gcc returned NULL in place of its address"),))
    if bug.victim and bug.victim.region == "below_sp" and referent:
        note = "those bytes lie below the stack pointer, where any call may overwrite them"
        return replace(result, notes=(Note(note),))
    if not bug.victim or not bug.victim.owner:
        return result
    now = victim[1] if (victim := _victim(bug)) else "part of the frame"
    return replace(
        result,
        notes=(Note(f"those bytes are now {now} of {bug.victim.owner.frame.function.name}"),),
        picture=picture_of(program, bug, {bug.address: "written" if writes else "read"}),
    )


def out_of_scope(program: Program, bug: Bug) -> Finding:
    referent, verb = bug.referent, "writes" if bug.access.writes else "reads"
    assert referent and referent.frame
    variable, where = referent.variable, location(program, referent.function.start)
    linked = referent.frame.pc - program.bias(referent.function)
    if variable and variable.inlined and not covers(variable.inlined.ranges, linked):
        what = f"`{variable.declaration}` of {variable.inlined.name}, which has returned"
        note = Note(f"{variable.inlined.name} is inlined into {referent.function.name}")
    elif variable:
        what = f"`{variable.declaration}`{_owner_text(bug, referent)}, whose block has ended"
        note = Note("it is declared here", replace(where, line=variable.line))
        if variable.inlined:
            note = Note(f"it is declared in {variable.inlined.name}, on line {variable.line}")
    else:
        what = "an array of run-time size, whose block has ended"
        note = Note("those bytes lie below the stack pointer, where any call may overwrite them")
    return replace(
        finding(program, bug, "out-of-scope", f"{actor(program, bug)} {verb} {what}"),
        variable=variable.declaration if variable else None,
        notes=(note,),
    )


def red_zone(program: Program, bug: Bug) -> Finding:
    frame, access, variable = bug.frames[0], bug.access, bug.referent and bug.referent.variable
    what = f"`{variable.declaration}`" if variable else place_in(program, frame, access.address)
    message = (
        f"`{program.mnemonic_at(bug.pc)}` destroys {what}, "
        f"which {frame.function.name} keeps below the stack pointer"
    )
    type = variable.type if variable and variable.type.size == access.size else None
    old, new = (
        format_value(type, value.to_bytes(8, "little")[: access.size])
        for value in (access.old, access.new)
    )
    read = Note(f"it held {old}, and this reads {new}", location(program, bug.other_pc))
    advice = Note(f"lower {program.arch.sp} past the red zone first, or keep the data above it")
    return replace(
        finding(program, bug, "red-zone-overwritten", message),
        variable=variable.declaration if variable else None,
        notes=(read, advice),
    )


def uninitialized(program: Program, bug: Bug) -> Finding:
    referent, access, reader = bug.referent, bug.access, bug.users[0]
    name, type, start = _whole(bug, referent) if referent else ("", None, 0)
    if type:
        offset = access.address - start
        part = part_at(type, offset, min(access.size, type.size - offset))
        name += part.path + (f".{part.fields[0].name}" if len(part.fields) == 1 else "")
        type = part.type
        what = "a part of " * type.aggregate + f"`{name}`"
    elif referent:
        what = f"offset {access.address - start} of an array that it allocated"
    else:
        what = place_in(program, reader, access.address)
    if referent and referent.function.start != reader.function.start:
        what += f" of {referent.function.name}"
    message = f"{actor(program, bug)} reads {what}, which has not been given a value"
    data = access.old.to_bytes(8, "little")[: access.size]
    value = format_value(type if type and type.size == access.size else None, data)
    notes = [_stale_note(program, bug, value)]
    used = location(program, bug.detail) if bug.reason == Reason.UNDEFINED else None
    if bug.detail and used and used.file and used != location(program, bug.pc):
        notes.append(Note("the value is used here", used))
    is_open = not referent or referent.frame
    return replace(
        finding(program, bug, "uninitialized-read", message),
        variable=type.declare(name) if type else None,
        notes=tuple(notes),
        picture=picture_of(program, bug, {access.address: "read"}) if is_open else None,
    )


def _stale_note(program: Program, bug: Bug, value: str) -> Note:
    writer = bug.writer
    if writer is None:
        return Note(f"it holds {value}: nothing has written those bytes yet")
    if writer.function and not writer.pc:
        return Note(f"it holds {value}, left there by {writer.function.name}")
    where, address = location(program, writer.pc), bug.access.address
    held = (
        bug.contents.at(address) if bug.contents and bug.referent and bug.referent.frame else None
    )
    if held and any(held.written[address - held.start :][:1]):
        return Note(f"it holds {value}: this line only copied or kept the stale bits", where)
    if not writer.variable or not writer.function:
        instruction = program.instruction_text(writer.pc)
        return Note(f"it holds {value}, left there by `{instruction}` in {where.function}", where)
    whose = f"`{writer.variable.declaration}` of {writer.function.name}"
    return Note(f"it holds {value}, the stale value of {whose}", where)


def _whole(bug: Bug, referent: Referent) -> tuple[str, Type | None, int]:
    """The name, type and start of the variable that a pointer was taken from, if it is one."""
    if referent.variable:
        return referent.variable.name, referent.variable.type, referent.base
    if bug.block and bug.block.variable:
        return bug.block.variable.name, bug.block.type, referent.start
    return "", None, referent.start


def _object(bug: Bug, referent: Referent) -> tuple[str, Type | None, int]:
    """Likewise, of what was overrun, which may be one member."""
    name, type, start = _whole(bug, referent)
    edge = referent.start if bug.access.address < referent.start else referent.end - 1
    is_member = type and referent.end - referent.start < type.size
    if type and is_member:
        part = part_at(type, referent.start - start, referent.end - referent.start)
        if part.type.plain.kind == "array" and part.type.size == referent.end - referent.start:
            return name + part.path, part.type, referent.start
        if array := array_at(type, edge - start):
            return name + array.path, array.type, start + array.start
    return name, type, start


def _object_text(bug: Bug, referent: Referent) -> str:
    name, type, _ = _object(bug, referent)
    text = f"`{type.declare(name)}`" if type else "a block from alloca"
    if not type and not bug.block:
        text = "a block that was allocated at run time"
    return text + _owner_text(bug, referent)


def _owner_text(bug: Bug, referent: Referent) -> str:
    is_own = not bug.library and referent.frame and referent.frame.id == bug.frames[0].id
    return "" if is_own else f" of {referent.function.name}"


def _victim(bug: Bug) -> tuple[str, str] | None:
    """What holds the bug's address: as a name, and as it reads in a sentence."""
    label = bug.victim and bug.victim.owner and bug.victim.owner.label
    if not label or label.out_of_scope or label.hole:
        return None
    if label.variable and label.name:
        return label.type.declare(label.name) if label.type else label.name, f"`{label.name}`"
    return (label_text(label), f"the {label_text(label)}") if label.is_linkage else None
