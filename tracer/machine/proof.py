"""Proves, on an engine of its own, that Unicorn keeps its private state where tracer looks.

Each value goes in through the public interface, so an unfit build is refused before any write.
"""

import ctypes
import mmap
import threading
from collections.abc import Callable
from contextlib import closing
from functools import cache

from tracer.machine import library
from tracer.machine.cpu_state import FS, GS
from tracer.machine.emulator import Emulator, Hook, Register
from tracer.machine.instructions import identity
from tracer.machine.instructions.host_code import replace_helpers

_LOCK = threading.Lock()
_SMALLEST_BUFFER = 1 << 20
_PAGE = mmap.PAGESIZE
_UNMAPPED = 0x5AC3_17E8
_LONG_MODE = 0xC000  # HF_LMA_MASK and HF_CS64_MASK
_ONE = [1 << 63, 0x3FFF]

# Each ends in a load from an unmapped address, which stops the engine.
_FAULT = f"8b 04 25 {_UNMAPPED.to_bytes(4, 'little').hex()}"
_COMPARE = "db e3  d9 e8  d8 d0"  # fninit; fld1; fcom st0
_STORE = "31 db  89 04 25 00 10 00 00  ff c3"  # xor ebx, ebx; mov [0x1000], eax; inc ebx
# xor eax, eax; cpuid; fninit; fldz; fdiv st0, st0; xorps xmm0, xmm0; divss xmm0, xmm0
_PATCHED = "31 c0  0f a2  db e3  d9 ee  d8 f0  0f 57 c0  f3 0f 5e c0"


def prepare() -> None:
    """Prove the offsets, patch the library and prove the patches, once in a process."""
    with _LOCK:
        _prepare()


@cache
def _prepare() -> None:
    with closing(Emulator(8, _SMALLEST_BUFFER)) as emulator:
        probe = _Probe(emulator)
        _prove_registers(emulator)
        _prove_engine(emulator, probe)
        replace_helpers()
        probe.run(_PATCHED)
        state = emulator.state
        _require(state.regs[3].to_bytes(4, "little") == identity.VENDOR[:4], "its `cpuid` helper")
        # Unicorn's own helpers do not flag 0/0 as invalid.
        _require(state.fpus & state.mxcsr & 1, "its floating-point helpers")


class _Probe:
    """A page of code, and one of data after it."""

    def __init__(self, emulator: Emulator) -> None:
        self._emulator = emulator
        self._memory = ctypes.create_string_buffer(3 * _PAGE)
        self._host = ctypes.addressof(self._memory) + _PAGE & -_PAGE
        self._pc = 0
        emulator.map(0, 2 * _PAGE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC, self._host)
        emulator.ask_for_pages()

    def run(self, text: str) -> None:
        """Each program has a new address, so it is translated anew."""
        code = bytes.fromhex(f"{text} {_FAULT}")
        self._pc += 64
        ctypes.memmove(self._host + self._pc, code, len(code))
        self._emulator.run(self._pc)


def _prove_registers(emulator: Emulator) -> None:
    state = emulator.state
    fields: dict[int, Callable[[], int]] = {
        Register.R15: lambda: state.regs[15],
        Register.FS_BASE: lambda: state.segs[FS].base,
        Register.GS_BASE: lambda: state.segs[GS].base,
        Register.FPSW: lambda: state.fpus,
        Register.FPCW: lambda: state.fpuc,
        Register.FP7: lambda: state.fpregs[7][0],
        Register.FIP: lambda: state.last_x87_instruction[1],
        Register.FDP: lambda: state.last_x87_instruction[2],
        Register.XMM15: lambda: state.xmm[15][0],
    }
    for register, field in fields.items():
        emulator.write_register(register, 0x500 + register)
        _require(field() == 0x500 + register, "its registers")
    emulator.write_register(Register.FPSW, 5 << 11)
    emulator.write_register(Register.FPTAG, 0xC00C)
    emulator.write_register(Register.MXCSR, 0x1F80)
    found = state.fpstt, bytes(state.fptags), state.mxcsr
    _require(found == (5, b"\0\1\0\0\0\0\0\1", 0x1F80), "its floating-point state")
    emulator.write_register(Register.EFLAGS, 0xED7)
    found_flags = state.cc_src, state.cc_op, state.df, state.eflags & 0x202
    _require(found_flags == (0x8D5, 1, -1, 0x202), "its flags")
    _require(state.hflags & _LONG_MODE == _LONG_MODE, "its mode flags")


def _prove_engine(emulator: Emulator, probe: _Probe) -> None:
    def flag(view: ctypes.c_bool, distance: int = 0) -> int:
        return ctypes.c_uint8.from_address(ctypes.addressof(view) + distance).value

    before = flag(emulator.pc_is_known)
    emulator.write_register(Register.RIP, _UNMAPPED)
    _require(emulator.state.eip == _UNMAPPED, "its program counter")
    written = flag(emulator.pc_is_known)
    probe.run(_COMPARE)
    _require((before, written, flag(emulator.pc_is_known)) == (0, 1, 0), "skip_sync_pc_on_exit")
    _require(emulator.fault_address.value == _UNMAPPED, "invalid_addr")
    _require([emulator.state.ft0[0], emulator.state.ft0[1] & 0xFFFF] == _ONE, "its x87 temporary")

    # x86 never sets this flag. Its neighbour, `init_done`, shows that it is safe to try.
    _require((flag(emulator.omits_checks), flag(emulator.omits_checks, 1)) == (0, 1), "init_done")
    emulator.add_hook(Hook.MEM_WRITE, library.function("uc_emu_stop"), 0)
    for omits in False, True:
        emulator.omits_checks.value = omits
        probe.run(_STORE)
        _require(emulator.state.regs[3] == omits, "no_exit_request")
    emulator.omits_checks.value = False


def _require(holds: object, subject: str) -> None:
    if not holds:
        raise library.unfit(f"the check of {subject} failed")
