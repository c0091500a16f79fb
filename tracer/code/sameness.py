"""Tells quickly that two builds have the same code for a function, with no model of either."""

from tracer.code.instructions import Instructions


def is_same_code(left: Instructions, old: range, right: Instructions, new: range) -> bool:
    """Whether they differ at most in the addresses of other things. In doubt, they differ."""
    if left.arch is not right.arch or len(old) != len(new):
        return False
    first, second = _bytes(left, old), _bytes(right, new)
    if first == second:
        return len(first) == len(old)
    target, end = left.target, 0
    lines = zip(target.disassemble(first, 0), target.disassemble(second, 0), strict=False)
    for (offset, size, one), (_, other_size, other) in lines:
        end = offset + size
        if size != other_size:
            return False
        if one == other or target.without_addresses(one) == target.without_addresses(other):
            continue
        if not (_is_tail_call(left, old, offset) and _is_tail_call(right, new, offset)):
            return False
    return end == len(old)


def _bytes(code: Instructions, span: range) -> bytes:
    return code.symbols.image.read(span.start - code.bias, len(span)) if code.symbols else b""


def _is_tail_call(code: Instructions, span: range, offset: int) -> bool:
    """A jump to a cold part is none: that part may differ."""
    jump = code.instruction_at(span.start + offset)
    target = jump.target if jump and jump.is_jump and not jump.effects else None
    return target is not None and not code.belongs(target, span)
