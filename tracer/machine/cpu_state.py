"""Unicorn's CPU state, read in place: a register then costs a load, not a library call.

The layout is the head of `CPUX86State` in Unicorn 2.1.4's qemu/target/i386/cpu.h.
"""

import ctypes
from ctypes import c_int32, c_uint8, c_uint16, c_uint32, c_uint64

from unicorn import x86_const as x86
from unicorn.unicorn_py3.unicorn import Uc

from tracer.errors import TracerError

CS, SS, FS, GS = 1, 2, 4, 5
"""Indices into `CpuState.segs`."""

_MARK = 0x5AC3_17E9
_UNASSIGNED_CPU_INDEX = -1
_SEARCH_BYTES = 0x9000


class Segment(ctypes.Structure):
    _fields_ = (
        ("selector", c_uint32),
        ("base", c_uint64),
        ("limit", c_uint32),
        ("flags", c_uint32),
    )


class CpuState(ctypes.Structure):
    _fields_ = (
        ("regs", c_uint64 * 16),
        ("eip", c_uint64),
        ("eflags", c_uint64),
        ("cc_dst", c_uint64),
        ("cc_src", c_uint64),
        ("cc_src2", c_uint64),
        ("cc_op", c_uint32),
        ("df", c_int32),
        ("hflags", c_uint32),
        ("hflags2", c_uint32),
        ("segs", Segment * 6),
        ("system_segs", Segment * 4),
        ("cr", c_uint64 * 9),
        ("unused", c_uint64 * 13),
        ("start_init_save", c_int32),
        ("fpstt", c_uint32),
        ("fpus", c_uint16),
        ("fpuc", c_uint16),
        ("fptags", c_uint8 * 8),
        ("padding", c_uint8 * 4),
        ("fpregs", c_uint64 * 2 * 8),
        ("last_x87_instruction", c_uint64 * 3),
        ("fp_status", c_uint8 * 8),
        ("ft0", c_uint64 * 2),
        ("mmx_status", c_uint8 * 8),
        ("sse_status", c_uint8 * 8),
        ("mxcsr", c_uint32),
        ("xmm", c_uint64 * 8 * 16),
    )


def locate_state(engine: Uc, library: ctypes.CDLL) -> CpuState:
    """Find the state by a marked register, and prove the layout by marking its last field."""
    get_cpu = library.qemu_get_cpu_x86_64
    get_cpu.argtypes, get_cpu.restype = (ctypes.c_void_p, ctypes.c_int), ctypes.c_void_p
    engine.reg_write(x86.UC_X86_REG_EAX, _MARK)
    engine.reg_write(x86.UC_X86_REG_XMM7, _MARK + 1)
    cpu = get_cpu(engine._uch, _UNASSIGNED_CPU_INDEX)
    offset = ctypes.string_at(cpu, _SEARCH_BYTES).find(_MARK.to_bytes(8, "little"))
    state = CpuState.from_address(cpu + max(offset, 0))
    if offset < 0 or state.xmm[7][0] != _MARK + 1:
        raise TracerError(
            "this build of Unicorn keeps its CPU state in a form that tracer does not know",
            "Install the release that tracer is made for: pip install unicorn==2.1.4",
        )
    state.regs[0] = state.xmm[7][0] = 0
    return state
