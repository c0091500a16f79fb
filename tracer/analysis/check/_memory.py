# cython: boundscheck=False, wraparound=False
"""A cell for each stack byte, and the pointers that memory holds. See _memory.pxd for the types.

Pointers are kept in tables of a fixed size. One that is pushed out is only no longer checked.
"""

import cython
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.tracer.analysis.check import _model as k
from cython.cimports.tracer.analysis.check._host import allocate
from cython.cimports.tracer.analysis.check._model import Cell, Page, Stored


def cells_at(m, address):
    """The cells from `address` to the end of its page."""
    number: uint64_t = address // k.PAGE
    page: cython.pointer[Page] = m.page
    if page.number != number:
        page = m.pages[number % k.BUCKETS]
        while page and page.number != number:
            page = page.collision
        if not page:
            page = cython.cast(cython.pointer[Page], allocate(m, cython.sizeof(Page)))
            if not page:
                # The batch is about to end.
                return cython.address(m.page.cells[0])
            page.number, page.collision = number, m.pages[number % k.BUCKETS]
            m.pages[number % k.BUCKETS] = page
        m.page = page
    return cython.address(page.cells[address % k.PAGE])


def peek(m, address):
    """The word at an address."""
    value: uint64_t = 0
    byte: uint32_t
    for byte in range(m.word):
        value |= cython.cast(uint64_t, cells_at(m, address + byte).value) << 8 * byte
    return value


def guard(m, address, guarded):
    """Start or stop guarding a word."""
    cell: cython.pointer[Cell] = cells_at(m, address)
    byte: uint32_t
    for byte in range(m.word):
        if not (address + byte) % k.PAGE:
            cell = cells_at(m, address + byte)
        cell.flags = cell.flags | k.GUARDED if guarded else cell.flags & ~k.GUARDED
        cell += 1


def remember(table, address, value, pointer):
    entry: cython.pointer[Stored] = table + _bucket(address)
    if pointer.kind:
        entry.address, entry.value, entry.pointer = address, value, pointer[0]
    elif entry.address == address:
        entry.address = 0


def recall(table, address):
    entry: cython.pointer[Stored] = table + _bucket(address)
    return entry if entry.address == address and address else cython.NULL


def pointer_at(m, address, value):
    """What is known of the word `value`, which is on a stack; or NULL."""
    if not cells_at(m, address).flags & k.TRACKED:
        return cython.NULL
    entry: cython.pointer[Stored] = recall(m.on_stack, address)
    return cython.address(entry.pointer) if entry and entry.value == value else cython.NULL


def load_stack(m, start, end, held, count):
    """A range becomes a stack, or is reset. It ends in `held`, which counts as written."""
    cell: cython.pointer[Cell]
    address: uint64_t
    bucket: cython.int
    # A small range is visited; of a large one, only the pages that have cells.
    if end - start - count <= k.PAGE:
        for address in range(start, end - count):
            cell = cells_at(m, address)
            cell.value, cell.undefined, cell.stamp = 0, 0, m.clock
    else:
        for bucket in range(k.BUCKETS):
            page: cython.pointer[Page] = m.pages[bucket]
            while page:
                first: uint64_t = page.number * k.PAGE
                for address in range(max(start, first), min(end, first + k.PAGE)):
                    page.cells[address - first].value = page.cells[address - first].undefined = 0
                page = page.collision
    for address in range(end - count, end):
        cell = cells_at(m, address)
        cell.value, cell.undefined, cell.stamp = held[address + count - end], 0, m.clock


def _bucket(address):
    return (address >> 2 ^ address >> 16) % k.BUCKETS
