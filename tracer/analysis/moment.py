"""Moments of a run, as people name them: a function, a line, a step, the peak or the crash."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Literal, cast

import numpy as np

from tracer.analysis.calls import Call, CallFinder
from tracer.binary.elf import Image
from tracer.binary.names import spellings
from tracer.code.inlining import inlined_functions, is_inlined
from tracer.errors import TracerError, UsageError
from tracer.record.events import Batch, Detail, Kind, Store, Via
from tracer.text import counted
from tracer.trace.program import Program
from tracer.trace.trace import Trace

WHERE_HELP = (
    "a function (add), a line (add.c:12, or 12), an address (0x401136, or add+0x1c), "
    "the Nth time for any of them (add#3), "
    "a step (step:1500), peak, crash or end"
)
_PATTERNS = {
    "step": r"(?:step[ :=]\s*|@)(?P<number>\d[\d,_]{0,24})",
    "address": r"\*?(?:(?P<name>[^#]+?)\s*\+\s*(?=\d)|(?=0[xX]))"
    r"(?P<number>0[xX][\da-fA-F]{1,16}|\d{1,9})(?:#(?P<nth>\d{1,18}))?",
    "line": r"(?:(?P<name>.*):)?(?P<number>\d{1,9})(?:#(?P<nth>\d{1,18}))?",
    "function": r"(?P<name>[^#\d].*?)(?:\(\))?(?:#(?P<nth>\d{1,18}))?",
}
_MOST_BLANK_LINES = 20

WhereKind = Literal["function", "line", "address", "step", "peak", "crash", "end"]


@dataclass(frozen=True)
class Where:
    kind: WhereKind
    name: str = ""
    """A function, or a file; without a file, a line is in that of `main`."""
    number: int = 0
    """A line, a step, an address, or a distance from the start of `name`."""
    nth: int = 1

    @property
    def detail(self) -> Detail:
        """What must have been recorded to find it."""
        return Detail.STEPS if self.kind in ("line", "address") else Detail.WRITES

    def gains_by_steps(self, image: Image) -> bool:
        """Whether a program is best recorded with every step: inlined calls leave no other sign."""
        from tracer.binary.dwarf.info import DebugInfo

        if self.kind == "function":
            return is_inlined(DebugInfo(image), self.name)
        return self.kind == "step" and bool(inlined_functions(DebugInfo(image)))


@dataclass(frozen=True)
class Moment:
    step: int
    """The last instruction that has run."""
    thread: int | None
    """None for the one that is running."""
    description: str


def parse_where(text: str) -> Where:
    """A function that is called `peak`, `crash` or `end` is written `peak()`."""
    text = text.strip()
    if text in ("peak", "crash", "end"):
        return Where(cast(WhereKind, text))
    for kind, pattern in _PATTERNS.items():
        if (match := re.fullmatch(pattern, text)) and int(match.groupdict().get("nth") or 1):
            parts = match.groupdict()
            digits = re.sub("[,_]", "", parts.get("number") or "0").lower()
            number = int(digits, 16 if "x" in digits else 10)
            name, nth = parts.get("name") or "", int(parts.get("nth") or 1)
            return Where(cast(WhereKind, kind), name, number, nth)
    raise UsageError(f"cannot read {text!r} as a moment", f"Give {WHERE_HELP}.")


def find_moment(trace: Trace, where: Where) -> Moment:
    """A user function is shown just before its epilogue, and other code just before it runs."""
    trace.require(
        where.detail, f"stopping at {'an' if where.kind == 'address' else 'a'} {where.kind}"
    )
    if where.kind == "function":
        return _in_function(trace, where)
    if where.kind == "line":
        return _before_line(trace, where)
    if where.kind == "address":
        return _before_address(trace, where)
    if where.kind == "peak":
        return _peak(trace)
    if where.kind == "crash":
        return _crash(trace)
    if where.kind == "end":
        return Moment(trace.steps, None, "at the end")
    if where.number > trace.steps:
        raise UsageError(f"there is no step {where.number:,}", f"Steps go up to {trace.steps:,}.")
    return Moment(where.number, None, "")


def _peak(trace: Trace) -> Moment:
    from tracer.analysis.usage.measure import usage_of
    from tracer.analysis.usage.moment import peak_step

    peak = usage_of(trace).deepest
    if peak is None:
        raise TracerError("no user code ran, so there is no peak", "Name some with --user.")
    return Moment(peak_step(trace, peak), peak.thread, f"at its peak of {peak.peak:,} bytes")


def _crash(trace: Trace) -> Moment:
    """After a return to nowhere, the evidence is in the frame that has just been torn down."""
    if trace.outcome.reason != "signal":
        raise TracerError("the program did not crash", "`--at end` shows how it ended.")
    program, recording = trace.program, trace.recording
    failed = program.instruction_at(recording.pc)
    if failed is None or failed.is_return:
        frame = _last_to_return(trace, returned=failed is None)
        if frame and (step := _before_epilogue(trace, frame)):
            return Moment(step, recording.thread, "just before the return that crashes")
    return Moment(trace.steps, recording.thread, "at the crash")


def _last_to_return(trace: Trace, returned: bool) -> int:
    """The frame whose `ret` was the run's last instruction, or failed; 0 if none."""
    recording = trace.recording
    wanted = recording.thread, Via.RET if returned else Via.EXIT
    for batch in trace.batches():
        for row in _rows(batch, Kind.LEAVE, trace.steps).tolist():
            # A signal that a system call raises may find a `ret` next, which has no part in it.
            has_run = returned or batch.pc[row] == recording.pc
            if (batch.thread[row], batch.flag[row]) == wanted and has_run:
                return int(batch.frame[row])
    return 0


