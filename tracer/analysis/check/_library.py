# cython: boundscheck=False, wraparound=False
"""Checks the pointers that user code gives to a library. The types are in _library.pxd.

Library code reads past its operands on purpose, so reads are judged by what library.py says of the
function. Writes are watched as they happen.
"""

import cython
from cython.cimports.libc.stdint import int32_t, uint8_t, uint32_t, uint64_t
from cython.cimports.libc.string import strlen
from cython.cimports.tracer.analysis.check import _model as k
from cython.cimports.tracer.analysis.check._callbacks import (
    learn_modes,
    occurrence_of,
    report,
    report_now,
    text_end,
    watches_of,
)
from cython.cimports.tracer.analysis.check._destroyed import use_register
from cython.cimports.tracer.analysis.check._memory import (
    byte_at,
    cells_at,
    peek,
    pointer_at,
    recall,
    remember,
)
from cython.cimports.tracer.analysis.check._model import (
    Access,
    Cell,
    Occurrence,
    Pointer,
    Stored,
    Variable,
    Watch,
    Watches,
)
from cython.cimports.tracer.analysis.check._pointers import (
    has_ended,
    into_frame,
    point_at,
    settle,
    variable_at,
    widen,
)
from cython.cimports.tracer.analysis.check._undefined import garbage_in, origin_of, report_use

_MOST_FORMATS = cython.declare(uint32_t, 16)


def begin_call(m, caller, site):
    """User code has just entered the library function that is now running."""
    if not watches_of(m, caller):
        return
    caller.library, caller.watches.count = m.top.function, 0
    caller.watches.destination.kind = k.NOTHING
    if site.callee != m.top.function:
        learn_modes(m, site, m.top.function, 0)
    if site.format_at >= 0 and argument(m, site.format_at, cython.NULL) != site.format:
        # A call that keeps changing its format is no longer asked about.
        site.formats += 1
        if site.formats <= _MOST_FORMATS:
            learn_modes(m, site, site.callee, argument(m, site.format_at, cython.NULL))
        elif site.format:
            learn_modes(m, site, site.callee, 0)
    count: int32_t = strlen(site.modes)
    position: int32_t
    for position in range(count):
        _check_argument(m, caller, site, position, site.modes[position])
    report_use(m, origin_of(m, m.pushed_origin))
    # A register that was set and not read is an argument, unless the optimiser loaded it early.
    if caller.function.traits.style != k.OPTIMIZED:
        count = m.register_arguments
    else:
        count = 0 if site.modes[0] == ord("?") else min(count, m.integer_arguments)
    for position in range(count):
        place: uint32_t = m.arguments[position]
        if m.values[place].undefined and m.unread >> place & 1:
            report_use(m, garbage_in(m, cython.address(m.values[place])))


def check_write(m, caller):
    """A library, or the kernel for it, writes into a user frame."""
    start: uint64_t = m.access.address
    number: int32_t
    for number in range(caller.watches.count):
        watch: cython.pointer[Watch] = cython.address(caller.watches.each[number])
        before: uint64_t = watch.edge - 1 - start
        has_last: cython.bint = before < m.access.size
        has_edge: cython.bint = watch.edge - start < m.access.size
        if watch.mode in b"wta":
            # A string that ends in time ends in a NUL.
            if has_last and (watch.mode == ord("w") or m.access.new >> 8 * before & 255):
                watch.reached = True
            if has_edge and not watch.beyond.size:
                watch.beyond = m.access
        elif has_last and has_edge:
            watch.reached, watch.beyond = True, m.access
        if watch.reached and watch.beyond.size:
            seen: Occurrence = occurrence_of(m, cython.address(watch.pointer))
            seen.access, watch.reached = watch.beyond, False
            report(m, k.PAST_BOUNDS, cython.address(seen), 0)


