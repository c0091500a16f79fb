"""Cortex-M's vector table and exception frame (ARMv7-M B1.5.3 and B1.5.7; ARMv8-M B3.19)."""

import re
from collections.abc import Iterator

from tracer.binary.attributes import ARMV8_M
from tracer.binary.elf import Section
from tracer.binary.symbols import Symbols
from tracer.binary.tables import NOTYPE, OBJECT
from tracer.targets.arm.lifting import size_of
from tracer.targets.firmware import WORD
from tracer.targets.interrupts import ExceptionFrame, Handler, VectorTable

_SYSTEM = {
    1: "Reset",
    2: "NMI",
    3: "HardFault",
    4: "MemManage",
    5: "BusFault",
    6: "UsageFault",
    7: "SecureFault",
    11: "SVCall",
    12: "DebugMonitor",
    14: "PendSV",
    15: "SysTick",
}
_FIXED_PRIORITIES = {"NMI": -2, "HardFault": -1}
_FIRST_INTERRUPT, _MOST_ENTRIES = 16, 512
_TABLE_NAME = re.compile(
    r"(isr|int|interrupt|exception)_?(vec|table)|vector_?table|vectors|\.vector$", re.IGNORECASE
)
# The entries for a chip's own interrupts may be an array of their own.
_CONTINUATION = re.compile("vec|irq|isr|interrupt|exception", re.IGNORECASE)
# `bxns` and `blxns`, by which only secure code can leave for code that is not.
_LEAVES_SECURE_STATE = re.compile(rb"[%b]\x47" % re.escape(bytes(range(4, 256, 8))))


def vector_table(symbols: Symbols) -> VectorTable | None:
    """Nothing marks it, so it is found by its name or by its entry for the program's start."""
    image = symbols.image
    for start in _candidates(symbols):
        stack, reset = image.integer(start, WORD), image.integer(start + WORD, WORD)
        # A table of functions begins with one. The stack's top may be a name that nothing defines.
        is_stack = not _is_handler(symbols, stack) or symbols.in_plt(stack)
        if is_stack and _is_handler(symbols, reset):
            handlers = tuple(_handlers(symbols, start))
            return VectorTable(start, stack, handlers, exception_frame(symbols))
    return None


def exception_frame(symbols: Symbols) -> ExceptionFrame:
    """Eight registers, and a word to align them; with an FPU, s0 to s15, FPSCR and a spare word.

    Secure code adds a signature, a spare word and r4 to r11; with an FPU, maybe s16 to s31 too.
    """
    attributes = symbols.image.arm_attributes
    has_fpu = bool(attributes.get("TAG_FP_ARCH")) or not attributes
    hidden = 10 + 16 * has_fpu if _is_secure(symbols) else 0
    return ExceptionFrame(8 * WORD, WORD, 18 * WORD * has_fpu, hidden * WORD)


def _candidates(symbols: Symbols) -> Iterator[int]:
    image, table = symbols.image, symbols.table
    sections = [each for each in image.sections if each.is_loaded and image.contents(each)]
    places = sorted({*table.addresses(OBJECT, NOTYPE), *(each.address for each in sections)})
    # The processor ignores the low bits of the table's address.
    aligned = (at for at in places if image.entry and not at % 128)
    yield from (at for at in aligned if image.integer(at + WORD, WORD) == image.entry | 1)
    yield from (each.address for each in sections if _TABLE_NAME.search(each.name))
    yield from (at for at in places if any(_TABLE_NAME.search(e.name) for e in table.at(at)))


def _handlers(symbols: Symbols, start: int) -> Iterator[Handler]:
    image = symbols.image
    section = next(
        (s for s in image.sections if s.is_loaded and image.contents(s) and s.holds(start)), None
    )
    end, is_exact = _end(symbols, section, start)
    for number in range(1, min((end - start) // WORD, _MOST_ENTRIES)):
        pointer = image.integer(start + WORD * number, WORD)
        name = (
            _SYSTEM.get(number) if number < _FIRST_INTERRUPT else f"IRQ{number - _FIRST_INTERRUPT}"
        )
        if name and _is_handler(symbols, pointer):
            yield Handler(
                number, name, image.arch.code_address(pointer), _FIXED_PRIORITIES.get(name)
            )
        elif pointer and number >= _FIRST_INTERRUPT and not is_exact:
            return


def _end(symbols: Symbols, section: Section | None, start: int) -> tuple[int, bool]:
    """Where the table ends at the latest, and whether all before that is surely part of it."""
    limit = symbols.next_start(start, section.address + section.size if section else start)
    if section and _TABLE_NAME.search(section.name):
        return limit, True
    size = max((entry.size for entry in symbols.table.at(start)), default=0)
    is_whole = size > WORD and not _CONTINUATION.search(symbols.label(start + size) or "")
    return (start + size, True) if is_whole else (limit, False)


def _is_handler(symbols: Symbols, pointer: int) -> bool:
    address = symbols.image.arch.code_address(pointer)
    is_code = symbols.locate(address) is not None and not symbols.data_at(address)
    return pointer != address and (is_code or symbols.in_plt(address))


def _is_secure(symbols: Symbols) -> bool:
    image = symbols.image
    if image.arm_attributes.get("TAG_CPU_ARCH") not in ARMV8_M:
        return False
    for section in (each for each in image.sections if each.executable):
        for match in _LEAVES_SECURE_STATE.finditer(image.contents(section)):
            found = section.address + match.start()
            function = symbols.locate(found)
            pc = function.start if function else found + 1
            while (pc := symbols.data_at(pc).stop) < found:
                pc += size_of(image.read(pc, 2))
            if pc == found:
                return True
    return False
