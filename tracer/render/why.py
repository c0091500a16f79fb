"""The history of some bytes, as text and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from tracer.analysis.addresses import CallStack, Owner, stored_kind
from tracer.analysis.layout.labels import label_in
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.moment import Moment, Where
from tracer.analysis.objects.history import objects_of
from tracer.analysis.objects.model import Object
from tracer.analysis.objects.table import Objects
from tracer.analysis.why.history import last_series, replayed
from tracer.analysis.why.subjects import Subject, find_subject
from tracer.binary.dwarf.types import Type
from tracer.record.events import Batch, Store
from tracer.render.names import label_text
from tracer.render.objects import object_name, part_of
from tracer.render.terminal import Terminal
from tracer.render.values import Values
from tracer.text import counted, printable
from tracer.trace.state import State
from tracer.trace.trace import Trace

DEFAULT_LIMIT = 20
_MOST_BYTES = 256
_WIDEST_VALUE = 32
_PARTS_OF_A_CALL = 16
"""A library call folds into one entry, however many of its instructions write."""


@dataclass(frozen=True)
class Write:
    """A write, or the last of a series by one instruction or one library call."""

    step: int
    thread: int
    count: int
    function: str
    """The innermost user function, or if there is none the one that ran."""
    inlined: tuple[str, ...]
    """The calls inlined into it that were open, innermost first."""
    library: str | None
    """The library function that it had called."""
    by_kernel: bool
    file: str | None
    line: int | None
    pc: int
    instruction: str
    address: int
    size: int
    part: str
    """The member or element written; empty for the whole."""
    old: str
    new: str
    stale: bool
    """It was made before the variable's frame was opened."""


@dataclass(frozen=True)
class History:
    subject: Subject
    moment: Moment
    writes: tuple[Write, ...]
    """Latest first."""
    earlier: int
    """How many writes came before those."""


def history_of(trace: Trace, of: str | int, where: Where | None, limit: int) -> History:
    """`where` is by default the crash, or else the end of the last call that has the variable."""
    layouts = Layouts.of(trace)
    moment, subject = find_subject(trace, layouts, str(of).strip(), where)
    series, total = last_series(trace, subject, moment.step, limit * _PARTS_OF_A_CALL or None)
    writes: list[Write] = []
    last_call = None
    for state, batch, each in replayed(trace, series):
        write, call = _write(layouts, objects_of(trace, layouts), subject, state, batch, each.row)
        folded = writes.pop().count if call and call == last_call else 0
        thread = trace.true_thread(write.step, write.thread)
        writes.append(replace(write, count=each.length + folded, thread=thread))
        last_call = call
    writes = writes[::-1][: limit or None]
    if limit:
        # Of the writes before the call, only the last left anything behind.
        writes = writes[: sum(not write.stale for write in writes) + 1]
    return History(subject, moment, tuple(writes), total - sum(write.count for write in writes))


def _write(
    layouts: Layouts, objects: Objects, subject: Subject, state: State, batch: Batch, row: int
) -> tuple[Write, int | None]:
    """The write in a row, and the id of the library call that made it, if one did."""
    program, stack, owner = layouts.program, CallStack.of(state), subject.owner
    frames = stack.frames
    depth = max((n for n, f in enumerate(frames) if f.function.user), default=len(frames) - 1)
    call = frames[depth + 1] if depth + 1 < len(frames) else None
    pc = call.caller_pc if call else batch.pc[row]
    calls = program.source_calls(frames[depth].function, pc) if frames else ()
    line = program.line_at(pc)
    # The caller writes the stack arguments and the return address, before the frame opens.
    is_own = owner and subject.claim and subject.address < owner.frame.cfa
    stale = bool(owner and is_own and state.step < owner.frame.step)
    values = Values(layouts, state, lambda: stack, _WIDEST_VALUE, objects)
    part, old, new = _change(layouts, values, subject, state, batch, row, typed=not stale)
    return Write(
        step=state.step,
        thread=state.thread,
        count=1,
        function=calls[-1].name if calls else "the kernel",
        inlined=tuple(each.name for each in calls[:-1]),
        library=program.short_name(call.function) if call else None,
        by_kernel=batch.flag[row] == Store.KERNEL,
        file=line and program.path(line.file),
        line=line and line.line,
        pc=pc,
        instruction=program.instruction_text(pc),
        address=batch.addr[row],
        size=batch.size[row],
        part=part,
        old=old,
        new=new,
        stale=stale,
    ), call.id if call else None


