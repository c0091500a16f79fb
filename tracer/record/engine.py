"""Connects the compiled hooks to Unicorn and to capstone, by the addresses of their functions."""

import ctypes
import os
import struct
from enum import IntEnum
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

from unicorn import unicorn_const as uc
from unicorn import x86_const as x86
from unicorn.unicorn_py3.unicorn import uclib

from tracer.machine.cpu import Cpu
from tracer.machine.cpu_state import CpuState
from tracer.machine.instructions import special
from tracer.record import _planner
from tracer.record.buffers import address_of
from tracer.record.events import Detail

_MOST_CODE_HOOKS = 48
"""Unicorn walks its list of code hooks at each hit, but calls a lone one directly."""
_UNSEEN_STORES = ("push", "lcall", "enter", "maskmov", "xchg", "int", "sys")
"""What may store elsewhere than at its first operand, or hands over to a hook that needs the PC."""
_UNMAPPABLE = 0x2A5
_ENGINE_HEAD = 2048
# The offsets of two flags in Unicorn 2.1.4's engine (include/uc_priv.h).
_NO_EXIT_REQUEST = 0x7F2
_SKIP_SYNC_PC_ON_EXIT = 0x3A32


class Halt(IntEnum):
    """Why `Hooks.run` returned. _model.pxd mirrors it."""

    DEADLINE = 1
    LIMIT = 2
    SYSCALL = 3
    INTERRUPT = 4
    PAGE_FAULT = 5
    SPECIAL = 6
    NEEDS_HOOKS = 7
    RETRANSLATE = 8
    FAILED = 9
    ENGINE_ERROR = 10
    HOT = 11


class Pointers(NamedTuple):
    """Host addresses of what the hooks read and call."""

    engine: int
    start: int
    halt: int
    registers: int
    eip: int
    cc_op: int
    pc_is_known: int
    """While this flag is set, Unicorn does not search for the PC of each hooked access."""
    omits_checks: int
    """See `Engine.streamline`."""
    xmm: int
    x87: int
    x87_top: int
    x87_empty: int
    arena: int
    arena_bits: int
    page_flags: int
    page_tags: int
    columns: int


def pointers(cpu: Cpu, columns: int) -> Pointers:
    state, memory = ctypes.addressof(cpu.state), cpu.memory
    return Pointers(
        engine=cpu.handle,
        start=_function(uclib, "uc_emu_start"),
        halt=_function(uclib, "uc_emu_stop"),
        registers=state + CpuState.regs.offset,
        eip=state + CpuState.eip.offset,
        cc_op=state + CpuState.cc_op.offset,
        pc_is_known=cpu.handle + _SKIP_SYNC_PC_ON_EXIT,
        omits_checks=cpu.handle + _NO_EXIT_REQUEST,
        xmm=state + CpuState.xmm.offset,
        x87=state + CpuState.fpregs.offset,
        x87_top=state + CpuState.fpstt.offset,
        x87_empty=state + CpuState.fptags.offset,
        arena=address_of(memory.arena),
        arena_bits=memory.bits,
        page_flags=address_of(memory.flags),
        page_tags=address_of(memory.tags),
        columns=columns,
    )


def new_planner(word: int) -> _planner.Planner:
    return _planner.Planner(word, lambda name: _function(_capstone(), name), _classify)


