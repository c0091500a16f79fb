"""Starts a program at a function of the user's choice, by way of a few generated instructions."""

from mmap import PROT_EXEC, PROT_READ

from tracer.binary.elf import Image
from tracer.binary.names import demangle
from tracer.binary.symbols import Symbols
from tracer.errors import UsageError
from tracer.linux.mappings import Mappings
from tracer.linux.world import Entry
from tracer.machine.cpu import Cpu
from tracer.machine.memory import PAGE, page_down

LIBC_START = "__libc_start_main"

_MOST_ARGUMENTS = 64
_BREAKPOINT = b"\xcc"
# `movabs` to rdi, rsi, rdx, rcx, r8 and r9.
_LOAD_ARGUMENT = (b"\x48\xbf", b"\x48\xbe", b"\x48\xba", b"\x48\xb9", b"\x49\xb8", b"\x49\xb9")


def has_only_main(image: Image) -> bool:
    """Whether it was linked with -nostdlib and no `_start`, so that nothing would call `main`."""
    symbols, text = Symbols(image), image.section(".text")
    main = symbols.find("main")
    if main is None or symbols.find("_start"):
        return False
    return image.entry in (main.start, text and text.address)


class Detour:
    """Calls the entry function in place of `main`, or of `_start` where there is no C runtime."""

    def __init__(self, cpu: Cpu, mappings: Mappings, image: Image, bias: int, entry: Entry) -> None:
        self._cpu, self._memory = cpu, cpu.memory
        self._target = _find(image, entry.function) + bias
        self._runtime: tuple[int, bytes] | None = None
        self._returned = 0
        self.has_runtime = LIBC_START.encode() in image.data
        self.result: int | None = None
        self.address = mappings.allocate(PAGE, PROT_READ | PROT_EXEC)
        self.set_arguments(entry.arguments)

    def set_arguments(self, arguments: tuple[int, ...]) -> None:
        arch = self._cpu.arch
        if len(arguments) > _MOST_ARGUMENTS:
            raise UsageError(f"--entry takes at most {_MOST_ARGUMENTS} arguments")
        if wide := [
            value for value in arguments if not -(arch.mask >> 1) - 1 <= value <= arch.mask
        ]:
            raise UsageError(
                f"the argument {wide[0]} does not fit in {arch.bits} bits",
                "Give a wider integer as two arguments, its low half first.",
            )
        values = [(value & arch.mask).to_bytes(arch.word, "little") for value in arguments]
        loads = _LOAD_ARGUMENT if arch.word == 8 else ()
        rex, pushed = b"\x48" * (arch.word == 8), values[len(loads) :]
        code = (
            b"\x55" + rex + b"\x89\xe5" + rex + b"\x83\xe4\xf0"
        )  # push bp; mov sp,bp; and $-16,sp
        if padding := -len(pushed) * arch.word % 16:
            code += rex + b"\x83\xec" + bytes([padding])  # sub $padding,sp
        for value in reversed(pushed):
            code += b"\x48\xb8" + value + b"\x50" if loads else b"\x68" + value  # push $value
        code += b"".join(load + value for load, value in zip(loads, values, strict=False))
        code += rex + b"\xb8" + self._target.to_bytes(arch.word, "little") + b"\xff\xd0"  # call
        self._returned = self.address + len(code)
        self._memory.poke(self.address, code + _BREAKPOINT + b"\xc9\xc3")  # leave; ret

    def loaded(self, image: Image, bias: int) -> None:
        """Stop at the C runtime's start, whose first argument is `main`."""
        if not self.has_runtime or self._runtime or LIBC_START.encode() not in image.data:
            return
        symbols = Symbols(image)
        if start := symbols.exports(LIBC_START) or symbols.find(LIBC_START):
            self._runtime = start.start + bias, image.read(start.start, 1)
            self._memory.poke(start.start + bias, _BREAKPOINT)

    def takes_breakpoint(self) -> bool:
        """Deal with the breakpoint before the PC, if it is one of the two planted here."""
        cpu, address = self._cpu, self._cpu.pc - 1
        if address == self._returned:
            self.result = cpu[cpu.arch.registers[0]]
            return True
        if self._runtime is None or address != self._runtime[0]:
            return False
        self._memory.before_code_change(page_down(address), page_down(address) + PAGE)
        self._memory.poke(*self._runtime)
        cpu.pc = address
        if cpu.arch.word == 8:
            cpu["rdi"] = self.address
        else:
            self._memory.write(cpu.sp + 4, self.address.to_bytes(4, "little"))
        return True


def _find(image: Image, name: str) -> int:
    symbols = Symbols(image)
    exact = symbols.find(name)
    found = [exact] if exact else []
    found = found or [s for s in symbols.functions() if demangle(s.name).split("(")[0] == name]
    if len(found) > 1:
        names = ", ".join(symbol.name for symbol in found)
        raise UsageError(f"{name} is overloaded", f"Give --entry one of its linker names: {names}.")
    segment = image.segment_at(found[0].start) if found else None
    if segment is None or not segment.protection & PROT_EXEC:
        raise UsageError(
            f"{image.name} has no function called {name}",
            "Check the name given to --entry. A stripped program has no names.",
        )
    return found[0].start
