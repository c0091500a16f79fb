"""What a user of Qiling would write: a Python hook that logs each stack write to a file.

`whole` also asks for the PC and the old bytes, which tracer's writes have. `bare` does not.
"""

import sys

from qiling import Qiling
from qiling.const import QL_VERBOSE

STACK = 8 << 20
PROFILE = {
    "OS32": {"stack_address": 0x7F000000, "stack_size": STACK},
    "OS64": {"stack_address": 0x7FFFFF000000, "stack_size": STACK},
}


def bare(machine: Qiling, _: int, address: int, size: int, value: int) -> None:
    log.write(f"{address:x},{size},{value:x}\n")


def whole(machine: Qiling, _: int, address: int, size: int, value: int) -> None:
    pc, old = machine.arch.regs.arch_pc, machine.mem.read(address, size)
    log.write(f"{pc:x},{address:x},{size},{value:x},{old.hex()}\n")


hook, command = {"bare": bare, "whole": whole}[sys.argv[1]], sys.argv[2:]
with open("qiling.log", "w") as log:
    threaded = "threads" in command[0]
    machine = Qiling(command, "/", verbose=QL_VERBOSE.OFF, profile=PROFILE, multithread=threaded)
    # The hook covers the main stack alone, which spares Qiling the other stores.
    low, high = next(region[:2] for region in machine.mem.map_info if region[3] == "[stack]")
    machine.hook_mem_write(hook, begin=low, end=high)
    machine.run()