def _in_function(trace: Trace, where: Where) -> Moment:
    program, name = trace.program, where.name
    named = [function for function in program.functions if name in spellings(function.name)]
    finder = _search(trace, where, library=bool(named) and not any(f.user for f in named))
    if call := finder.found:
        return _in_call(trace, call, spellings(call.function.name)[-1] if call.function else name)
    if finder.seen:
        cause = f"{name} had only {counted(finder.seen, 'call')}"
        raise TracerError(cause, f"The last is {name}#{finder.seen}.")
    if any(info and is_inlined(info, name) for info in map(program.debug_info, program.modules)):
        trace.require(Detail.STEPS, f"stopping in {name}, which was inlined,")
    similar = get_close_matches(name, [f.name for f in program.functions if f.user], 1)
    fix = f"Did you mean {similar[0]}?" if similar else "`tracer frames` lists those that were."
    raise TracerError(f"no function {name} was called", fix)


def _search(trace: Trace, where: Where, library: bool) -> CallFinder:
    finder = CallFinder(trace.program, where.name, where.nth, library=library)
    for batch in trace.batches():
        finder.feed(batch)
        if finder.is_complete or (finder.found and finder.found.function):
            break
    return finder


def _in_call(trace: Trace, call: Call, name: str) -> Moment:
    if call.function is None:
        step = (call.last or call.first) - 1
        return Moment(step, call.thread, f"before the last instruction of inlined {name}")
    if not call.function.user:
        return Moment(call.first, call.thread, f"on entry to {name}")
    if last := _before_epilogue(trace, call.frame, unfinished=False):
        return Moment(last, call.thread, f"just before {name} returns")
    return Moment(_last_step_in(trace, call.frame), call.thread, f"in {name}")


def _own_rows(trace: Trace, frame: int) -> Iterator[tuple[Batch, np.ndarray]]:
    """A frame's writes and moves, and last its LEAVE, a batch at a time."""
    for batch in trace.batches():
        kinds = np.asarray(batch.kind)
        rows = np.flatnonzero(np.asarray(batch.frame) == frame)
        rows = rows[kinds[rows] <= Kind.LEAVE]
        if len(rows):
            yield batch, rows
            if kinds[rows[-1]] == Kind.LEAVE:
                return


def _before_epilogue(trace: Trace, frame: int, unfinished: bool = True) -> int | None:
    """The step before the rises of the stack pointer that end a frame.

    Unless `unfinished` frames count, None for one that was abandoned or still open at the end.
    """
    start, sp = None, 0
    for batch, rows in _own_rows(trace, frame):
        kinds, steps, addresses = (
            np.asarray(c)[rows] for c in (batch.kind, batch.step, batch.addr)
        )
        pushes = (kinds == Kind.WRITE) & (np.asarray(batch.flag)[rows] == Store.PUSH)
        moves = np.flatnonzero(pushes | (kinds == Kind.SP) | (kinds == Kind.ENTER))
        sps = np.concatenate((np.array([sp], np.uint64), addresses[moves]))
        leaving = kinds == Kind.LEAVE
        leaving[moves] = (kinds[moves] == Kind.SP) & (sps[1:] > sps[:-1])
        work, sp = np.flatnonzero(~leaving), int(sps[-1])
        if len(work) or start is None:
            first = int(work[-1]) + 1 if len(work) else 0
            start = int(steps[first]) if first < len(rows) else None
        if kinds[-1] == Kind.LEAVE and start:
            returns = batch.flag[int(rows[-1])] in (Via.RET, Via.TAIL)
            return start - 1 if unfinished or returns else None
    return None