def _change(
    layouts: Layouts,
    values: Values,
    subject: Subject,
    state: State,
    batch: Batch,
    row: int,
    typed: bool,
) -> tuple[str, str, str]:
    """The part of the subject that a write changed, and its value before and after."""
    address, size, owner, claim = batch.addr[row], batch.size[row], subject.owner, subject.claim
    replaced = batch.old[row].to_bytes(8, "little")[:size]

    def read_old(start: int, length: int) -> bytes:
        data = enumerate(state.read(start, length), start - address)
        return bytes(replaced[at] if 0 <= at < size else byte for at, byte in data)

    start = max(address, subject.address)
    length = min(address + size, subject.address + subject.size) - start
    changed = (batch.old[row] ^ batch.value[row]) >> 8 * (start - address)
    unions = stored_kind(layouts.program, state.pc)
    if held := subject.held:
        label = part_of(held.type_at(state.step), start - held.address, length, unions, changed)
        old, new = (values.of_object(held, label, length, read) for read in (read_old, state.read))
        name = f"{object_name(held)}{label.name}"
        return name * (name != _object_part(subject, held)[0]), old, new
    if not (typed and owner and claim):
        old, new = (values.text(None, read(start, length)) for read in (read_old, state.read))
        return "", old, new
    frame = owner.frame
    label = label_in(claim, start - frame.cfa, length, unions, changed)
    if label.type:
        start, length = frame.cfa + label.start, min(label.type.size, _MOST_BYTES)
    old, new = (values.held(frame, label, start, length, read=r) for r in (read_old, state.read))
    return (label.name or "") * (label.name != owner.label.name), old, new


def _subject_text(subject: Subject) -> str:
    """`int total of main`; for an address, what is there follows."""
    if subject.held:
        name, type = _object_part(subject, subject.held)
        return type.declare(name) if type else name
    what = _owned(subject.owner) if subject.owner else ""
    return what if subject.claim else f"{subject.address:#x}" + f" ({what})" * bool(what)


def _object_part(subject: Subject, held: Object) -> tuple[str, Type | None]:
    if subject.claim and subject.size == held.size:
        return object_name(held), subject.claim.type
    label = part_of(held.type_for(held.size), subject.address - held.address, subject.size)
    return f"{object_name(held)}{label.name}", None if label.fields else label.type


def _owned(owner: Owner) -> str:
    label = owner.label
    joint = "in" if label.variable and label.variable.inlined else "of"
    return f"{'the ' * label.is_linkage}{label_text(label)} {joint} {owner.frame.function.name}"


def history_json(history: History) -> dict[str, Any]:
    subject = history.subject
    return {
        "of": _subject_text(subject),
        "address": subject.address,
        "size": subject.size,
        "step": history.moment.step,
        "writes": list(map(asdict, history.writes)),
        "earlier": history.earlier,
    }


def history_lines(history: History, terminal: Terminal) -> Iterator[str]:
    subject, moment = history.subject, history.moment
    when = ", ".join(filter(None, [moment.description, f"step {moment.step:,}"]))
    yield terminal.paint(printable(_subject_text(subject)), "bold") + printable(
        f": {counted(subject.size, 'byte')} at {subject.address:#x}, {when}"
    )
    rows = [tuple(map(printable, _cells(write))) for write in history.writes]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    stale = False
    for write, row in zip(history.writes, rows, strict=True):
        if write.stale and not stale:
            yield terminal.paint("  before this call, the same bytes were last written by:", "dim")
        stale = write.stale
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()
    if not history.writes:
        yield "  nothing has written them"
    if history.earlier:
        yield f"  … and {counted(history.earlier, 'earlier write')}; --limit 0 lists all"


def _cells(write: Write) -> tuple[str, ...]:
    thread = f" (thread {write.thread})" if write.thread else ""
    how = write.library or write.instruction
    how = f"the kernel, for {how}" if write.by_kernel else how
    part = f"{write.part}: " if write.part else ""
    series = f"  (the last of {write.count:,})" if write.count > 1 else ""
    where = f"{write.file}:{write.line}" if write.file else ""
    change = f"{part}{write.old} → {write.new}{series}"
    return (
        f"step {write.step:,}{thread}",
        where,
        " in ".join([*(f"{name} (inlined)" for name in write.inlined), write.function]),
        how,
        change,
    )