def end_call(m, caller):
    """A result that points into an argument, as strchr's does, belongs to that object."""
    watches: cython.pointer[Watches] = caller.watches
    if watches.count == 2 and watches.each[1].mode == ord("c"):
        _copy_undefined(m, watches)
    number: int32_t
    for number in range(watches.count):
        watch: cython.pointer[Watch] = cython.address(watches.each[number])
        pointer: cython.pointer[Pointer] = cython.address(watch.pointer)
        if watch.mode in b"wtasbp" and pointer.start <= m.registers[m.result] < pointer.end:
            m.values[m.result].pointer = pointer[0]
            if pointer.variable and pointer.frame.id == pointer.id:
                point_at(
                    cython.address(m.values[m.result].pointer), pointer.frame, pointer.variable
                )
            return


def abort_call(m, caller):
    """A check of _FORTIFY_SOURCE has failed, so the write or the jump will never be seen."""
    destination: cython.pointer[Pointer] = cython.address(caller.watches.destination)
    if m.jumping:
        m.jumping = False
        report(m, k.DEAD_JUMP, cython.address(m.jump), 0)
    elif destination.kind and destination.frame.id == destination.id:
        m.access = Access(destination.end, 0, 0, 0, True)
        report_now(m, k.PREVENTED, destination, 0)


def land(m):
    """The first user instruction since a `longjmp` to a buffer whose `setjmp` is dead."""
    m.jumping = False
    if m.registers[m.sp] == m.jump.pointer.start:
        report(m, k.DEAD_JUMP, cython.address(m.jump), 0)
        m.top.lost = True


def start_thread(m):
    """A thread's function gets the pointer that `pthread_create` was given."""
    value: uint64_t = argument(m, 0, cython.NULL)
    handed: cython.pointer[Stored] = recall(m.elsewhere, ~value)
    if handed == cython.NULL or handed.value != value:
        return
    if m.integer_arguments:
        m.values[m.arguments[0]].pointer = handed.pointer
    else:
        remember(m.on_stack, m.top.cfa, value, cython.address(handed.pointer))
        cells_at(m, m.top.cfa).flags |= k.TRACKED


def argument(m, position, pointer):
    """A word that the frame just entered was passed, and what it points to."""
    value: uint64_t
    known: cython.pointer[Pointer]
    if position < m.integer_arguments:
        value = m.registers[m.arguments[position]]
        known = cython.address(m.values[m.arguments[position]].pointer)
    else:
        address: uint64_t = m.top.cfa + m.word * (position - m.integer_arguments)
        value = peek(m, address)
        known = pointer_at(m, address, value)
    if pointer:
        pointer.kind = k.NOTHING
        if known and known.kind >= k.LOOSE:
            pointer[0] = known[0]
            settle(pointer)
    return value


def _check_argument(m, caller, site, position, mode):
    known: cython.bint = mode != ord("?")
    if known and position < m.integer_arguments and m.stale >> m.arguments[position] & 1:
        use_register(m, m.arguments[position])
    if mode in b"-nm":
        return
    if not known and m.integer_arguments and not m.unread >> m.arguments[position] & 1:
        return
    pointer = cython.declare(Pointer)
    value: uint64_t = argument(m, position, cython.address(pointer))
    if mode == ord("h"):
        remember(m.elsewhere, ~value, value, cython.address(pointer))
        return
    if mode in b"jl":
        _note_jump(m, caller, value, mode == ord("j"))
    m.access = Access(value, 0, 0, 0, mode in b"wta")
    if not pointer.kind:
        if known and m.top.floor <= value < m.top.cfa - m.word:
            report_now(m, k.DEAD, cython.NULL, 0)
        return
    if pointer.frame.id != pointer.id:
        if known:
            report_now(m, k.DEAD, cython.address(pointer), 0)
        return
    if pointer.kind == k.OBJECT and has_ended(cython.address(pointer)):
        if known:
            report_now(m, k.OUT_OF_SCOPE, cython.address(pointer), 0)
        return
    if mode in b"?p" or value < pointer.start:
        widen(cython.address(pointer))
    if pointer.kind == k.LOOSE and known:
        variable: cython.pointer[Variable] = variable_at(pointer.frame, value)
        if variable:
            point_at(cython.address(pointer), pointer.frame, variable)
    if pointer.kind == k.OBJECT:
        if mode in b"fsa":
            _check_read(m, cython.address(pointer), value, m.mask, ord("s"))
        elif mode in b"bcru":
            caller.watches.length = _length(m, site)
            _check_read(m, cython.address(pointer), value, caller.watches.length, mode)
        _watch(m, caller, site, cython.address(pointer), value, mode)
    if mode in b"wta":
        caller.watches.destination = pointer


