"""The caller's side of a convention: what a function is given, and what it must give back."""

from collections.abc import Iterator

from tracer.linux.entry.returned import Breach
from tracer.machine.cpu import Cpu
from tracer.targets.conventions import Argument, Place, Signature
from tracer.text import counted

_MARK = 0xCA11EE00
_DIRECTION_FLAG = 1 << 10
_MXCSR_STATUS = 0x3F


def marks(signature: Signature, cpu: Cpu) -> dict[str, bytes]:
    """For each callee-saved register, a value that no computation is likely to leave there."""
    names = cpu.arch.dwarf_registers
    return {
        name: (_MARK + names.index(name)).to_bytes(4, "little") * (_width(cpu, name) // 4)
        for name in signature.rules.callee_saved
    }


def control_words(cpu: Cpu) -> dict[str, int]:
    """The rounding modes and the exceptions' masks are callee-saved too (AMD64 ABI 3.2.1)."""
    return {"fcw": cpu.state.fpuc, "mxcsr": cpu.state.mxcsr & ~_MXCSR_STATUS}


def control_breaches(cpu: Cpu, before: dict[str, int]) -> Iterator[Breach]:
    for name, value in control_words(cpu).items():
        if value != before[name]:
            yield Breach(name, f"changes the control bits of {name}, which are callee-saved")


def result_bytes(cpu: Cpu, result: Argument) -> bytes:
    data = bytearray(result.type.plain.size if result.type else 0)
    for place in result.places:
        data[place.start : place.start + place.size] = _held(cpu, place)
    return bytes(data)


def breaches(cpu: Cpu, signature: Signature, cfa: int, is_typed: bool) -> Iterator[Breach]:
    """What is wrong with the registers, just after the function has returned."""
    if (removed := cpu.sp - cfa) != signature.pops:
        due = counted(signature.pops, "byte") if signature.pops else "none"
        what = counted(abs(removed), "byte")
        did = f"removes {what} of arguments" if removed >= 0 else f"leaves {what} on the stack"
        yield Breach(cpu.arch.sp, f"{did}, where a {signature.convention} function removes {due}")
    for name, mark in marks(signature, cpu).items():
        if _held(cpu, Place(name, size=len(mark))) != mark:
            yield Breach(name, f"changes {name}, which is callee-saved")
    if cpu.flags & _DIRECTION_FLAG:
        yield Breach("df", "returns with the direction flag set")
    places = signature.result.places if signature.result else ()
    depth = sum(not is_empty for is_empty in cpu.state.fptags)
    wanted = sum(place.register.startswith("st") for place in places)
    # With no prototype, one value may be the result.
    if depth != wanted and (is_typed or depth > 1):
        left = counted(depth, "value")
        yield Breach("st0", f"returns with {left} on the x87 stack, where {wanted} should be")


def _width(cpu: Cpu, register: str) -> int:
    return cpu.arch.word if register in cpu.arch.registers else 16


def _held(cpu: Cpu, place: Place) -> bytes:
    name, state = place.register, cpu.state
    if name in cpu.arch.registers:
        return cpu[name].to_bytes(cpu.arch.word, "little")[: place.size]
    if name.startswith("xmm"):
        return bytes(state.xmm[int(name[3:])])[: place.size]
    data = bytes(state.fpregs[(state.fpstt + int(name[2:])) & 7])[:10].ljust(16, b"\0")
    if place.size > 8:
        return data[: place.size]
    import numpy as np

    with np.errstate(all="ignore"):
        return np.frombuffer(data, np.longdouble).astype(f"<f{place.size}").tobytes()
