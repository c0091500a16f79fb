"""Runs firmware in plain Unicorn, with nothing of tracer's, and follows its stack pointer."""

from collections import Counter
from dataclasses import dataclass, field

import unicorn
from elftools.elf.elffile import ELFFile
from unicorn import arm_const as arm
from unicorn import riscv_const as riscv

_STACK_TOP, _THREAD_BLOCK, _RETURN = 0x3F00_0000, 0x3F10_0000, 0x3F20_0000
_ARM_REGISTERS = arm.UC_ARM_REG_SP, arm.UC_ARM_REG_LR, arm.UC_ARM_REG_R0
_RISCV_REGISTERS = riscv.UC_RISCV_REG_SP, riscv.UC_RISCV_REG_RA, riscv.UC_RISCV_REG_A0


@dataclass
class _Call:
    span: range
    cfa: int
    returns_to: int
    lowest: int


@dataclass
class Run:
    status: int | None = None
    """None if the run was cut short."""
    depths: set[tuple[int, int, int]] = field(default_factory=set)
    """Each function, address in it, and stack pointer there from the CFA."""
    peaks: Counter = field(default_factory=Counter)
    """By function, the deepest that the stack pointer went under one call of it."""


def run_bare(path, most_steps=100_000):
    """Call `main`. Nothing runs before it, and a fault raises `unicorn.UcError`."""
    with open(path, "rb") as file:
        elf = ELFFile(file)
        symbols = list(elf.get_section_by_name(".symtab").iter_symbols())
        values = {symbol.name: symbol["st_value"] for symbol in symbols}
        is_arm = elf["e_machine"] == "EM_ARM"
        engine = thumb_engine() if is_arm else rv32_engine(values.get("__global_pointer$", 0))
        sp, link, first = _ARM_REGISTERS if is_arm else _RISCV_REGISTERS
        engine.mem_map(0, 0x4000_0000)
        for segment in elf.iter_segments("PT_LOAD"):
            engine.mem_write(segment["p_vaddr"], segment.data())
    functions = (each for each in symbols if each["st_info"]["type"] == "STT_FUNC")
    sizes = dict(sorted((each["st_value"] & ~1, each["st_size"]) for each in functions))
    ends, steps, run = {_RETURN, values.get("exit", _RETURN) & ~1}, [], Run()

    def step(engine, pc, size, _):
        steps.append((pc, engine.reg_read(sp), pc in sizes and engine.reg_read(link) & ~1))
        if pc in ends:
            run.status = engine.reg_read(first)
        if pc in ends or len(steps) >= most_steps:
            engine.emu_stop()

    engine.hook_add(unicorn.UC_HOOK_CODE, step)
    engine.mem_write(_RETURN, b"\x01\x00" * 4 + b"\xff" * 4)
    engine.reg_write(sp, _STACK_TOP)
    engine.reg_write(link, _RETURN | is_arm)
    engine.emu_start(values["main"], 0xFFFF_FFF0)
    _follow_calls(steps, sizes, run)
    return run


def thumb_engine():
    """Unicorn's M-profile processors lack double precision, and this one runs the same code."""
    engine = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB, arm.UC_CPU_ARM_MAX)
    engine.reg_write(arm.UC_ARM_REG_C1_C0_2, 0xF << 20)
    engine.reg_write(arm.UC_ARM_REG_FPEXC, 1 << 30)
    return engine


def rv32_engine(global_pointer=0):
    engine = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
    engine.reg_write(riscv.UC_RISCV_REG_GP, global_pointer)
    engine.reg_write(riscv.UC_RISCV_REG_TP, _THREAD_BLOCK)
    return engine


def _follow_calls(steps, sizes, run):
    """A call begins at a function's start. It ends at its return address, or in a caller's code."""
    calls = []

    def leave():
        call = calls.pop()
        run.peaks[call.span.start] = max(run.peaks[call.span.start], call.cfa - call.lowest)
        if calls:
            calls[-1].lowest = min(calls[-1].lowest, call.lowest)

    for pc, sp, link in steps:
        while calls and (sp > calls[-1].cfa and pc not in calls[-1].span):
            leave()
        while calls and (pc, sp) == (calls[-1].returns_to, calls[-1].cfa):
            leave()
        if pc in sizes:
            if not calls or (calls[-1].span.start, calls[-1].cfa) != (pc, sp):
                calls.append(_Call(range(pc, pc + sizes[pc]), sp, link, sp))
        elif calls and pc not in calls[-1].span and len(calls) > 1 and pc in calls[-2].span:
            # Millicode and the helpers for a switch do not return to the link register.
            leave()
        if calls:
            call = calls[-1]
            call.lowest = min(call.lowest, sp)
            if pc in call.span:
                run.depths.add((call.span.start, pc, sp - call.cfa))
    while calls:
        leave()
