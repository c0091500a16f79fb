"""Runs inside gdb: reports the arguments and results of a native run's first calls.

The request is the JSON file named by $probe, and the answer replaces it. A value is a list of its
scalars, each as its first bit, its width and its bits.
"""

import json
import re
from pathlib import Path

import gdb

RECORDS = (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION)
MOST_ELEMENTS = 64
# gdb 13 looks in the wrong place for such results.
MISREAD = re.compile("__int128|vector_size")


def scalars(value, at=0, bits=0):
    type = value.type.strip_typedefs()
    if type.code in RECORDS:
        fields = type.fields()
        return [s for f in fields for s in scalars(value[f], at + f.bitpos, f.bitsize)]
    if type.code == gdb.TYPE_CODE_ARRAY:
        size = type.target().sizeof
        count = min(type.sizeof // size, MOST_ELEMENTS) if size else 0
        return [s for n in range(count) for s in scalars(value[n], at + 8 * n * size)]
    if type.code == gdb.TYPE_CODE_COMPLEX:
        gdb.set_convenience_variable("z", value)
        real, imaginary = map(gdb.parse_and_eval, ("$_creal($z)", "$_cimag($z)"))
        return scalars(real, at) + scalars(imaginary, at + 4 * type.sizeof)
    if type.code == gdb.TYPE_CODE_ERROR:
        return []
    is_x87 = type.code == gdb.TYPE_CODE_FLT and "long double" in str(type)
    bits = bits or (80 if is_x87 else 8 * type.sizeof)
    number = int(value.format_string(format="x"), 16) % (1 << bits)
    return [(at, bits, number, type.code == gdb.TYPE_CODE_PTR)]


class Finish(gdb.FinishBreakpoint):
    def __init__(self, call):
        super().__init__(gdb.newest_frame(), internal=True)
        self.call = call

    def stop(self):
        value = self.return_value
        if value is not None and not MISREAD.search(str(value.type.strip_typedefs())):
            self.call["result"] = scalars(value)
        return False


class Entry(gdb.Breakpoint):
    """A loop may lead back to the end of a prologue, but not to its start."""

    def __init__(self, address, entered):
        super().__init__(f"*{address}", internal=True)
        self.address, self.entered = address, entered

    def stop(self):
        self.entered.add(self.address)
        return False


def follow(addresses, limit, entry):
    calls, entered, starts, breakpoints = [], set(), {}, []
    gdb.execute("starti")
    auxv = gdb.execute("info auxv", to_string=True)
    bias = int(re.search(r"AT_ENTRY.* (0x\w+)", auxv)[1], 16) - entry
    for address in addresses:
        body = gdb.find_pc_line(address + bias).last + 1
        starts[body] = address + bias
        breakpoints += Entry(starts[body], entered), gdb.Breakpoint(f"*{body}", internal=True)
    while gdb.execute("continue") or gdb.selected_inferior().pid:
        frame = gdb.newest_frame()
        if (start := starts.get(frame.pc())) in entered:
            entered.remove(start)
            symbols = (symbol for symbol in gdb.block_for_pc(start) if symbol.is_argument)
            values = {symbol.name: scalars(symbol.value(frame)) for symbol in symbols}
            calls.append({"address": start - bias, "arguments": values, "result": None})
            Finish(calls[-1])
        while len(calls) >= limit and breakpoints:
            breakpoints.pop().delete()
    return calls


path = Path(gdb.convenience_variable("probe").string())
path.write_text(json.dumps(follow(**json.loads(path.read_text()))))
