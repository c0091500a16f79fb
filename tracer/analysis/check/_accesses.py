# cython: boundscheck=False, wraparound=False
"""Checks each read and write of a stack, which is `m.access`. The types are in _accesses.pxd."""

import cython
from cython.cimports.libc.stdint import uint8_t, uint32_t, uint64_t
from cython.cimports.tracer.analysis.check import _destroyed as destroyed
from cython.cimports.tracer.analysis.check import _library as library
from cython.cimports.tracer.analysis.check import _model as k
from cython.cimports.tracer.analysis.check import _pointers as pointers
from cython.cimports.tracer.analysis.check import _undefined as undefined
from cython.cimports.tracer.analysis.check._callbacks import report, report_now
from cython.cimports.tracer.analysis.check._memory import (
    cells_at,
    guard,
    peek,
    pointer_at,
    recall,
    remember,
)
from cython.cimports.tracer.analysis.check._model import (
    Access,
    Cell,
    Form,
    Frame,
    Operation,
    Origin,
    Pointer,
    Stored,
    Value,
    Variable,
    Walk,
)
from cython.cimports.tracer.record._model import BY_KERNEL, BY_PUSH


def on_read(m):
    """The running user instruction loads from a stack."""
    frame: cython.pointer[Frame] = m.top
    address: uint64_t = m.access.address
    offset: uint32_t = 0
    if _is_operand(m, m.operation.form.base):
        _check_operand(m)
        offset = address - m.address
        if frame.exposes:
            destroyed.check_red_zone(m)
    elif m.operation.form.access or not m.operation.form.pops:
        return
    m.touched = True
    cells: cython.pointer[Cell] = cells_at(m, address)
    if cells.flags & k.GUARDED:
        _note_restore(m)
    if frame.leak_start <= address < frame.leak_end:
        # What a loop pushed and now reads was data, not arguments.
        frame.leak.counts[k.LEAK] = 0
    if offset >= 8:
        return
    m.registers[k.MEMORY] |= m.access.old << 8 * offset
    if cells.flags & k.TRACKED and m.access.size == m.word and not offset:
        pointer: cython.pointer[Pointer] = pointer_at(m, address, m.access.old)
        if pointer:
            m.values[k.MEMORY].pointer = pointer[0]
    birth: uint32_t = m.through.frame.birth if m.through.kind == k.OBJECT else frame.birth
    byte: uint32_t
    for byte in range(m.access.size):
        if cells[byte].stamp < birth or cells[byte].undefined:
            undefined.load(m, cells, offset)
            break


def on_write(m, by):
    cells: cython.pointer[Cell] = cells_at(m, m.access.address)
    caller: cython.pointer[Frame] = m.top.user
    by_user: cython.bint = m.operation and m.step == m.top.step and by != BY_KERNEL
    writer: uint32_t = k.BY_LIBRARY | m.top.function.index
    if by_user:
        writer = m.operation.number
        if by != BY_PUSH and _is_operand(m, m.operation.form.index):
            _check_operand(m)
    elif caller and caller.library:
        writer = k.BY_LIBRARY | caller.library.index
        if caller.watches.count and by != BY_PUSH:
            library.check_write(m, caller)
    if m.top.exposes and by != BY_PUSH:
        destroyed.renew_red_zone(m)
    flags: uint8_t = 0
    byte: uint32_t
    for byte in range(m.access.size):
        cell: cython.pointer[Cell] = cells + byte
        cell.stamp, cell.writer, cell.undefined = m.clock, writer, 0
        cell.flags = 0 if by == BY_PUSH else cell.flags & k.GUARDED
        flags |= cell.flags
    if flags:
        _check_guards(m, cells)
    if by_user:
        _user_write(m, cells, by == BY_PUSH)


