# cython: boundscheck=False, wraparound=False
"""Follows each pointer from the local that it was taken from. The types are in _pointers.pxd.

Unoptimised code takes a variable's own address and then adds to it, so the first address names the
object. Optimised code folds constants into that address, and then only the frame is certain.
"""

import cython
from cython.cimports.libc.stdint import int32_t, uint8_t, uint64_t
from cython.cimports.tracer.analysis.check import _model as k
from cython.cimports.tracer.analysis.check._memory import cells_at
from cython.cimports.tracer.analysis.check._model import Form, Frame, Operation, Pointer, Variable


def start_of(frame, variable):
    return frame.cfa + variable.offset - (frame.gap if variable.realigned else 0)


def variable_at(frame, address):
    """The largest variable in scope that holds an address, or NULL."""
    best: cython.pointer[Variable] = cython.NULL
    entry: int32_t
    for entry in range(frame.function.variable_count if frame.operation else 0):
        variable: cython.pointer[Variable] = frame.function.variables + entry
        holds: cython.bint = address - start_of(frame, variable) < variable.size
        covers: cython.bint = variable.first_pc <= frame.operation.pc < variable.end_pc
        if holds and covers and (not best or variable.size > best.size):
            best = variable
    return best


def named_variable(m):
    """The variable at the fixed place that the running instruction names, or NULL."""
    operation: cython.pointer[Operation] = m.operation
    if not operation.bound:
        operation.bound, operation.owner = True, m.top.function
        operation.variable = variable_at(m.top, m.address)
    return operation.variable


def point_at(pointer, frame, variable):
    into_frame(frame, pointer, k.OBJECT, start_of(frame, variable))
    pointer.end, pointer.variable = pointer.start + variable.size, variable


def settle(pointer):
    """A pointer is put to use, so no more constants are coming."""
    if pointer.kind == k.PENDING:
        variable: cython.pointer[Variable] = cython.NULL
        if pointer.frame.id == pointer.id:
            variable = variable_at(pointer.frame, pointer.start)
        pointer.kind = k.LOOSE
        if variable:
            point_at(pointer, pointer.frame, variable)
    elif pointer.kind == k.BLOCK or (pointer.kind == k.OBJECT and _is_stale(pointer)):
        pointer.kind = k.LOOSE


def in_scope(frame, variable):
    if variable.first_pc <= frame.operation.pc < variable.end_pc:
        return True
    entry: int32_t
    for entry in range(frame.function.variable_count):
        each: cython.pointer[Variable] = frame.function.variables + entry
        if each.number == variable.number and each.first_pc <= frame.operation.pc < each.end_pc:
            return True
    return False


def has_ended(pointer):
    """Whether the block of an object in a live frame is over. Optimised scopes are too vague."""
    frame: cython.pointer[Frame] = pointer.frame
    if frame.function.traits.style != k.UNOPTIMIZED or frame.switched:
        return False
    if pointer.variable:
        return not in_scope(frame, pointer.variable)
    return pointer.start < pointer.end <= frame.sp


def widen(pointer):
    """A pointer that was taken from a member may serve for its whole variable after all."""
    if pointer.kind == k.OBJECT and pointer.element and pointer.frame.id == pointer.id:
        point_at(pointer, pointer.frame, pointer.variable)


def apply_meaning(m, result):
    """The running instruction's result stands for something else than its operands tell."""
    meaning = cython.address(m.operation.meaning)
    if meaning.kind == k.RETURNED and meaning.entry < m.top.function.variable_count:
        point_at(result, m.top, m.top.function.variables + meaning.entry)
    elif meaning.kind == k.MEMBER and result.kind == k.OBJECT and result.variable:
        holder: uint64_t = m.registers[k.MEMORY] if m.touched else m.address
        start: uint64_t = holder + meaning.start
        end: uint64_t = holder + meaning.end
        is_live: cython.bint = result.frame.id == result.id
        if is_live and not result.variable.unit and result.start <= start < end <= result.end:
            result.start, result.end, result.element = start, end, meaning.element
            m.taken[(start >> 2) % k.BUCKETS] = max(m.taken[(start >> 2) % k.BUCKETS], result.id)


def _is_stale(pointer):
    """The optimiser keeps using one address for whatever comes to lie there."""
    optimized: cython.bint = pointer.function.traits.style == k.OPTIMIZED
    is_live: cython.bint = optimized and pointer.variable and pointer.frame.id == pointer.id
    return is_live and not in_scope(pointer.frame, pointer.variable)


def is_reborn(m, pointer):
    """Whether a later call took the same address. Library code may have stored that one, unseen."""
    return pointer.frame.id != pointer.id and m.taken[(pointer.start >> 2) % k.BUCKETS] > pointer.id


def aim(m):
    """Work out the running instruction's memory operand, and the pointer that it goes through."""
    form: cython.pointer[Form] = cython.address(m.operation.form)
    through: cython.pointer[Pointer] = cython.address(m.through)
    base: uint8_t = form.base
    index: uint8_t = form.index
    m.address = (m.registers[base] + m.registers[index] * form.scale + form.displacement) & m.mask
    if index == m.fp and form.scale == 1 and _is_frame_base(m, index):
        base, index = index, base
    m.in_frame = _is_frame_base(m, base)
    m.direct = m.in_frame and index == k.CONSTANT
    if m.direct:
        return
    if m.in_frame:
        _indexed(m, through, m.registers[base] + form.displacement, index)
        return
    scaled: cython.pointer[Pointer] = cython.address(m.values[index].pointer)
    if form.scale == 1 or scaled.kind < k.LOOSE:
        _combine(through, cython.address(m.values[base].pointer), scaled)
    if through.kind == k.PENDING:
        through.start += form.displacement


