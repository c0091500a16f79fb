"""Where the stack pointer rests after a prologue, for variables that are described from it.

clang gives such a variable one offset for the whole function, although pushing arguments moves the
stack pointer.
"""

from tracer.analysis.abi.flow import follows_call_to_itself
from tracer.binary.disassembly import Instruction
from tracer.binary.dwarf.locations import EVERYWHERE
from tracer.record.recording import Function
from tracer.trace.program import Program

PROBED_PAGE = 4096
_ZERO = "immediate", 0


def stated_resting_sp(program: Program, function: Function) -> int | None:
    """An offset from the CFA. None if no variable needs it, or the unwind rows cannot tell."""
    arch, rows = program.arch, program.unwind_rows(function)
    sizes = [row.cfa[1] for row in rows if row.cfa and row.cfa[0] == arch.sp]
    if not rows or len(sizes) < len(rows) or not _has_variables_on_sp(program, function):
        return None
    # clang states all the saved registers at once, when the frame is complete.
    saved = max(len(row.saved) for row in rows)
    for row, size in zip(rows, sizes, strict=True):
        pc = row.start + program.bias(function)
        if size > arch.word and len(row.saved) == saved and not _is_passing(program, pc):
            return -size
    return -arch.word


def is_probe(instruction: Instruction) -> bool:
    """Whether it may be the store by which -fstack-clash-protection touches a new page."""
    last = instruction.operands[-1] if instruction.memory else None
    return last is not None and (last.kind, last.value) == _ZERO


def _is_passing(program: Program, pc: int) -> bool:
    """Whether the stack pointer is only on its way: at a probe, or in `call 1f; 1: pop`."""
    if follows_call_to_itself(program, pc):
        return True
    instruction = program.instruction_at(pc)
    reserved_a_page = program.read(pc - 4, 4) == PROBED_PAGE.to_bytes(4, "little")
    return reserved_a_page and instruction is not None and is_probe(instruction)


def _has_variables_on_sp(program: Program, function: Function) -> bool:
    subprogram = program.subprogram(function)
    return any(
        piece.kind == "memory" and piece.register == program.arch.sp
        for variable in (subprogram.variables if subprogram else ())
        for location in variable.locations
        for piece in (location.pieces if location.end == EVERYWHERE else ())
    )
