# cython: boundscheck=False, wraparound=False
"""Follows bits that no call wrote, from their load to their use. The types are in _undefined.pxd.

Moving and masking such bits is no use, so structs may be copied and bit-fields set. A use is
reported at the load, which is where the source names the variable.
"""

import cython
from cython.cimports.libc.stdint import int64_t, uint8_t, uint32_t, uint64_t
from cython.cimports.tracer.analysis.check import _model as k
from cython.cimports.tracer.analysis.check._callbacks import occurrence_of, report
from cython.cimports.tracer.analysis.check._model import (
    Form,
    Frame,
    Origin,
    Pointer,
    Value,
    Variable,
)
from cython.cimports.tracer.analysis.check._pointers import named_variable, point_at


def low_bytes(size):
    everything: uint64_t = ~cython.cast(uint64_t, 0)
    return everything if size >= 8 else ~(everything << 8 * size)


def load(m, cells, offset):
    """Some of the bytes being read may be undefined. They lie at `offset` in the operand."""
    owner = cython.declare(Pointer)
    birth: uint32_t = owner.frame.birth if _owner_of_read(m, cython.address(owner)) else 0
    variable: cython.pointer[Variable] = owner.variable if owner.kind else cython.NULL
    bits: uint64_t = 0
    first: uint32_t = 0
    byte: uint32_t
    for byte in range(m.access.size):
        inside: cython.bint = owner.kind != k.OBJECT or m.access.address + byte < owner.end
        mask: uint64_t = 255 if cells[byte].stamp < birth and inside else cells[byte].undefined
        if mask and not bits:
            first = byte
        bits |= mask << 8 * byte
    if not bits:
        return
    value: cython.pointer[Value] = cython.address(m.values[k.MEMORY])
    value.undefined |= bits << 8 * offset
    unwritten: cython.bint = cells[first].stamp < birth
    if not unwritten and (not variable or variable.scalar) and origin_of(m, cells[first].origin):
        value.origin = cells[first].origin
        return
    m.last_origin += 1
    origin: cython.pointer[Origin] = cython.address(m.origins[m.last_origin % k.ORIGINS])
    origin.serial = value.origin = m.last_origin
    origin.whole = bits == low_bytes(m.access.size) and not offset
    origin.occurrence = occurrence_of(m, cython.address(owner))
    origin.occurrence.writer = cells[first].writer
    by_name: cython.bint = m.direct and m.top.function.traits.style == k.UNOPTIMIZED
    is_scalar: cython.bint = variable and variable.scalar
    if by_name and is_scalar and unwritten and m.access.address + first == owner.start:
        # Nothing copies a scalar without using it.
        report_use(m, origin)
        value.undefined = 0


def propagate(m):
    """Apply the running instruction, one of whose operands has undefined bits."""
    form: cython.pointer[Form] = cython.address(m.operation.form)
    target: cython.pointer[Value] = cython.address(m.values[form.target])
    source: cython.pointer[Value] = cython.address(m.values[form.source])
    action: uint8_t = form.action
    width: uint64_t = low_bytes(form.size)
    given: uint64_t = source.undefined & low_bytes(form.source_size)
    tainted: cython.pointer[Value] = source if given else target
    optimized: cython.bint = m.top.function.traits.style == k.OPTIMIZED
    bits: uint64_t = 0
    if action == k.COPY:
        bits = given
    elif action == k.SIGN_EXTEND:
        bits = _extended(given, form.source_size)
    elif action == k.ADD and form.source == form.target:
        bits = given << 1
    elif k.AND <= action <= k.SAR:
        bits = _bitwise(m, target, source)
    elif action in (k.COMPARE, k.TEST):
        compared: uint64_t = given | target.undefined
        if action == k.TEST:
            compared = _bitwise(m, target, source)
        if not optimized:
            use(m, tainted, compared & width)
        elif compared & 255 == 255:
            # The optimiser may compare ahead of need, so only a branch counts.
            m.values[k.FLAGS].undefined, m.values[k.FLAGS].origin = 255, tainted.origin
        return
    elif action in (k.BRANCH, k.JUMP, k.CALL):
        use(m, source, given)
    elif action in (k.ADD, k.SUB, k.COMPUTE, k.DIVIDE):
        updates: cython.bint = form.target == k.MEMORY or form.reads >> form.target & 1
        operands: uint64_t = given | (target.undefined & width if updates else 0)
        if not optimized:
            use(m, tainted, operands)
        elif operands & 255 == 255:
            bits = width
    if form.target != k.CONSTANT:
        kept: uint64_t = target.undefined & ~width if form.size < 4 else 0
        target.undefined, target.origin = bits & width | kept, tainted.origin


