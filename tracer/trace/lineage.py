"""A forked process's whole past, so that what it inherited has writers and a history."""

from array import array
from collections.abc import Callable, Container, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from tracer.record.events import COLUMN_FORMATS, REGISTER_SLOTS, Batch, Kind, changed_slots, typed
from tracer.record.executions import Execution

Source = Callable[[Container[int]], Iterator[Batch]]
"""Gives the batches of some executions."""


def lineage(executions: list[Execution], index: int, source: Source) -> Iterator[Batch]:
    """Its forebears' events up to each fork, under its own frame and thread ids, then its own."""
    line = _line(executions, index)
    forkers = _forkers(line, source)
    frames, threads = {index: dict[int, int]()}, {index: dict[int, int]()}
    for child, parent in pairwise(reversed(line)):
        copies, thread = executions[child].inherited, executions[child].thread
        frames[parent] = {old: frames[child].get(new, new) for new, old in copies.items()}
        threads[parent] = {forkers.get(parent, 0): threads[child].get(thread, thread)}
    copies_left = {each: len(executions[each].inherited) for each in line}
    lack_registers = set(line[1:])
    for batch in _until_forks(line, source):
        each = batch.execution
        if copies_left[each]:
            rows = np.flatnonzero(np.asarray(batch.kind) == Kind.ENTER)[: copies_left[each]]
            copies_left[each] -= len(rows)
            if copies_left[each] or rows[-1] + 1 == len(batch):
                continue
            batch = _from(batch, int(rows[-1]) + 1)
        if each in lack_registers and (whole := _with_all_registers(batch)):
            lack_registers.remove(each)
            batch = whole
        yield _renamed(batch, frames[each], threads[each])


def true_threads(
    executions: list[Execution], index: int, source: Source
) -> Callable[[int, int], int]:
    """Undoes the renaming: given a step and its thread in `lineage`, names the one that ran it."""
    line = _line(executions, index)
    forkers, copies = _forkers(line, source), [executions[each].thread for each in line[1:]]

    def true_thread(step: int, thread: int) -> int:
        for number, (parent, child) in enumerate(pairwise(line)):
            if step <= executions[child].step:
                return forkers[parent] if thread in copies[number:] else thread
        return thread

    return true_thread


def _line(executions: list[Execution], index: int) -> list[int]:
    line = [index]
    while executions[line[0]].via == "fork" and (parent := executions[line[0]].parent) is not None:
        line.insert(0, parent)
    return line


def _forkers(line: list[int], source: Source) -> dict[int, int]:
    """The thread of each execution that made the next."""
    return {batch.execution: batch.thread[-1] for batch in _until_forks(line, source)}


def _until_forks(line: list[int], source: Source) -> Iterator[Batch]:
    """A child's index is above its parent's, whose part ends where the child's begins."""
    latest = 0
    for batch in source(set(line)):
        if batch.execution >= latest:
            latest = batch.execution
            yield batch


def _from(batch: Batch, row: int) -> Batch:
    columns = {name: getattr(batch, name)[row:] for name in COLUMN_FORMATS}
    return Batch(**columns | {"payloads": batch.payloads}, execution=batch.execution)


def _with_all_registers(batch: Batch) -> Batch | None:
    """A child's first report leaves out those that are 0. None if the batch has no report."""
    offsets = np.array(batch.offsets)
    reports = np.isin(batch.kind, (Kind.ENTER, Kind.LEAVE, Kind.STEP)) & (np.diff(offsets) > 0)
    if not reports.any():
        return None
    row = int(reports.argmax())
    given, (start, end) = dict(changed_slots(batch.payload(row))), batch.offsets[row : row + 2]
    words = [(1 << REGISTER_SLOTS) - 1, *(given.get(slot, 0) for slot in range(REGISTER_SLOTS))]
    payloads = b"".join((batch.payloads[:start], array("Q", words), batch.payloads[end:]))
    offsets[row + 1 :] += 8 * len(words) - (end - start)
    return replace(batch, offsets=offsets.data, payloads=memoryview(payloads))


def _renamed(batch: Batch, frames: dict[int, int], threads: dict[int, int]) -> Batch:
    def mapped(name: str, names: dict[int, int], among: Any = True) -> memoryview:
        cells = np.array(getattr(batch, name))
        rows = np.flatnonzero(np.isin(cells, np.array(list(names), cells.dtype)) & among)
        found, places = np.unique(cells[rows], return_inverse=True)
        cells[rows] = np.array([names[each] for each in found.tolist()], cells.dtype)[places]
        return typed(cells.data, COLUMN_FORMATS[name])

    if not threads:
        return replace(batch, execution=0)
    return replace(
        batch,
        frame=mapped("frame", frames),
        value=mapped("value", frames, np.asarray(batch.kind) == Kind.ENTER),
        thread=mapped("thread", threads),
        execution=0,
    )