def execute(m):
    """Apply the running instruction to what is known of its target, once its loads are in."""
    form: cython.pointer[Form] = cython.address(m.operation.form)
    target: cython.pointer[Value] = cython.address(m.values[form.target])
    source: cython.pointer[Value] = cython.address(m.values[form.source])
    m.executed = True
    loads: cython.bint = form.action == k.COPY and form.source == k.MEMORY
    if loads and not m.touched and form.access == k.EXPLICIT and form.size == m.word:
        stored: cython.pointer[Stored] = recall(m.elsewhere, m.address)
        if stored != cython.NULL and not pointers.is_reborn(m, cython.address(stored.pointer)):
            source.pointer, m.expected, m.unproven = stored.pointer, stored.value, True
    if target.undefined or source.undefined:
        undefined.propagate(m)
    if form.target != k.CONSTANT and form.action not in (k.COMPARE, k.TEST):
        pointers.derive(m, cython.address(target.pointer))
        if m.operation.meaning.kind >= k.MEMBER:
            pointers.apply_meaning(m, cython.address(target.pointer))


def off_stack(m):
    """The running instruction's memory operand turned out to be on no stack."""
    form: cython.pointer[Form] = cython.address(m.operation.form)
    value: cython.pointer[Value] = cython.address(m.values[k.MEMORY])
    if form.action != k.COPY or form.target != k.MEMORY or form.source == k.MEMORY:
        return
    if form.size == m.word:
        pointers.settle(cython.address(value.pointer))
        remember(m.elsewhere, m.address, m.registers[form.source], cython.address(value.pointer))
    if value.undefined and m.top.function.traits.style == k.UNOPTIMIZED:
        origin: cython.pointer[Origin] = undefined.garbage_in(m, value)
        if origin:
            report(m, k.UNDEFINED_STORED, cython.address(origin.occurrence), m.address)


def _user_write(m, cells, push):
    """Give the bytes just written what is known of the value."""
    form: cython.pointer[Form] = cython.address(m.operation.form)
    value: cython.pointer[Value] = cython.address(m.values[k.MEMORY])
    if not push:
        m.touched = True
    if form.target != k.MEMORY:
        return
    if not m.executed:
        execute(m)
    whole: cython.bint = m.access.size == form.size
    from_register: cython.bint = form.action == k.COPY and form.source < k.VECTORS
    if whole and from_register and form.size == m.word and (push or m.direct):
        _note_save(m)
    if whole and value.pointer.kind and (not m.unproven or m.expected == m.access.new):
        pointers.settle(cython.address(value.pointer))
        remember(m.on_stack, m.access.address, m.access.new, cython.address(value.pointer))
        cells.flags |= k.TRACKED
    if whole and value.undefined:
        byte: uint32_t
        for byte in range(m.access.size):
            cells[byte].undefined = value.undefined >> 8 * byte & 255
            cells[byte].origin = value.origin
        if not push:
            if m.direct and m.top.function.traits.style == k.UNOPTIMIZED:
                undefined.check_store(m)
        elif undefined.garbage_in(m, value) and (
            form.source == k.MEMORY or m.top.function.traits.style != k.OPTIMIZED
        ):
            # The optimiser also pushes idle registers, as padding.
            m.pushed_origin = value.origin
    if form.access == k.STRING:
        value.undefined, value.pointer.kind, m.executed = 0, k.NOTHING, False


def _is_operand(m, string_register):
    """Whether the access is through the instruction's memory operand, and not, say, its pop."""
    form: cython.pointer[Form] = cython.address(m.operation.form)
    if form.access == k.STRING:
        m.address, m.through = m.access.address, m.values[string_register].pointer
        return True
    offset: uint64_t = m.access.address - m.address
    return form.access and offset < form.width and offset + m.access.size <= form.width


