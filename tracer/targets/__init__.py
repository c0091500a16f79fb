"""What is particular to an instruction set: its instructions, idioms and calling conventions."""

from functools import cache

from tracer.arch import CORTEX_M, RV32, Arch
from tracer.targets.target import Target


@cache
def target_of(arch: Arch) -> Target:
    if arch is CORTEX_M:
        from tracer.targets.arm.target import CortexM

        return CortexM(arch)
    if arch is RV32:
        from tracer.targets.riscv.target import RiscV

        return RiscV(arch)
    from tracer.targets.x86.target import X86

    return X86(arch)
