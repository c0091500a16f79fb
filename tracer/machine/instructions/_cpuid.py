# cython: boundscheck=False, wraparound=False
"""Answers `cpuid` from identity.py's table. The loader asks in 30 places: too many to stop at."""

import cython
from cython.cimports.libc.stdint import uint32_t, uint64_t, uintptr_t
from cython.cimports.tracer.machine.instructions._model import Core, Leaves


def runner():
    return cython.cast(uintptr_t, _run)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _run(
    core: cython.pointer[Core],
    _: uint64_t,
    __: uint64_t,
    ___: uint64_t,
    leaves: cython.pointer[Leaves],
) -> cython.void:
    wanted: uint32_t = core.registers[0]
    number: cython.uint
    for number in range(4):
        core.registers[number] = 0
    for number in range(leaves.count):
        leaf = leaves.rows[number]
        if leaf.number == wanted:
            core.registers[0], core.registers[3] = leaf.eax, leaf.ebx
            core.registers[1], core.registers[2] = leaf.ecx, leaf.edx
