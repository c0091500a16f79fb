# cython: boundscheck=False, wraparound=False
"""A cell for each stack byte, and the pointers that memory holds. See _memory.pxd for the types.

Pointers are kept in tables of a fixed size. One that is pushed out is only no longer checked.
"""

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.tracer.analysis.check import _model as k
from cython.cimports.tracer.analysis.check._callbacks import allocate
from cython.cimports.tracer.analysis.check._model import Cell, Page, Stored
from cython.cimports.tracer.trace._replay import Replay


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


def byte_at(m, address):
    page: cython.pointer[uint8_t] = cython.cast(Replay, m.replay)._page(address // k.PAGE, False)
    return page[address % k.PAGE] if page else 0


def peek(m, address):
    """The word at an address."""
    value: uint64_t = 0
    page: cython.pointer[uint8_t] = cython.cast(Replay, m.replay)._page(address // k.PAGE, False)
    if page and address % k.PAGE <= k.PAGE - 8:
        memcpy(cython.address(value), page + address % k.PAGE, 8)
        return value & m.mask
    byte: uint32_t
    for byte in range(m.word):
        value |= cython.cast(uint64_t, byte_at(m, address + byte)) << 8 * byte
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


def reset_stack(m, start, end, held):
    """A range becomes a stack, or is reset. Its last `held` bytes count as written."""
    address: uint64_t
    bucket: cython.int
    # A small range is visited; of a large one, only the pages that have cells.
    is_small: cython.bint = end - start - held <= k.PAGE
    for bucket in range(0 if is_small else k.BUCKETS):
        page: cython.pointer[Page] = m.pages[bucket]
        while page:
            first: uint64_t = page.number * k.PAGE
            for address in range(max(start, first), min(end, first + k.PAGE)):
                page.cells[address - first].undefined = 0
            page = page.collision
    for address in range(start if is_small else end - held, end):
        cell: cython.pointer[Cell] = cells_at(m, address)
        cell.undefined, cell.stamp = 0, m.clock


def _bucket(address):
    return (address >> 2 ^ address >> 16) % k.BUCKETS
