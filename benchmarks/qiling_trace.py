"""What a user of Qiling would write: a Python hook that logs each stack write to a file."""

import sys

from qiling import Qiling
from qiling.const import QL_VERBOSE

log_path, *command = sys.argv[1:]
with open(log_path, "w") as log:

    def on_write(machine: Qiling, _: int, address: int, size: int, value: int) -> None:
        log.write(f"{address:x},{size},{value:x}\n")

    machine = Qiling(command, "/", verbose=QL_VERBOSE.OFF, multithread="threads" in command[0])
    # The hook covers the main stack alone, which spares Qiling the other stores.
    low, high = next(region[:2] for region in machine.mem.map_info if region[3] == "[stack]")
    machine.hook_mem_write(on_write, begin=low, end=high)
    machine.run()