class Engine:
    """The hooks that are installed in Unicorn, and its caches."""

    def __init__(self, cpu: Cpu, callbacks: dict[str, int], detail: Detail) -> None:
        self._cpu = cpu
        self._callbacks = callbacks
        self._code_hooks: dict[int, ctypes.c_size_t] = {}
        self._hooks_everywhere = detail is Detail.STEPS
        self._wanted: list[int] = []
        stack_view = 2 * cpu.memory.size, 3 * cpu.memory.size - 1
        self._add(uc.UC_HOOK_TLB_FILL, "page")
        self._add(uc.UC_HOOK_BLOCK, "block")
        self._add(uc.UC_HOOK_INTR, "interrupt")
        self._add(uc.UC_HOOK_INSN, "syscall", 1, 0, ctypes.c_int(x86.UC_X86_INS_SYSCALL))
        self._add(uc.UC_HOOK_MEM_WRITE_PROT, "store", *stack_view)
        if detail is Detail.STEPS:
            self._add(uc.UC_HOOK_MEM_READ, "load", *stack_view)
            self._add(uc.UC_HOOK_CODE, "code")

    def lacks_hook(self, address: int) -> bool:
        """Whether the instruction still needs a code hook; `add_hooks` then gives it one."""
        if self._hooks_everywhere or address in self._code_hooks:
            return False
        self._wanted.append(address)
        return True

    def add_hooks(self) -> None:
        wanted, self._wanted = self._wanted, []
        if len(self._code_hooks) + len(wanted) <= _MOST_CODE_HOOKS:
            for address in wanted:
                self._code_hooks[address] = self._add(uc.UC_HOOK_CODE, "code", address, address)
                self.drop_code(address, address + 1)
            return
        for handle in self._code_hooks.values():
            uclib.uc_hook_del(self._cpu.handle, handle)
        self._add(uc.UC_HOOK_CODE, "code")
        self._hooks_everywhere = True
        self._cpu.engine.ctl_flush_tb()

    def streamline(self, start: int, end: int) -> None:
        """Translate the block at the PC anew, without the look for a halt after each access.

        A code hook needs that look, so the block hook clears the flag again at once.
        """
        if not self._hooks_everywhere and not any(start <= at < end for at in self._code_hooks):
            self.drop_code(start, start + 1)
            ctypes.c_bool.from_address(self._cpu.handle + _NO_EXIT_REQUEST).value = True

    def drop_code(self, start: int, end: int) -> None:
        """Discard the translations of a range that starts in executable memory."""
        self._cpu.engine.ctl_remove_cache(start, end)

    def refresh_pages(self) -> None:
        """Drop Unicorn's copy of the page table, if it is out of date."""
        if self._cpu.memory.stale:
            self._cpu.memory.stale = False
            self._cpu.engine.ctl(uc.UC_CTL_TLB_FLUSH, uc.UC_CTL_IO_WRITE)

    def fault_address(self) -> int:
        """The address behind the last page fault; the page hook is told only its page.

        Unicorn keeps it in a field with no getter. A second fault, at a known address, shows where.
        """
        before = ctypes.string_at(self._cpu.handle, _ENGINE_HEAD)
        self.drop_code(_UNMAPPABLE, _UNMAPPABLE + 1)
        after = memoryview(ctypes.string_at(self._cpu.handle, _ENGINE_HEAD)).cast("Q")
        return int(struct.unpack_from("<Q", before, 8 * after.tolist().index(_UNMAPPABLE))[0])

    def _add(
        self, kind: int, name: str, first: int = 1, last: int = 0, *extra: ctypes.c_int
    ) -> ctypes.c_size_t:
        handle = ctypes.c_size_t()
        callback, data = self._callbacks[name], self._callbacks["data"]
        arguments = self._cpu.handle, ctypes.byref(handle), kind, callback, data, first, last
        if status := uclib.uc_hook_add(*arguments, *extra):
            raise RuntimeError(f"Unicorn refused the {name} hook: error {status}")
        return handle


def _classify(mnemonic: str) -> int:
    return (
        special.is_special(mnemonic) * _planner.SPECIAL
        | special.needs_alignment(mnemonic) * _planner.ALIGNED
        | mnemonic.startswith(_UNSEEN_STORES) * _planner.STORES_UNSEEN
    )


def _function(library: ctypes.CDLL, name: str) -> int:
    return ctypes.cast(library[name], ctypes.c_void_p).value or 0


@cache
def _capstone() -> ctypes.CDLL:
    """capstone's C library, without the time that importing its Python package takes."""
    spec = find_spec("capstone")
    assert spec is not None and spec.origin is not None
    return ctypes.CDLL(os.path.join(os.path.dirname(spec.origin), "lib", "libcapstone.so"))
