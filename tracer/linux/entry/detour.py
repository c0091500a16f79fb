"""Starts a program at a function of the user's choice, and sees what that returns."""

from itertools import count
from mmap import PROT_EXEC, PROT_READ

from tracer.binary.elf import Image
from tracer.binary.symbols import Symbols
from tracer.linux.entry import convention
from tracer.linux.entry.call import Entry, Given
from tracer.linux.entry.returned import Breach, CallResult, Value
from tracer.linux.entry.signature import (
    declared_signature,
    find_function,
    typed_call,
    untyped_call,
    with_integer_copies,
)
from tracer.linux.entry.stub import BREAKPOINT, Setup, stub
from tracer.linux.entry.values import Decoder, Encoder
from tracer.linux.mappings import Mappings
from tracer.machine.cpu import Cpu
from tracer.machine.memory import PAGE, page_down
from tracer.targets import placing
from tracer.targets.conventions import DOUBLE, Argument

LIBC_START = "__libc_start_main"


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
        self._cpu, self._image, self._entry = cpu, image, entry
        start = find_function(image, entry.function)
        self._runtime: tuple[int, bytes] | None = None
        self.has_runtime = LIBC_START.encode() in image.data
        self._controls = convention.control_words(cpu)
        self.result: int | None = None
        self.returned: CallResult | None = None
        self._encoder = Encoder(mappings, lambda name: find_function(image, name) + bias)
        self._spare = self._encoder.place(self._word(0) + self._word(start + bias))
        self._declared = (
            None if entry.is_plain_main else entry.signature or declared_signature(image, start)
        )
        code = self._plan(entry)
        self._before = self._arguments()
        # A lone `main` gets its arguments later, in the same page.
        self.address = mappings.allocate(placing.round_up(len(code), PAGE), PROT_READ | PROT_EXEC)
        cpu.memory.poke(self.address, code)

    def give_main(self, argc: int, argv: int) -> None:
        arguments = tuple(Given("integer", str(number), number) for number in (argc, argv))
        self._cpu.memory.poke(self.address, self._plan(Entry("main", arguments)))

    def loaded(self, image: Image, bias: int) -> None:
        """Stop at the C runtime's start, whose first argument is `main`."""
        if not self.has_runtime or self._runtime or LIBC_START.encode() not in image.data:
            return
        symbols = Symbols(image)
        if start := symbols.exports(LIBC_START) or symbols.find(LIBC_START):
            self._runtime = start.start + bias, image.read(start.start, 1)
            self._cpu.memory.poke(start.start + bias, BREAKPOINT)

    def takes_breakpoint(self) -> bool:
        """Deal with the breakpoint before the PC, if it is one of those planted here."""
        cpu, memory, address = self._cpu, self._cpu.memory, self._cpu.pc - 1
        if address == self.address:
            self._controls = convention.control_words(cpu)
            return True
        if address == self.address + self._return_offset:
            self._finish()
            return True
        if self._runtime is None or address != self._runtime[0]:
            return False
        memory.before_code_change(page_down(address), page_down(address) + PAGE)
        memory.poke(*self._runtime)
        cpu.pc = address
        if cpu.arch.word == 8:
            cpu["rdi"] = self.address
        else:
            memory.write(cpu.sp + 4, self._word(self.address))
        return True

    def overrun_at(self, address: int) -> str:
        """Words for an address that faulted, if it lies just past an argument's memory."""
        for block in self._encoder.blocks:
            if 0 <= address - block.span.stop < PAGE:
                return f"past the end of argument {block.argument + 1} of {self._entry.function}"
        return ""

    def _plan(self, entry: Entry) -> bytes:
        arch, declared = self._cpu.arch, self._declared
        signature = self._signature = with_integer_copies(
            typed_call(entry, declared, arch.word) if declared else untyped_call(entry, self._image)
        )
        self._types = [DOUBLE if a.promoted else a.type or DOUBLE for a in signature.arguments]
        self._passed = list(map(self._encoder.argument, count(), entry.arguments, self._types))
        parts = list(zip(signature.arguments, self._passed, strict=True))
        if signature.hidden and signature.result and signature.result.type:
            self._room = self._encoder.place(bytes(signature.result.type.plain.size))
            parts.append((Argument("", None, (signature.hidden,)), self._word(self._room)))
        self._setup = self._laid_out(parts)
        code, self._return_offset = stub(arch, self._setup, self._spare)
        return code

    def _laid_out(self, parts: list[tuple[Argument, bytes]]) -> Setup:
        cpu, signature = self._cpu, self._signature
        held = {} if self._entry.is_plain_main else convention.marks(signature, cpu)
        stack = bytearray(signature.stack_bytes)
        for argument, data in parts:
            passed = self._as_passed(argument, data)
            for place in argument.places:
                part = passed[place.start :][: max(place.size, 4)]
                if place.register:
                    held[place.register] = part
                else:
                    stack[place.offset : place.offset + len(part)] = part
        registers = {
            name: int.from_bytes(data, "little")
            if name in cpu.arch.registers
            else self._encoder.place(data.ljust(16, b"\0"))
            for name, data in held.items()
        }
        if counter := signature.rules.vector_count:
            registers[counter] = len(held.keys() & signature.rules.vectors)
        # The alignment of `long double` on i386 reads as its size, which is no power of two.
        needs = (n for n in map(placing.alignment, self._types) if n % 16 == 0)
        return Setup(registers, bytes(stack), max(needs, default=16))

    def _as_passed(self, argument: Argument, data: bytes) -> bytes:
        """Compilers widen a small integer to an `int`, and clang's callees rely on that."""
        if argument.indirect:
            return self._word(self._encoder.place(data))
        is_signed = argument.type and argument.type.plain.encoding == "signed"
        return data.ljust(4, b"\xff" if is_signed and data[-1] >= 0x80 else b"\0")

    def _finish(self) -> None:
        cpu, signature, result = self._cpu, self._signature, self._signature.result
        accumulator = cpu.arch.registers[0]
        self.result = cpu[accumulator]
        if self._entry.is_plain_main:
            return
        top = int.from_bytes(cpu.memory.peek(self._spare, cpu.arch.word), "little")
        breaches = list(
            convention.breaches(cpu, signature, self._setup.cfa(top), bool(self._declared))
        )
        # Compiled code changes these only when it means to, as by `fesetround`.
        if self._entry.signature or not self._declared:
            breaches += convention.control_breaches(cpu, self._controls)
        decoder, value, type = Decoder(cpu.memory, self._encoder.blocks), None, None
        if result and (type := result.type) and result.indirect:
            value = decoder.value(cpu.memory.peek(self._room, type.plain.size), type)
            if self.result != self._room:
                text = f"does not return the address of its result in {accumulator}"
                breaches.append(Breach(accumulator, text))
        elif result and type:
            value = decoder.value(convention.result_bytes(cpu, result), type)
        after = self._arguments()
        # NaN is unequal to itself, but its text is not.
        changed = tuple(n for n, old in enumerate(self._before) if repr(old) != repr(after[n]))
        name = str(type or "void") if self._declared else ""
        self.returned = CallResult(str(self._entry), name, value, after, changed, tuple(breaches))
        if not type or type.plain.encoding not in ("signed", "unsigned", "bool"):
            # It is the exit status, and only an integer makes one.
            cpu[accumulator] = 0

    def _arguments(self) -> list[Value]:
        decoder = Decoder(self._cpu.memory, self._encoder.blocks)
        return list(map(decoder.value, self._passed, self._types))

    def _word(self, number: int) -> bytes:
        return number.to_bytes(self._cpu.arch.word, "little")
