# cython: boundscheck=False, wraparound=False
"""Copies the shadow of a process that forks. The types are in _forks.pxd."""

import cython
from cython.cimports.libc.stdint import uintptr_t
from cython.cimports.libc.stdlib import malloc
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.tracer.analysis.check import _model as k
from cython.cimports.tracer.analysis.check._memory import cells_at, guard
from cython.cimports.tracer.analysis.check._model import Cell, Frame, Page, Watches


def hand_over(old, new):
    """What is known of the code goes to whichever process runs, so each bug is told once."""
    memcpy(new.operations, old.operations, cython.sizeof(old.operations))
    memset(old.operations, 0, cython.sizeof(old.operations))
    new.operation_count = old.operation_count
    new.functions, new.function_room = old.functions, old.function_room
    old.functions, old.function_room = cython.NULL, 0


def give_back(child, parent):
    """The parent's events show only the bytes that the child changed."""
    bucket: cython.int
    byte: cython.int
    for bucket in range(k.BUCKETS):
        page: cython.pointer[Page] = child.pages[bucket]
        while page:
            cells: cython.pointer[Cell] = cells_at(parent, page.number * k.PAGE)
            for byte in range(k.PAGE):
                if page.cells[byte].stamp >= cells[byte].stamp:
                    cells[byte].stamp = min(page.cells[byte].stamp, parent.clock)
                    cells[byte].undefined &= page.cells[byte].undefined
            page = page.collision


def copy(parent, m, ids):
    """`ids` has the child's id for each frame that it inherits. Gives those frames by it."""
    replay: cython.p_void = m.replay
    head: uintptr_t = cython.cast(uintptr_t, cython.address(m.page)) - cython.cast(uintptr_t, m)
    memcpy(m, parent, head)
    m.replay, m.made, m.top = replay, cython.NULL, cython.NULL
    index: cython.int
    for index in range(k.BUCKETS):
        page: cython.pointer[Page] = parent.pages[index]
        while page:
            twin = cython.cast(cython.pointer[Page], _duplicate(page, cython.sizeof(Page)))
            twin.collision, m.pages[index], page = m.pages[index], twin, page.collision
    copies, heirs = {0: 0}, {}
    old: cython.pointer[Frame] = parent.made
    frame: cython.pointer[Frame]
    while old:
        frame = cython.cast(cython.pointer[Frame], _duplicate(old, cython.sizeof(Frame)))
        frame.next_made, m.made, frame.slot, frame.watches = m.made, frame, 0, cython.NULL
        if old.watches:
            watches: cython.p_void = _duplicate(old.watches, cython.sizeof(Watches))
            frame.watches = cython.cast(cython.pointer[Watches], watches)
        copies[cython.cast(uintptr_t, old)] = cython.cast(uintptr_t, frame)
        if old.id in ids:
            frame.id = ids[old.id]
            heirs[frame.id] = cython.cast(uintptr_t, frame)
        elif old.id and old.user == old:
            # Another thread's locals stay valid, but it will never return.
            guard(m, old.cfa - m.word, False)
            for index in range(k.SLOTS):
                guard(m, old.saved_at[index], False)
        old = old.next_made
    frame = m.made
    while frame:
        frame.parent, frame.user = _frame(copies, frame.parent), _frame(copies, frame.user)
        if frame.watches:
            _move(copies, cython.address(frame.watches.destination))
            for index in range(k.WATCHES):
                _move(copies, cython.address(frame.watches.each[index].pointer))
        frame = frame.next_made
    _copy_pointers(parent, m, copies)
    return heirs


def _copy_pointers(parent, m, copies):
    """The tables are mostly empty, and a page of them that is not written takes no memory."""
    index: cython.int
    for index in range(k.BUCKETS):
        if parent.taken[index]:
            m.taken[index] = parent.taken[index]
        if parent.on_stack[index].address:
            m.on_stack[index] = parent.on_stack[index]
            _move(copies, cython.address(m.on_stack[index].pointer))
        if parent.elsewhere[index].address:
            m.elsewhere[index] = parent.elsewhere[index]
            _move(copies, cython.address(m.elsewhere[index].pointer))
    for index in range(k.ORIGINS):
        if parent.origins[index].serial:
            m.origins[index] = parent.origins[index]
            _move_occurrence(copies, cython.address(m.origins[index].occurrence))
    for index in range(k.PLACES):
        _move(copies, cython.address(m.values[index].pointer))
    _move(copies, cython.address(m.through))
    _move_occurrence(copies, cython.address(m.jump))


def _move(copies, pointer):
    old: cython.pointer[Frame] = pointer.frame
    if pointer.kind < k.LOOSE:
        pointer.frame = cython.NULL
    else:
        pointer.frame = _frame(copies, old)
        if pointer.id == old.id:
            pointer.id = pointer.frame.id


def _move_occurrence(copies, seen):
    old: cython.pointer[Frame] = seen.frame
    if old:
        seen.frame = _frame(copies, old)
        if seen.id == old.id:
            seen.id = seen.frame.id
    _move(copies, cython.address(seen.pointer))


def _frame(copies, old):
    address: uintptr_t = copies[cython.cast(uintptr_t, old)]
    return cython.cast(cython.pointer[Frame], address)


def _duplicate(block, size):
    twin: cython.p_void = malloc(size)
    if not twin:
        raise MemoryError
    return memcpy(twin, block, size)
