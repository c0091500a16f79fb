"""The processor: a Unicorn engine, set up as Linux leaves it for a process."""

import ctypes
import struct
from mmap import PROT_EXEC, PROT_READ, PROT_WRITE

from tracer.arch import I386
from tracer.machine import proof
from tracer.machine.cpu_state import CS, SS, CpuState
from tracer.machine.emulator import Emulator, Register
from tracer.machine.memory import PAGE, Memory

GDT_ADDRESS = 0xFFFFF000
"""An i386 guest's last page, which holds its segment descriptors."""
FIRST_TLS_DESCRIPTOR = 12

_RING_3 = 3
# The selectors that Linux gives a process (arch/x86/include/asm/segment.h).
_USER32_CS, _USER_DS, _USER_CS = 0x23, 0x2B, 0x33
_CODE_BUFFER = 128 << 20
_ARITHMETIC_FLAGS = 0xCD5
_INITIAL_FLAGS = 0x202
# The FXSAVE image (Intel SDM vol. 1, table 10-2): FCW, FSW, tags, MXCSR and its mask.
_FX_HEADER = struct.Struct("<HHB19xII")
_FX_ST, _FX_XMM, _FX_SIZE = 32, 160, 512
_INITIAL_FX = _FX_HEADER.pack(0x37F, 0, 0, 0x1F80, 0).ljust(_FX_SIZE, b"\0")


