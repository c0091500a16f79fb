"""Connects the compiled hooks to Unicorn and to capstone, by the addresses of their functions."""

import ctypes
import os
from enum import IntEnum
from functools import cache
from importlib.util import find_spec
from typing import NamedTuple

from tracer.machine import library
from tracer.machine.cpu import Cpu
from tracer.machine.emulator import Hook
from tracer.machine.instructions import mnemonics, special
from tracer.record import _planner
from tracer.record.events import Detail

_MOST_CODE_HOOKS = 48
"""Unicorn walks its list of code hooks at each hit, but calls a lone one directly."""
_UNSEEN_STORES = ("push", "lcall", "enter", "maskmov", "xchg", "int", "sys")
"""What may store elsewhere than at its first operand, or hands over to a hook that needs the PC."""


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
    read_flags: int
    pc_is_known: int
    omits_checks: int
    xmm: int
    x87: int
    x87_top: int
    x87_empty: int
    arena_bits: int


def pointers(cpu: Cpu) -> Pointers:
    emulator, memory = cpu.emulator, cpu.memory
    return Pointers(
        engine=emulator.handle,
        start=library.function("uc_emu_start"),
        halt=library.function("uc_emu_stop"),
        registers=emulator.address_of("regs"),
        eip=emulator.address_of("eip"),
        cc_op=emulator.address_of("cc_op"),
        read_flags=library.function("helper_read_eflags_x86_64"),
        pc_is_known=ctypes.addressof(emulator.pc_is_known),
        omits_checks=ctypes.addressof(emulator.omits_checks),
        xmm=emulator.address_of("xmm"),
        x87=emulator.address_of("fpregs"),
        x87_top=emulator.address_of("fpstt"),
        x87_empty=emulator.address_of("fptags"),
        arena_bits=memory.bits,
    )


def new_planner(word: int) -> _planner.Planner:
    return _planner.Planner(word, _capstone_function, _classify)


class Engine:
    """The hooks that are installed in Unicorn, and its caches."""

    def __init__(self, cpu: Cpu, callbacks: dict[str, int], detail: Detail) -> None:
        self._emulator, self._cpu = cpu.emulator, cpu
        self._callbacks = callbacks
        self._code_hooks: dict[int, int] = {}
        self._hooks_everywhere = detail is Detail.STEPS
        self._wanted: list[int] = []
        stack_view = 2 * cpu.memory.size, 3 * cpu.memory.size - 1
        self._add(Hook.TLB_FILL, "page")
        self._add(Hook.BLOCK, "block")
        self._add(Hook.INTR, "interrupt")
        self._add(Hook.INSN, "syscall")
        self._add(Hook.MEM_WRITE_PROT, "store", *stack_view)
        if detail is Detail.STEPS:
            self._add(Hook.MEM_READ, "load", *stack_view)
            self._add(Hook.CODE, "code")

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
                self._code_hooks[address] = self._add(Hook.CODE, "code", address, address)
                self._emulator.drop_code(address, address + 1)
            return
        for handle in self._code_hooks.values():
            self._emulator.remove_hook(handle)
        self._add(Hook.CODE, "code")
        self._hooks_everywhere = True
        self._emulator.drop_all_code()

    def streamline(self, start: int, end: int) -> None:
        """Translate the block at the PC anew, without the look for a halt after each access.

        A code hook needs that look, so the block hook clears the flag again at once.
        """
        if not self._hooks_everywhere and not any(start <= at < end for at in self._code_hooks):
            self._emulator.drop_code(start, start + 1)
            self._emulator.omits_checks.value = True

    def refresh_pages(self) -> None:
        """Drop Unicorn's copy of the page table, if it is out of date."""
        if self._cpu.memory.stale:
            self._cpu.memory.stale = False
            self._emulator.drop_pages()

    def _add(self, kind: int, name: str, *bounds: int) -> int:
        callback, data = self._callbacks[name], self._callbacks["data"]
        return self._emulator.add_hook(kind, callback, data, *bounds)


def _classify(mnemonic: str) -> int:
    return (
        special.is_special(mnemonic) * _planner.SPECIAL
        | special.needs_alignment(mnemonic) * _planner.ALIGNED
        | (mnemonic in mnemonics.OVERREADING) * _planner.OVERREADS
        | mnemonic.startswith(_UNSEEN_STORES) * _planner.STORES_UNSEEN
    )


def _capstone_function(name: str) -> int:
    return ctypes.cast(_capstone()[name], ctypes.c_void_p).value or 0


@cache
def _capstone() -> ctypes.CDLL:
    """The library that the `capstone` package loads. A wheel's is found without the slow import."""
    spec = find_spec("capstone")
    assert spec is not None and spec.origin is not None
    bundled = os.path.join(os.path.dirname(spec.origin), "lib", "libcapstone.so")
    if os.path.exists(bundled):
        return ctypes.CDLL(bundled)
    # Debian and conda-forge keep it with the other C libraries.
    import capstone

    return ctypes.CDLL(capstone._cs._name)
