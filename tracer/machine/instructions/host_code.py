"""Wraps each helper's host instruction in a function, and sends Unicorn's calls there.

A runner gets the helper's own four arguments, then its row of the table and the return address.
The host never traps: the runners raise the guest's traps. All of this code is fixed by helpers.py:
no byte of the guest ever runs on the host.
"""

import ctypes
import mmap
import os
import struct
from functools import cache

from tracer.machine import library
from tracer.machine.cpu_state import CpuState
from tracer.machine.emulator import forbidden
from tracer.machine.instructions import _cpuid, _sse, _x87, identity
from tracer.machine.instructions.helpers import (
    EXAMINED,
    FLAGS,
    FT0,
    PUSHED,
    ST0,
    ST1,
    STN,
    Helper,
    sse_helpers,
    x87_helpers,
)

_ROOM = 1 << 17
_HELPER = struct.Struct("<QQ2s2sHBB")  # _model.Helper
_UNICORN = struct.Struct("<7Q")  # _model.Unicorn
_ACCESSES = ("ldq", "lduw", "stq", "stw", "stl")
_X87_REGISTERS = {ST0, ST1, STN, PUSHED, FT0, EXAMINED}

# An x87 function's rdi points to its _model.Operands.
_X87_CLEAR = "df e0  84 47 2e  74 02  db e2"  # fnstsw ax; test al, unseen; jz +2; fnclex
_X87_START = "d9 7f 2c  d9 6f 28"  # fnstcw host_control; fldcw control
_X87_LOADS = ("db 2f", "db 6f 10")  # fld values[0]; fld values[1]
_X87_FLAGS = "9c 8f 47 20"  # pushf; pop flags
_X87_STATUS = "df e0  66 89 47 2a"  # fnstsw ax; mov status, ax
_X87_DISARM = "a8 80  74 02  db e2"  # test al, a trap is pending; jz +2; fnclex
_X87_STORES = ("db 3f", "db 7f 10")  # fstp values[0]; fstp values[1]
_X87_END = "dd c0  d9 6f 2c  c3"  # ffree st0; fldcw host_control; ret

# An SSE function's rsi points to its _model.Results.
_SSE_START = "48 89 f8"  # mov rax, rdi
_SSE_FLAGS = "9c 8f 46 08"  # pushf; pop flags
_SSE_END = "48 89 0e  c3"  # mov [rsi], rcx; ret


@cache
def replace_helpers() -> mmap.mmap:
    """It takes effect for every engine of `library`. The cache keeps the code mapped."""
    area = mmap.mmap(-1, _ROOM, flags=mmap.MAP_PRIVATE)
    base = ctypes.addressof(ctypes.c_char.from_buffer(area))

    def place(data: bytes) -> int:
        area.seek(-area.tell() % 16, os.SEEK_CUR)
        address = base + area.tell()
        area.write(data)
        return address

    functions = map(_function, ("raise_exception_ra", *(f"cpu_{a}_data_ra" for a in _ACCESSES)))
    unicorn = place(_UNICORN.pack(CpuState.start_init_save.offset, *functions))
    units = (x87_helpers(), _x87_code, _x87.runner()), (sse_helpers(), _sse_code, _sse.runner())
    leaves = place(identity.packed_leaves())
    entries = {"helper_cpuid": place(_entry(leaves, _cpuid.runner()))}
    for helpers, make_code, runner in units:
        for helper in helpers:
            code = make_code(helper)
            inputs, outputs = bytes(helper.inputs), bytes(helper.outputs)
            stride = len(code) // 256 if helper.immediate else 0
            fields = inputs, outputs, helper.conditions, helper.pops, stride
            row = place(_HELPER.pack(unicorn, place(code) if code else 0, *fields))
            entries[f"helper_{helper.name}"] = place(_entry(row, runner))
    _protect(base, base + _ROOM, mmap.PROT_EXEC)
    _redirect(entries)
    return area


def _x87_code(helper: Helper) -> bytes:
    if not helper.opcode:
        return b""
    loads = [_X87_LOADS[n] for n, place in enumerate(helper.inputs) if place in _X87_REGISTERS]
    stores = [_X87_STORES[n] for n, place in enumerate(helper.outputs) if place in _X87_REGISTERS]
    flags = _X87_FLAGS if FLAGS in helper.outputs else ""
    before = _X87_CLEAR, _X87_START, *reversed(loads)
    after = flags, _X87_STATUS, _X87_DISARM, *reversed(stores), _X87_END
    return bytes.fromhex(" ".join((*before, helper.opcode, *after)))


def _sse_code(helper: Helper) -> bytes:
    start = bytes.fromhex(f"{_SSE_START} {helper.opcode}")
    end = bytes.fromhex(f"{_SSE_FLAGS if FLAGS in helper.outputs else ''} {_SSE_END}")
    if not helper.immediate:
        return start + end
    copies = bytearray(start + b"\0" + end) * 256
    copies[len(start) :: len(copies) // 256] = range(256)
    return bytes(copies)


def _entry(row: int, runner: int) -> bytes:
    """mov r8, row; mov r9, [rsp]; and on to the runner."""
    return b"\x49\xb8" + row.to_bytes(8, "little") + b"\x4c\x8b\x0c\x24" + _jump(runner)


def _jump(target: int) -> bytes:
    """mov rax, target; jmp rax."""
    return b"\x48\xb8" + target.to_bytes(8, "little") + b"\xff\xe0"


def _redirect(entries: dict[str, int]) -> None:
    """Start each named function with a jump to its entry, if all of them have room for that."""
    jumps: dict[int, bytes] = {}
    for name, entry in entries.items():
        site, jump = _function(name), _jump(entry)
        if site in jumps or library.room_at(site) < len(jump):
            raise library.unfit(f"{name} has no room of its own for a patch")
        jumps[site] = jump
    start, end = min(jumps) & -mmap.PAGESIZE, max(jumps) + len(jump)
    _protect(start, end, mmap.PROT_EXEC | mmap.PROT_WRITE)
    for site, jump in jumps.items():
        ctypes.memmove(site, jump, len(jump))
    _protect(start, end, mmap.PROT_EXEC)


def _protect(start: int, end: int, access: int) -> None:
    mprotect = ctypes.CDLL(None, use_errno=True).mprotect
    if mprotect(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.PROT_READ | access):
        raise forbidden(os.strerror(ctypes.get_errno()))


def _function(name: str) -> int:
    return library.function(f"{name}_x86_64")
