"""A block that is translated anew once it is hot runs as it did before."""

import ctypes
from pathlib import Path

import pytest
import unicorn
from unicorn import x86_const

import tracer
from tests.support.programs import BITS, SAMPLES, compile_files
from tracer.record import engine, recorder

PROGRAMS = Path(__file__).with_name("programs")


@pytest.mark.parametrize(("flag", "ran_on"), [(False, 0), (True, 1)])
def test_the_flag_at_its_offset_drops_the_look_for_a_halt(flag, ran_on):
    machine = unicorn.Uc(unicorn.UC_ARCH_X86, unicorn.UC_MODE_64)
    machine.mem_map(0, 0x2000)
    machine.mem_write(0x1000, bytes.fromhex("8900 ffc3 ebfe"))  # mov %eax,(%rax); inc %ebx; jmp .
    machine.hook_add(unicorn.UC_HOOK_MEM_WRITE, lambda *_: machine.emu_stop())
    ctypes.c_bool.from_address(machine._uch.value + engine._NO_EXIT_REQUEST).value = flag
    machine.emu_start(0x1000, 0)
    assert machine.reg_read(x86_const.UC_X86_REG_EBX) == ran_on


@pytest.mark.parametrize("bits", BITS)
@pytest.mark.parametrize(
    "source",
    [PROGRAMS / "traps.c", PROGRAMS / "stacks.c", SAMPLES / "threads.c", SAMPLES / "alloca.c"],
    ids=lambda source: source.name,
)
def test_heat_changes_no_event(source, bits, tmp_path, monkeypatch):
    program = compile_files(tmp_path / "program", [source], bits, "-pthread", "-lm")
    heated, streamline = [], engine.Engine.streamline
    monkeypatch.setattr(engine.Engine, "streamline", lambda *a: heated.append(streamline(*a)))
    monkeypatch.setattr(recorder, "HOT_AFTER", 2**31)
    cold = tracer.run(program)
    assert not heated
    monkeypatch.setattr(recorder, "HOT_AFTER", 1)
    hot = tracer.run(program)
    assert len(heated) > 100
    assert hot.recording == cold.recording
    assert hot.table() == cold.table()