def _check_operand(m):
    frame: cython.pointer[Frame] = m.top
    operation: cython.pointer[Operation] = m.operation
    through: cython.pointer[Pointer] = cython.address(m.through)
    address: uint64_t = m.access.address
    is_below: cython.bint = m.access.writes and address < frame.sp and m.red_zone
    if is_below and (m.in_frame or (through.kind >= k.LOOSE and through.id == frame.id)):
        frame.red_depth = max(frame.red_depth, frame.cfa - address)
        frame.red_end = max(frame.red_end, address + m.access.size)
    if m.direct:
        if not operation.bound:
            pointers.named_variable(m)
        if operation.meaning.kind:
            _check_meant(m)
    elif through.kind < k.LOOSE:
        if frame.floor - m.red_zone <= address < frame.sp - m.red_zone and not frame.switched:
            report_now(m, k.DEAD, cython.NULL, 0)
    elif through.frame.id != through.id:
        report_now(m, k.DEAD, through, 0)
        return
    else:
        pointers.settle(through)
        if through.kind == k.LOOSE:
            _check_walk(m)
        else:
            _check_object(m, through)
        if through.kind == k.OBJECT:
            operation.variable, operation.owner = through.variable, through.function
            return
    if m.in_frame and m.access.writes and not frame.switched:
        if address + m.access.size > frame.cfa:
            report_now(m, k.ABOVE_FRAME, cython.NULL, 0)
        elif address + m.red_zone < frame.sp:
            report_now(m, k.BELOW_STACK, cython.NULL, 0)


def _check_object(m, through):
    if through.element:
        # Only an element past the end counts: anything else may follow a cast back to the struct.
        is_element: cython.bint = m.access.size <= through.element
        if not is_element or m.operation.form.displacement or m.access.address < through.end:
            pointers.widen(through)
    if _leaves(m, through.start, through.end):
        report_now(m, k.PAST_BOUNDS, through, 0)
    elif pointers.has_ended(through):
        report_now(m, k.OUT_OF_SCOPE, through, 0)
        # It is no news that such bytes are undefined too.
        through.kind, m.in_frame = k.NOTHING, False
    elif m.operation.meaning.kind:
        _check_meant(m)


def _check_meant(m):
    """Hold an access against the array that it is meant for."""
    meaning = cython.address(m.operation.meaning)
    if meaning.kind >= k.MEMBER or meaning.entry >= m.top.function.variable_count:
        return
    variable: cython.pointer[Variable] = m.top.function.variables + meaning.entry
    array: Pointer = m.through
    holder: uint64_t = pointers.start_of(m.top, variable)
    if meaning.kind == k.IN_POINTEE:
        holder = peek(m, holder)
        if m.direct or not array.variable or array.variable.unit:
            return
        if not array.start <= holder + meaning.start < holder + meaning.end <= array.end:
            return
    elif m.direct or (array.variable == variable and array.id == m.top.id):
        pointers.point_at(cython.address(array), m.top, variable)
    else:
        return
    array.start, array.end = holder + meaning.start, holder + meaning.end
    if _leaves(m, array.start, array.end):
        report_now(m, k.PAST_BOUNDS, cython.address(array), 0)


def _check_walk(m):
    """With only the frame known, an instruction that steps evenly out of a variable overruns it."""
    through: cython.pointer[Pointer] = cython.address(m.through)
    walk: cython.pointer[Walk] = cython.address(m.operation.walk)
    address: uint64_t = m.access.address
    known: cython.bint = walk.owner == through.id and walk.variable
    if known and not walk.variable.first_pc <= through.frame.operation.pc < walk.variable.end_pc:
        known = pointers.in_scope(through.frame, walk.variable)
    goes_on: cython.bint = known and walk.walker == m.top.id and walk.anchor == through.start
    stride: uint64_t = address - walk.last if goes_on else 0
    outside: cython.bint = not known or _leaves(m, walk.start, walk.start + walk.variable.size)
    overruns: cython.bint = outside and stride and stride == walk.stride
    if outside and not overruns:
        walk.variable, stride = pointers.variable_at(through.frame, address), 0
        walk.start = pointers.start_of(through.frame, walk.variable) if walk.variable else 0
        if m.in_frame and walk.start != through.start and m.top.function.variable_count:
            indexed: cython.pointer[Variable] = pointers.variable_at(m.top, through.start)
            if indexed and indexed != walk.variable and not indexed.scalar:
                array = cython.declare(Pointer)
                pointers.point_at(cython.address(array), m.top, indexed)
                report_now(m, k.STRAY_INDEX, cython.address(array), 0)
    walk.walker, walk.owner, walk.anchor = m.top.id, through.id, through.start
    if stride or not goes_on or outside:
        walk.last, walk.stride = address, stride
    if walk.variable:
        pointers.point_at(through, through.frame, walk.variable)
        if overruns:
            report_now(m, k.PAST_BOUNDS, through, 0)


