"""Unicorn's CPU state, read in place: a register then costs a load, not a library call.

The layout is the head of `CPUX86State` in Unicorn 2.1.4's qemu/target/i386/cpu.h.
proof.py checks it.
"""

import ctypes
from ctypes import c_int32, c_uint8, c_uint16, c_uint32, c_uint64

CS, SS, FS, GS = 1, 2, 4, 5
"""Indices into `CpuState.segs`."""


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
