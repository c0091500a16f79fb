"""Goes back to the writes that left some dead bytes, to tell their instructions and slots."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from tracer.analysis.addresses import Addresses, CallStack
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.residue.model import Residue, ResidueKind, Site
from tracer.analysis.residue.watch import Call
from tracer.binary.sources import is_system_file
from tracer.record.events import Kind, Store
from tracer.trace.program import Program
from tracer.trace.state import State
from tracer.trace.trace import Trace

_IMMEDIATE = re.compile(r"\$-?\w+")


class Mark(NamedTuple):
    """One byte of residue."""

    address: int
    step: int
    """That of its last write."""
    kind: ResidueKind
    confirmed: bool
    call: Call


def residue_of(trace: Trace, marks: Sequence[Mark]) -> list[Residue]:
    """By call, and then from the highest address down."""
    by_execution = defaultdict(list)
    for mark in marks:
        by_execution[mark.call.execution].append(mark)
    found = [
        residue
        for index, own in by_execution.items()
        for residue in _joined(sorted(_bytes(trace.part(index), own), key=_place))
    ]
    return sorted(found, key=lambda each: (each.call, -each.address))


def site_of(program: Program, stack: CallStack, by_kernel: bool = False) -> Site:
    """Where the innermost of some frames stands."""
    frames = list(enumerate(stack.frames))[::-1]
    calls = [
        call._replace(line=call.line and call.line._replace(file=program.path(call.line.file)))
        for number, frame in frames
        if frame.function.user
        for call in program.source_calls(frame.function, stack.position(number)[1])
    ]
    inner = stack.frames[-1].function if frames else None
    library = program.short_name(inner) if inner and not inner.user else None
    while len(calls) > 1 and calls[0].line and is_system_file(calls[0].line.file):
        # An intrinsic or a fortified `memcpy` is the library's, though it was inlined.
        library = calls.pop(0).name
    instruction = "" if by_kernel else _IMMEDIATE.sub("$…", program.instruction_text(stack.pc))
    return Site(stack.pc, instruction, tuple(calls), "the kernel" if by_kernel else library)


def _bytes(trace: Trace, marks: list[Mark]) -> Iterator[Residue]:
    program, process = trace.program, trace.executions[0].process
    state = State(trace.arch, program.functions)
    addresses = Addresses(Layouts.of(trace), state)
    pending = defaultdict[int, dict[int, Mark]](dict)
    for mark in marks:
        pending[mark.step][mark.address] = mark
    wanted = np.array(list(pending), np.uint64)
    for batch in trace.batches():
        is_write, done = np.asarray(batch.kind) == Kind.WRITE, 0
        rows = np.flatnonzero(is_write & np.isin(batch.step, wanted)).tolist()
        for _, group in groupby(rows, batch.step.__getitem__):
            site = None
            for row in group:
                state.advance(batch, done, done := row + 1)
                start, size, stack = batch.addr[row], batch.size[row], CallStack.of(state)
                for address in range(start, start + size):
                    if left := pending[state.step].pop(address, None):
                        site = site or site_of(program, stack, batch.flag[row] == Store.KERNEL)
                        owner, call = addresses.describe(stack, address).owner, left.call
                        yield Residue(
                            **vars(site),
                            address=address,
                            size=1,
                            kind=left.kind,
                            offset=address - call.cfa,
                            call=call.number + 1,
                            process=process,
                            thread=call.thread,
                            frame=owner.frame.function.name if owner else None,
                            label=owner.label if owner else None,
                            earlier=left.step <= call.start,
                            confirmed=left.confirmed,
                        )
        state.advance(batch, done, len(batch))


def _place(residue: Residue) -> tuple[int, int]:
    return residue.call, residue.address


def _joined(singles: list[Residue]) -> Iterator[Residue]:
    def likeness(numbered: tuple[int, Residue]) -> object:
        number, each = numbered
        slot = each.label and (each.label.variable or each.label.slot)
        origin = each.pc, each.kind, each.confirmed, each.earlier, each.frame, slot
        return each.call, each.address - number, origin

    for _, group in groupby(enumerate(singles), likeness):
        run = [each for _, each in group]
        yield replace(run[0], size=len(run))
