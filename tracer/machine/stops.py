"""Why the CPU stops."""

from enum import Enum, auto
from typing import NamedTuple


class Cause(Enum):
    """Why the CPU stopped."""

    DEADLINE = auto()
    """The steps asked for have run. The CPU is between two instructions."""
    SYSCALL = auto()
    """After a `syscall` instruction. rcx and r11 are the kernel's to set."""
    INTERRUPT = auto()
    """The vector in `Stop.number`: the PC is after an `int` or `int3`, and at any other fault."""
    PAGE_FAULT = auto()
    """At an instruction that may not access `Stop.address`; `Stop.number` is the PROT_* bit."""


class Stop(NamedTuple):
    cause: Cause
    number: int = 0
    address: int = 0
