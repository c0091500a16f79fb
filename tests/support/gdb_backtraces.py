"""Runs inside gdb: the backtrace one instruction after a native run first reaches each pc.

At a breakpoint gdb hides the inlined calls that are about to begin, and after `stepi` it does not.
"""

import json
import re

import gdb


def print_backtraces(entry, pcs):
    """Addresses are link-time. Prints one JSON line."""
    gdb.execute("starti")
    auxv = gdb.execute("info auxv", to_string=True)
    bias = int(re.search(r"AT_ENTRY.* (0x\w+)", auxv)[1], 16) - entry
    pending = {pc + bias: gdb.Breakpoint(f"*{pc + bias}", internal=True) for pc in pcs}
    found = {}
    while pending and gdb.selected_inferior().pid:
        if (pc := gdb.newest_frame().pc()) in pending:
            pending.pop(pc).delete()
            # `stepi` runs one round of a `rep` instruction, and a step of tracer's runs them all.
            while gdb.newest_frame().pc() == pc:
                gdb.execute("stepi", to_string=True)
            found[pc - bias] = {"pc": gdb.newest_frame().pc() - bias, "frames": _backtrace(bias)}
        else:
            gdb.execute("continue", to_string=True)
    print("BACKTRACES", json.dumps(found))


def _backtrace(bias):
    """The program's own frames, innermost first, without those inferred for tail calls.

    The innermost at each pc also has an address within its instruction. None if gdb loses its
    way, as it does halfway through a non-local goto.
    """
    frames, inlined, frame = [], [], gdb.newest_frame()
    while frame is not None:
        place = frame.find_sal()
        if place.symtab and not gdb.solib_name(frame.pc()):
            address = None if inlined else frame.pc() - bias - (frame.level() > 0)
            inlined.append([frame.name(), frame.type() == gdb.INLINE_FRAME, place.line, address])
        if frame.type() != gdb.INLINE_FRAME:
            frames += inlined if frame.type() != gdb.TAILCALL_FRAME else []
            inlined = []
        outermost, frame = frame, frame.older()
    return frames if outermost.name() == "_start" else None