def derive(m, result):
    """Turn what is known of the running instruction's target into what is known of its result."""
    form: cython.pointer[Form] = cython.address(m.operation.form)
    source: cython.pointer[Pointer] = cython.address(m.values[form.source].pointer)
    action: uint8_t = form.action
    if form.size != m.word:
        result.kind = k.NOTHING
    elif action == k.COPY:
        if _is_frame_base(m, form.source):
            _take_address(m, result, m.registers[form.source])
        elif source.kind and form.source_size == m.word:
            result[0] = source[0]
        else:
            result.kind = k.NOTHING
    elif action == k.ADDRESS:
        if m.direct:
            _take_address(m, result, m.address)
        else:
            result[0] = m.through
            if result.kind == k.PENDING and m.in_frame and form.displacement:
                settle(result)
            elif result.kind == k.LOOSE and form.index == k.CONSTANT and form.base != form.target:
                result.start = m.address
            elif form.displacement < 0:
                widen(result)
    elif result.kind == k.BLOCK and (action in (k.SHR, k.SHL) or form.source == form.target):
        # A shift down and back up, which may be a doubling, ends the aligning.
        result.kind = k.BLOCK if action == k.SHR else k.OBJECT
    elif action in (k.ADD, k.SUB) and form.source == k.CONSTANT:
        _add_constant(m, result, form.constant if action == k.ADD else -form.constant)
    elif action == k.ADD and _is_frame_base(m, form.source):
        _indexed(m, result, m.registers[form.source], form.target)
    elif action == k.ADD:
        _combine(result, result, source)
    elif action == k.SUB:
        _subtract(result, source)
    elif action == k.AND and form.constant < 0 and result.kind >= k.LOOSE:
        # Aligning may step outside the object.
        result.kind = k.LOOSE
    elif result.kind != k.DIFFERENCE or action == k.COMPUTE:
        result.kind = k.NOTHING


def _is_frame_base(m, place):
    return place == m.sp or (place == m.fp and m.top.fp and m.registers[m.fp] == m.top.fp)


def into_frame(frame, pointer, kind, start):
    pointer.kind, pointer.start, pointer.end, pointer.variable = kind, start, 0, cython.NULL
    pointer.frame, pointer.id, pointer.function = frame, frame.id, frame.function
    pointer.element = 0


def _indexed(m, pointer, base, index):
    """The stack or frame pointer plus a register."""
    if m.values[index].pointer.kind:
        pointer.kind = k.NOTHING
    elif m.top.function.traits.folds_constants:
        into_frame(m.top, pointer, k.LOOSE, base)
    else:
        # gcc may add a part of the constant of `cells[i].x` to the index, just before.
        if m.previous and not m.operation.form.displacement:
            before: cython.pointer[Form] = cython.address(m.previous.form)
            if before.action == k.ADDRESS and before.target == index and before.index == k.CONSTANT:
                base += before.displacement
        into_frame(m.top, pointer, k.PENDING, base)


def _combine(result, first, second):
    """A sum is a pointer if one term is, and the other is a plain number."""
    if first.kind and second.kind:
        result.kind = k.NOTHING
    elif first.kind or second.kind:
        result[0] = first[0] if first.kind else second[0]
    else:
        result.kind = k.NOTHING


def _take_address(m, result, address):
    frame: cython.pointer[Frame] = m.top
    exact: cython.bint = frame.function.traits.style == k.UNOPTIMIZED and frame.body_sp
    into_frame(frame, result, k.LOOSE, address)
    if frame.switched:
        result.kind = k.NOTHING
    elif m.block_reserved and m.block_frame == frame.id and m.operation.form.reads >> m.sp & 1:
        result.kind, result.end, m.block_frame = k.BLOCK, address + m.block_size, 0
        # An earlier block of this call may have left its values here.
        byte: uint64_t
        for byte in range(address, address + min(m.block_size, cython.cast(uint64_t, k.PAGE))):
            cells_at(m, byte).stamp = 0
    elif exact and m.operation.form.action == k.ADDRESS and named_variable(m):
        point_at(result, frame, m.operation.variable)
    m.taken[(result.start >> 2) % k.BUCKETS] = frame.id
    # Beside a frame pointer, the stack pointer is read only to find what alloca reserved.
    if frame.fp and m.operation.form.reads >> m.sp & 1:
        frame.allocations += 1


def _add_constant(m, pointer, amount):
    if pointer.kind == k.PENDING:
        pointer.start += amount
    elif pointer.kind == k.BLOCK:
        # gcc rounds the block's start up, and had added the room for that to its size.
        alignment: uint64_t = amount + 1
        size: uint64_t = pointer.end - pointer.start
        size -= alignment - m.word if alignment > m.word else 0
        pointer.start = (pointer.start + amount) & ~amount
        pointer.end = pointer.start + size
        if not amount:
            pointer.kind = k.OBJECT
    elif amount < 0:
        # This is how `container_of` finds the struct around a member.
        widen(pointer)


def _subtract(result, other):
    if other.kind:
        same: cython.bint = result.kind == other.kind == k.OBJECT and result.start == other.start
        result.kind = k.NOTHING if same else k.DIFFERENCE
