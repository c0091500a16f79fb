"""What is particular to an instruction set: its instructions, idioms and calling conventions."""

from functools import cache

from tracer.arch import Arch
from tracer.targets.target import Target


@cache
def target_of(arch: Arch) -> Target:
    from tracer.targets.x86.target import X86

    return X86(arch)