class Cpu:
    """The registers of the running thread. They change only while the engine is stopped."""

    def __init__(self, memory: Memory) -> None:
        self.arch = memory.arch
        self.memory, self._host = memory, memory.arena.address
        proof.prepare()
        self.emulator = Emulator(self.arch.word, _CODE_BUFFER)
        self.state = self.emulator.state
        self._state_bytes = memoryview(self.state).cast("B")
        self._numbers = {name: number for number, name in enumerate(self.arch.registers)}
        self._map_arena()
        self.state.hflags |= _RING_3
        if self.arch is I386:
            self._load_segments()
        else:
            self.state.segs[CS].selector, self.state.segs[SS].selector = _USER_CS, _USER_DS
        self.emulator.ask_for_pages()
        self.flags = _INITIAL_FLAGS
        self.reset_fpu()
        self._rest = ctypes.addressof(self.state) + ctypes.sizeof(CpuState)
        # A context is Unicorn's whole CPU state behind a header, which is under 64 bytes.
        rest_size = self.emulator.context_size() - 64 - ctypes.sizeof(CpuState)
        self._pristine_rest = ctypes.string_at(self._rest, rest_size)
        self._pristine = self.save()

    def close(self) -> None:
        """Free the translated code. Nothing may use the CPU after this."""
        self._state_bytes.release()
        del self.state, self._rest
        self.emulator.close()

    def use(self, memory: Memory) -> None:
        """Run in a copy of the memory. The translations stay, and may have to be dropped."""
        for _view in range(2):
            self.emulator.move(self._host, memory.arena.address)
        self.memory, self._host, memory.stale = memory, memory.arena.address, True

    def restart(self, memory: Memory) -> None:
        """As `use`, for an empty memory, with the registers of a new CPU."""
        self.use(memory)
        self.restore(self._pristine)
        self.forget_exception()
        if self.arch is I386:
            self._map_descriptors()

    def __getitem__(self, register: str) -> int:
        """A general register, by its name in `Arch.registers`."""
        return int(self.state.regs[self._numbers[register]]) & self.arch.mask

    def __setitem__(self, register: str, value: int) -> None:
        self.state.regs[self._numbers[register]] = value & self.arch.mask

    @property
    def pc(self) -> int:
        return int(self.state.eip) & self.arch.mask

    @pc.setter
    def pc(self, value: int) -> None:
        self.state.eip = value & self.arch.mask

    @property
    def sp(self) -> int:
        return self[self.arch.sp]

    @sp.setter
    def sp(self, value: int) -> None:
        self[self.arch.sp] = value

    @property
    def flags(self) -> int:
        # Unicorn folds its lazy flags into this field whenever it stops.
        return int(self.state.eflags)

    @flags.setter
    def flags(self, value: int) -> None:
        self.emulator.write_register(Register.EFLAGS, value & _ARITHMETIC_FLAGS | _INITIAL_FLAGS)

    def save(self) -> bytes:
        """Everything that belongs to the running thread, for `restore`."""
        return bytes(self._state_bytes)

    def restore(self, context: bytes) -> None:
        self._state_bytes[:] = context

    def forget_exception(self) -> None:
        """Without this, Unicorn takes the next fault for a double fault."""
        ctypes.memmove(self._rest, self._pristine_rest, len(self._pristine_rest))

    def fxsave(self) -> bytes:
        """The x87 and SSE registers, as the FXSAVE instruction stores them."""
        state = self.state
        status = state.fpus & ~0x3800 | state.fpstt << 11
        tags = sum((not empty) << number for number, empty in enumerate(state.fptags))
        stack = (bytes(state.fpregs[(state.fpstt + depth) & 7]) for depth in range(8))
        image = (
            _FX_HEADER.pack(state.fpuc, status, tags, state.mxcsr, 0xFFFF)
            + b"".join(value[:10].ljust(16, b"\0") for value in stack)
            + b"".join(bytes(value)[:16] for value in state.xmm[: len(self.arch.registers)])
        )
        return image.ljust(_FX_SIZE, b"\0")

    def fxrstor(self, image: bytes) -> None:
        """Load what `fxsave` gave."""
        state = self.state
        control, status, tags, mxcsr, _ = _FX_HEADER.unpack_from(image)
        self.emulator.write_register(Register.FPCW, control)
        self.emulator.write_register(Register.MXCSR, mxcsr & 0xFFFF)
        state.fpus, state.fpstt = status & ~0x3800, status >> 11 & 7
        for number in range(8):
            state.fptags[number] = not tags >> number & 1
            value = image[_FX_ST + 16 * number :][:10]
            ctypes.memmove(state.fpregs[(state.fpstt + number) & 7], value, 10)
        for number in range(len(self.arch.registers)):
            ctypes.memmove(state.xmm[number], image[_FX_XMM + 16 * number :][:16], 16)

    def reset_fpu(self) -> None:
        """The state of a new process or a signal handler; Unicorn's own is all zeros."""
        self.fxrstor(_INITIAL_FX)

    def set_descriptor(self, index: int, base: int, code: bool = False) -> None:
        """Put a flat 32-bit segment in an i386 guest's descriptor table."""
        access = (0x9B if code else 0x93) | _RING_3 << 5
        fields = (0xFFFF, base & 0xFFFF, base >> 16 & 0xFF, access, 0xCF, base >> 24)
        self.memory.poke(GDT_ADDRESS + 8 * index, struct.pack("<HHBBBB", *fields))

    def _map_arena(self) -> None:
        """Show the arena twice. Stack pages use the second, read-only view, so stores trap."""
        size, host = self.memory.size, self.memory.arena.address
        # Unicorn finds translated code by host address in its largest region: keep that first.
        self.emulator.map(0, size + PAGE, PROT_READ | PROT_WRITE | PROT_EXEC, host)
        self.emulator.map(2 * size, size, PROT_READ, host)

    def _map_descriptors(self) -> None:
        self.memory.map(GDT_ADDRESS, PAGE, PROT_READ)
        self.set_descriptor(_USER32_CS >> 3, 0, code=True)
        self.set_descriptor(_USER_DS >> 3, 0)

    def _load_segments(self) -> None:
        """Loading any segment makes Unicorn derive the stack's width from SS, so load them all."""
        self._map_descriptors()
        # A uc_x86_mmr has the base in its second word, and the limit in its third.
        self.emulator.write_register(Register.GDTR, GDT_ADDRESS << 64 | 127 << 128)
        self.emulator.write_register(Register.CS, _USER32_CS)
        for register in (Register.SS, Register.DS, Register.ES):
            self.emulator.write_register(register, _USER_DS)
