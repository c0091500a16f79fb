"""The signal that Linux sends for each of the processor's exceptions (arch/x86/kernel/traps.c)."""

from mmap import PROT_EXEC, PROT_READ, PROT_WRITE
from signal import SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP

from tracer.linux.mappings import Mappings
from tracer.linux.signals import SI_KERNEL, Pending
from tracer.machine.cpu import Cpu
from tracer.machine.stops import Cause, Stop

_SEGV_MAPERR, _SEGV_ACCERR, _BUS_ADRERR = 1, 2, 2
_STACK_SEGMENT, _GENERAL_PROTECTION, _PAGE_FAULT = 12, 13, 14
_ACCESSES = {PROT_READ: ("read", 4), PROT_WRITE: ("write", 6), PROT_EXEC: ("execute", 20)}
"""In words, and as the error code of a page fault."""

_NULL_PAGE = 4096
_TRAPS = {
    0: (SIGFPE, 1, "an integer division by zero, or one whose result does not fit"),
    1: (SIGTRAP, 1, "a debug trap"),
    3: (SIGTRAP, SI_KERNEL, "a breakpoint instruction"),
    4: (SIGSEGV, SI_KERNEL, "an overflow trap"),
    5: (SIGSEGV, SI_KERNEL, "a failed bounds check"),
    6: (SIGILL, 2, "an illegal instruction"),
    12: (SIGBUS, SI_KERNEL, "a stack segment fault"),
    13: (SIGSEGV, SI_KERNEL, "a misaligned operand or a privileged instruction"),
    16: (SIGFPE, 0, "an unmasked floating-point exception"),
    17: (SIGBUS, 1, "a misaligned operand"),
    19: (SIGFPE, 0, "an unmasked floating-point exception"),
}
# The flags of the x87 status word and of MXCSR, and their FPE_* codes, by priority.
_FLOAT_CODES = ((0x01, 7), (0x04, 3), (0x08, 4), (0x12, 5), (0x20, 6))


def signal_for(stop: Stop, cpu: Cpu, mappings: Mappings) -> Pending:
    if stop.cause is Cause.PAGE_FAULT:
        address = stop.address
        if any(
            v.start <= address < v.end and v.protection & stop.number for v in mappings.past_end
        ):
            cause = f"an access to {address:#x}, past the end of a mapped file"
            return Pending(SIGBUS, _BUS_ADRERR, address.to_bytes(8, "little"), cause, address)
        return _page_fault(stop, cpu)
    vector = stop.number if stop.number in _TRAPS else _GENERAL_PROTECTION
    number, code, cause = _TRAPS[vector]
    if not code:
        state = cpu.state
        raised = state.fpus & ~state.fpuc if vector == 16 else state.mxcsr & ~(state.mxcsr >> 7)
        code = next((code for flags, code in _FLOAT_CODES if raised & flags), 0)
    where = 0 if code == SI_KERNEL else cpu.pc
    return Pending(number, code, where.to_bytes(8, "little"), cause, trap=(vector, 0))


def _page_fault(stop: Stop, cpu: Cpu) -> Pending:
    address, (verb, error) = stop.address, _ACCESSES[stop.number]
    cause = f"an attempt to {verb} address {address:#x}"
    if 1 << 47 <= address < (1 << 64) - (1 << 47):
        from tracer.machine.instructions.operands import is_stack_access

        # No page fault can name an address that is not canonical.
        on_stack = stop.number != PROT_EXEC and is_stack_access(cpu, address)
        trap = _STACK_SEGMENT if on_stack else _GENERAL_PROTECTION, 0
        number = _TRAPS[trap[0]][0]
        return Pending(number, SI_KERNEL, b"", f"{cause}, which cannot exist", address, trap)
    mapped = cpu.memory.allows(address, 1, 0)
    cause += ", which does not allow that" if mapped else ", where nothing is mapped"
    cause += ": a null pointer" if address < _NULL_PAGE and not mapped else ""
    code, trap = _SEGV_ACCERR if mapped else _SEGV_MAPERR, (_PAGE_FAULT, error | mapped)
    return Pending(SIGSEGV, code, address.to_bytes(8, "little"), cause, address, trap)
