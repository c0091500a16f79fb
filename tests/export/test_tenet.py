"""No package holds Tenet's parser, so its traces are read as tracers/README.md specifies them."""

import re
from collections import Counter

import pytest

import tracer
from tests.support.programs import BITS, SAMPLES

_REGISTER = re.compile(r"([a-z0-9]+)=0x([0-9a-f]+)")
_MEMORY = re.compile(r"(mr|mw)=0x([0-9a-f]+):((?:[0-9a-f]{2})+)")


def replay(path, arch):
    """After each line: the registers, the bytes written so far, and the bytes that it read."""
    registers, memory = {}, {}
    for line in path.read_text().splitlines():
        accesses = {"mr": {}, "mw": {}}
        for item in line.split(","):
            if found := _MEMORY.fullmatch(item):
                data = dict(enumerate(bytes.fromhex(found[3]), int(found[2], 16)))
                assert not data.keys() & accesses[found[1]].keys()
                accesses[found[1]] |= data
            else:
                name, value = _REGISTER.fullmatch(item).groups()
                registers[name] = int(value, 16)
        assert f"{arch.pc}=" in line
        assert registers.keys() == {*arch.registers, arch.pc}
        memory |= accesses["mw"]
        yield registers, memory, accesses["mr"]


def exported(tmp_path, sample, flags):
    trace = tracer.run(SAMPLES / sample, flags=flags, detail="steps")
    tracer.export(trace, to="tenet", output=tmp_path / "run.log")
    return trace, replay(tmp_path / "run.log", trace.arch)


@pytest.mark.parametrize("bits", BITS)
@pytest.mark.parametrize("sample", ["sum_printf.c", "signal.c", "threads.c"])
def test_each_line_is_the_state_before_an_instruction(sample, bits, tmp_path):
    trace, lines = exported(tmp_path, sample, bits)
    steps = list(trace.events("step"))
    assert len(steps) > 20
    known = dict.fromkeys(trace.arch.registers, 0)
    reports = iter(trace.events("enter", "leave", "step"))
    for event, (registers, memory, _) in zip(steps, lines, strict=True):
        for report in reports:
            known |= report.registers or {}
            if report.kind == "step":
                break
        before = trace.state_at(event.step - 1)
        sp = before.thread_sps()[event.thread]
        expected = {name: known[name] for name in trace.arch.registers}
        assert registers == expected | {trace.arch.sp: sp, trace.arch.pc: event.pc}
        held = bytes(memory.get(address, 0) for address in range(sp - 2048, sp + 1024))
        assert held == before.read(sp - 2048, 3072)


def test_calls_and_arguments_can_be_read_off(tmp_path):
    trace, lines = exported(tmp_path, "factorial.c", "-m32")
    starts = {call.function.start: call.name for call in trace.calls() if call.user}
    entries, arguments = Counter(), []
    for registers, memory, _ in lines:
        if name := starts.get(registers["eip"]):
            entries[name] += 1
            arguments += [memory[registers["esp"] + 4]] * (name == "factorial")
    assert entries == Counter(call.name for call in trace.calls() if call.user)
    assert len(arguments) > 2
    assert arguments == list(range(arguments[0], arguments[-1] - 1, -1))


def test_a_read_comes_with_the_next_line(tmp_path):
    _, lines = exported(tmp_path, "add.c", "-m32")
    assert any(
        read == dict(enumerate([3, 0, 0, 0], registers["ebp"] + 8)) and registers["edx"] == 3
        for registers, _, read in lines
    )


def test_a_crash_ends_at_the_wild_address(tmp_path):
    trace, lines = exported(tmp_path, "buffer_overrun.c", "-m32 -fno-stack-protector")
    *_, (registers, _, _) = lines
    assert registers["eip"] == trace.outcome.address