def _leaves(m, start, end):
    """Optimised code may widen a load that starts within an object."""
    address: uint64_t = m.access.address
    if not m.access.writes and m.top.function.traits.style == k.OPTIMIZED:
        return not start <= m.address < end
    return address < start or address + m.access.size > end


def _check_guards(m, cells):
    """A write has touched a return address or a saved register."""
    access: Access = m.access
    byte: uint32_t
    for byte in range(access.size):
        if not cells[byte].flags & k.GUARDED or not (access.old ^ access.new) >> 8 * byte & 255:
            continue
        address: uint64_t = access.address + byte
        frame: cython.pointer[Frame] = m.top
        while frame and not _guarded_slot(m, frame, address):
            frame = frame.parent
        if not frame:
            frame = m.made
            while frame and not (frame.id and _guarded_slot(m, frame, address)):
                frame = frame.next_made
        if not frame:
            cells[byte].flags = 0
            continue
        slot: uint64_t = _guarded_slot(m, frame, address)
        victim = cython.declare(Pointer)
        pointers.into_frame(frame, cython.address(victim), k.LOOSE, slot)
        reason: uint8_t = k.RETURN_ADDRESS if slot == frame.cfa - m.word else k.SAVED_REGISTER
        if slot == frame.saved_at[k.CANARY_SLOT]:
            reason = k.CANARY
        report_now(m, reason, cython.address(victim), slot)
        frame.damaged |= reason != k.CANARY
        guard(m, slot, False)


def _guarded_slot(m, frame, address):
    """The start of the frame's slot that holds an address, or 0."""
    if frame.user != frame or address + m.red_zone < frame.sp:
        return 0
    if frame.cfa - 1 - address < m.word:
        return frame.cfa - m.word
    slot: uint32_t
    for slot in range(cython.cast(uint32_t, k.SLOTS)):
        if frame.saved_at[slot] and address - frame.saved_at[slot] < m.word:
            return frame.saved_at[slot]
    return 0


def _note_save(m):
    """The first store of a callee-saved register, still as the caller left it, saves it."""
    frame: cython.pointer[Frame] = m.top
    source: uint8_t = m.operation.form.source
    slot: uint32_t = m.slot_of[source]
    if m.previous and m.previous.form.loads_canary and m.previous.form.target == source:
        slot = k.CANARY_SLOT
    elif frame.function.traits.saves >> source & 1 and not frame.changed_by[slot]:
        if m.access.new != frame.at_entry[slot]:
            return
    elif m.access.new == frame.cfa and not frame.body_sp and 0 < frame.fp < frame.cfa - 2 * m.word:
        # A frame that realigns its stack keeps its CFA in a register, and needs that back.
        slot = k.CFA_SLOT
    else:
        return
    if not frame.saved_at[slot] and m.access.address < frame.cfa and frame.user == frame:
        frame.saved_at[slot] = m.access.address
        if slot == k.CFA_SLOT:
            frame.cfa_register = source
        guard(m, m.access.address, True)


def _note_restore(m):
    """A slot is free once it is popped, loaded into its register, or compared with the canary."""
    frame: cython.pointer[Frame] = m.top
    form: cython.pointer[Form] = cython.address(m.operation.form)
    restores: cython.bint = form.action == k.COPY and m.callee_saved >> min(form.target, 31) & 1
    slot: uint32_t = m.slot_of[form.target] if restores else k.CANARY_SLOT
    if form.pops or (frame.saved_at[slot] == m.access.address and (restores or m.direct)):
        guard(m, m.access.address, False)