def check_store(m):
    """Undefined bits are being stored by name."""
    variable: cython.pointer[Variable] = named_variable(m)
    if variable and variable.scalar and variable.size == m.access.size:
        assign(m, garbage_in(m, cython.address(m.values[k.MEMORY])), variable)


def assign(m, origin, variable):
    """An assignment to a scalar is a use, unless a generic copy is moving another frame's bytes."""
    if origin != cython.NULL and origin.whole and origin.occurrence.pointer.kind:
        held: cython.pointer[Pointer] = cython.address(origin.occurrence.pointer)
        typed: cython.bint = held.variable and held.variable.unit == variable.size > 1
        if typed or held.id == origin.occurrence.id:
            report_use(m, origin)


def origin_of(m, serial):
    """A recent load of undefined bits, or NULL."""
    origin: cython.pointer[Origin] = cython.address(m.origins[serial % k.ORIGINS])
    return origin if serial and origin.serial == serial else cython.NULL


def garbage_in(m, value):
    """The origin of a value that is undefined through and through, or NULL."""
    origin: cython.pointer[Origin] = origin_of(m, value.origin)
    return origin if value.undefined & 255 == 255 and origin and origin.whole else cython.NULL


def use(m, value, bits):
    """The program depends on these undefined bits of a value."""
    if not bits:
        return
    exact: cython.bint = m.top.function.traits.style == k.UNOPTIMIZED
    report_use(m, origin_of(m, value.origin) if exact else garbage_in(m, value))
    value.undefined = 0


def report_use(m, origin):
    if origin:
        frame: cython.pointer[Frame] = m.top.user
        pc: uint64_t = frame.operation.pc if frame and frame.operation else 0
        report(m, k.UNDEFINED, cython.address(origin.occurrence), pc)


def _owner_of_read(m, owner):
    """Find what is being read, and say whether its own call should have written it."""
    frame: cython.pointer[Frame] = m.top
    owner.kind = k.NOTHING
    if m.direct and named_variable(m):
        point_at(owner, frame, m.operation.variable)
    elif m.through.kind == k.OBJECT:
        owner[0] = m.through
    elif m.in_frame and frame.function.traits.style == k.ASSEMBLY and not frame.switched:
        owner.frame = frame
        return frame.sp - m.red_zone <= m.access.address < frame.cfa - m.word
    if not owner.kind or owner.frame.id != owner.id:
        return False
    return owner.start <= m.access.address < min(owner.end, owner.frame.cfa)


def _bitwise(m, target, source):
    """A defined 0 decides an `and`, and a defined 1 an `or`."""
    form: cython.pointer[Form] = cython.address(m.operation.form)
    left: uint64_t = target.undefined & low_bytes(form.size)
    right: uint64_t = source.undefined
    first: uint64_t = m.registers[form.target]
    second: uint64_t = form.constant if form.source == k.CONSTANT else m.registers[form.source]
    if form.action == k.XOR:
        # `a ^ ((a ^ b) & mask)` sets a bit-field, and leaves no trace of a's bits.
        return 0 if m.top.function.traits.style == k.OPTIMIZED else left | right
    if form.action >= k.SHL:
        count: uint32_t = second & (63 if form.size == 8 else 31)
        if form.action == k.SHL:
            return left << count
        if form.action == k.SHR:
            return left >> count
        return cython.cast(int64_t, _extended(left, form.size)) >> count
    if not m.touched and k.MEMORY in (form.target, form.source):
        # The other operand is on no stack, so its value is unknown.
        return 0
    if form.action == k.OR:
        first, second = ~first, ~second
    return left & right | left & second | right & first


def _extended(bits, size):
    return bits | ~low_bytes(size) if bits >> (8 * min(size, 8) - 1) & 1 else bits