def _note_jump(m, caller, buffer, saves):
    """A buffer may have been replaced by a copy, so only the landing proves a jump dead."""
    if saves:
        target = cython.declare(Pointer)
        into_frame(caller, cython.address(target), k.LOOSE, m.top.cfa)
        remember(m.elsewhere, ~buffer, 0, cython.address(target))
        return
    saved: cython.pointer[Stored] = recall(m.elsewhere, ~buffer)
    if saved != cython.NULL and not saved.value and saved.pointer.frame.id != saved.pointer.id:
        m.access = Access(0, 0, 0, 0, False)
        m.jump, m.jumping = occurrence_of(m, cython.address(saved.pointer)), True


def _copy_undefined(m, watches):
    """What memcpy copied from one local to another is no more defined than it was."""
    target: uint64_t = watches.each[0].address
    source: uint64_t = watches.each[1].address
    owner: cython.pointer[Pointer] = cython.address(watches.each[1].pointer)
    if owner.start <= target < owner.end or owner.frame.id != owner.id:
        return
    if not owner.start <= source < min(owner.end, owner.frame.cfa):
        return
    offset: uint64_t
    for offset in range(min(watches.length, owner.end - source)):
        cell: cython.pointer[Cell] = cells_at(m, source + offset)
        bits: uint8_t = 255 if cell.stamp < owner.frame.birth else cell.undefined
        if bits:
            cell = cells_at(m, target + offset)
            cell.undefined, cell.origin = bits, 0


def _length(m, site):
    """The product of the call's lengths; 1 if it has none."""
    length: uint64_t = 1
    position: int32_t
    for position in range(k.ARGUMENTS):
        if site.modes[position] == ord("n"):
            length *= argument(m, position, cython.NULL)
    return length


def _check_read(m, pointer, start, length, mode):
    """The function will read `length` bytes; fewer, if they are a string that ends sooner."""
    is_string: cython.bint = mode in b"sb"
    is_array: cython.bint = not pointer.variable or pointer.variable.unit
    address: uint64_t = start
    may_be_undefined: cython.bint = mode in b"cr" or (mode == ord("u") and not is_array)
    if may_be_undefined and pointer.start <= start < pointer.end:
        address = start + min(length, pointer.end - start)
    while address - start < length:
        cell: cython.pointer[Cell] = cells_at(m, address)
        byte: uint8_t = byte_at(m, address)
        m.access = Access(address, byte, byte, 1, False)
        if not pointer.start <= address < pointer.end:
            report_now(m, k.PAST_BOUNDS, pointer, 0)
            return
        unwritten: cython.bint = cell.stamp < pointer.frame.birth and address < pointer.frame.cfa
        if unwritten or cell.undefined == 255:
            seen: Occurrence = occurrence_of(m, pointer)
            seen.writer = cell.writer
            report(m, k.UNDEFINED, cython.address(seen), 0)
            return
        if is_string and not byte:
            return
        address += 1


def _watch(m, caller, site, pointer, start, mode):
    if caller.watches.count == k.WATCHES:
        return
    watch: cython.pointer[Watch] = cython.address(caller.watches.each[caller.watches.count])
    caller.watches.count += 1
    watch.pointer, watch.mode, watch.address, watch.beyond.size = pointer[0], mode, start, 0
    inside: cython.bint = pointer.start <= start < pointer.end
    is_struct: cython.bint = pointer.variable and not pointer.variable.unit and not pointer.element
    if inside and mode in b"ta" and is_struct:
        # A string belongs in one member of a struct.
        offset: uint64_t = start - pointer.start
        if site.text_variable != pointer.variable or site.text_offset > offset:
            site.text_variable, site.text_offset = pointer.variable, offset
            site.text_end = text_end(m, pointer, offset)
        if offset < site.text_end:
            watch.pointer.end = pointer.start + site.text_end
    pointer.end = watch.pointer.end
    watch.reached = not inside and mode in b"wta"
    watch.edge = start if watch.reached else watch.pointer.end