def _last_step_in(trace: Trace, frame: int) -> int:
    """For a frame that never returns: its last write or call."""
    last = 0
    for batch, rows in _own_rows(trace, frame):
        acts = rows[np.isin(np.asarray(batch.kind)[rows], (Kind.ENTER, Kind.WRITE))]
        last = batch.step[int(acts[-1])] if len(acts) else last
    return last


def _before_line(trace: Trace, where: Where) -> Moment:
    program = trace.program
    where, starts = _line_with_code(program, where)
    line, seen, previous = program.line_at(starts[0]), 0, (0, 0)
    for batch in trace.batches():
        rows = _rows(batch, Kind.STEP)
        pcs, frames = np.asarray(batch.pc)[rows], np.asarray(batch.frame)[rows]
        for at in np.flatnonzero(np.isin(pcs, starts)).tolist():
            pc, frame = (int(pcs[at - 1]), int(frames[at - 1])) if at else previous
            # Back from a call, what counts is the line of the call.
            came_from = program.line_at(int(pcs[at]) - 1 if frame > frames[at] else pc)
            seen += frame < frames[at] or came_from != line
            if seen == where.nth:
                row = int(rows[at])
                return Moment(batch.step[row] - 1, batch.thread[row], f"before {line}")
        previous = (int(pcs[-1]), int(frames[-1])) if len(rows) else previous
    ran = f"ran only {counted(seen, 'time')}" if seen else "never ran"
    raise TracerError(f"{where.name}:{where.number} {ran}", "Choose a line that the run reaches.")


def _before_address(trace: Trace, where: Where) -> Moment:
    program, seen = trace.program, 0
    pc = _loaded_address(program, where)
    name = program.name_at(pc) or f"{pc:#x}"
    for batch in trace.batches():
        rows = _rows(batch, Kind.STEP)
        rows = rows[np.asarray(batch.pc)[rows] == pc]
        if seen + len(rows) >= where.nth:
            row = int(rows[where.nth - seen - 1])
            return Moment(batch.step[row] - 1, batch.thread[row], f"before {name}")
        seen += len(rows)
    if seen:
        raise TracerError(f"{name} ran only {counted(seen, 'time')}", f"The last is #{seen}.")
    raise TracerError(
        f"no instruction of user code ran at {name}",
        "Give the start of one that the run reaches. --user makes a library's code count.",
    )


def _loaded_address(program: Program, where: Where) -> int:
    """An address where nothing was loaded is one in the program's file, as objdump shows it."""
    if not where.name:
        is_loaded = program.module_at(where.number) or program.function_at(where.number)
        return (
            where.number
            if is_loaded
            else where.number + program.modules[0].bias & program.arch.mask
        )
    for function in sorted(program.functions, key=lambda function: not function.user):
        if where.name in (function.symbol, *spellings(function.name)):
            return function.start + where.number & program.arch.mask
    raise TracerError(
        f"no function {where.name} was called", "`tracer frames` lists those that were."
    )


def _line_with_code(program: Program, where: Where) -> tuple[Where, list[int]]:
    """As in a debugger, a line without code stands for the next that has some."""
    user = sorted((f for f in program.functions if f.user), key=lambda f: f.name != "main")
    main = next(filter(None, (program.line_at(function.start) for function in user)), None)
    if main is None:
        raise TracerError("the program has no line information", "Build it with -g.")
    file = where.name or main.file
    for number in range(where.number, where.number + _MOST_BLANK_LINES):
        if starts := program.addresses_of(file, number):
            return replace(where, name=file, number=number), starts
    fix = "Check the file's name and the line." if where.name else f"A step is step:{where.number}."
    raise TracerError(f"there is no code at {file}:{where.number}", fix)


def _rows(batch: Batch, kind: Kind, first_step: int = 0) -> np.ndarray:
    return np.flatnonzero((np.asarray(batch.kind) == kind) & (np.asarray(batch.step) >= first_step))
