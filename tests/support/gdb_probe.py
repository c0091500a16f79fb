"""Runs inside gdb: stops a native program at given instructions and reports on its stack.

The request is the JSON file named by $probe, and the answer replaces it. Addresses in the request
are link-time ones.
"""

import json
import re
from collections import Counter
from pathlib import Path

import gdb

POISON = b"\xa5"


def register(name, frame=None):
    value = (frame or gdb.newest_frame()).read_register(name)
    return int(value) % (1 << 8 * value.type.sizeof)


def load_addresses():
    """The lowest address of each mapped file, by its name."""
    lines = Path(f"/proc/{gdb.selected_inferior().pid}/maps").read_text().splitlines()
    return {Path(line.split()[-1]).name: int(line.partition("-")[0], 16) for line in lines[::-1]}


def backtrace():
    """(symbol, CFA) of each real frame, innermost first. The CFA is the caller's stack pointer."""
    frames, frame = [], gdb.newest_frame()
    while frame is not None:
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            frames.append(frame)
        try:
            frame = frame.older()
        except gdb.error:
            break
    result = []
    for frame, caller in zip(frames, [*frames[1:], None], strict=True):
        # A return address may be the first byte of the next function.
        pc = frame.pc() - (frame is not frames[0])
        text = gdb.execute(f"info symbol {pc}", to_string=True)
        name = re.split(r"( \+ \d+)? in section ", text)[0]
        name = "<signal>" if frame.type() == gdb.SIGTRAMP_FRAME else name
        result.append((name, caller and register("sp", caller)))
    return result


class Probe:
    def __init__(self, request):
        self.request = request
        self.stops = []
        self.hits = Counter()
        self.top = None

    def run(self):
        gdb.execute("starti")
        auxv = gdb.execute("info auxv", to_string=True)
        bias = int(re.search(r"AT_ENTRY.* (0x\w+)", auxv)[1], 16) - self.request["entry"]
        for address in self.request["addresses"]:
            Stop(self, address, bias)
        gdb.execute("continue")
        return self.stops

    def hit(self, address):
        """Record a stop if it is wanted, and say whether that was the last one."""
        self.hits[address] += 1
        if "hits" not in self.request:
            self.read_stack(address)
        elif [address, self.hits[address]] in self.request["hits"]:
            self.stops.append({"at": address, "hit": self.hits[address], "frames": backtrace()})
        return len(self.stops) >= self.request["limit"]

    def read_stack(self, address):
        """From the first address, which is main's, to its return. Dead bytes are then poisoned."""
        inferior, sp = gdb.selected_inferior(), register("sp")
        stop = {"at": address, "sp": sp}
        if self.top is None:
            if address != self.request["addresses"][0]:
                return
            self.top = sp
            stop["modules"] = load_addresses()
        stop["registers"] = {name: register(name) for name in self.request["registers"]}
        for number in range(8):
            halves = gdb.newest_frame().read_register(f"xmm{number}")["v2_int64"]
            stop["registers"][f"xmm{number}"] = int(halves[0]) % (1 << 64)
            stop["registers"][f"xmm{number}_high"] = int(halves[1]) % (1 << 64)
        low = sp - self.request["below"]
        stop["bytes"] = bytes(inferior.read_memory(low, self.top - low)).hex()
        inferior.write_memory(low, POISON * (sp - low))
        self.stops.append(stop)


class Stop(gdb.Breakpoint):
    def __init__(self, probe, address, bias):
        super().__init__(f"*{address + bias}", internal=True)
        self.probe, self.address = probe, address

    def stop(self):
        return self.probe.hit(self.address)


path = Path(gdb.convenience_variable("probe").string())
path.write_text(json.dumps(Probe(json.loads(path.read_text())).run()))
