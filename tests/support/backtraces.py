"""Checks the frames of `tracer stack`, inlined ones among them, against gdb on a native run."""

import json
import random
import re
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np

import tracer
from tracer.binary.names import origin

_MOST_STOPS = 12


def check_backtraces(trace, path):
    """`trace` has every step. Returns counts."""
    program, counts = trace.program, Counter()
    module = program.modules[0]
    stops = _stops(trace)
    native = _ask_gdb(path, program.symbols(module).image.entry, [pc - module.bias for pc in stops])
    addresses = {frame[3] for each in native.values() for frame in each["frames"] or ()}
    lines = _lines(path, addresses - {None})
    for pc, step in stops.items():
        stack, theirs = tracer.stack(trace, at=step, depth=0), native[str(pc - module.bias)]
        assert stack.pc - module.bias == theirs["pc"], f"the runs part ways at step {step}"
        if theirs["frames"] is None:
            counts["stops from which gdb cannot unwind"] += 1
            continue
        frames = [frame for frame in reversed(stack.frames) if frame.user and frame.line]
        ours = [[origin(frame.name), frame.inlined, frame.line.line] for frame in frames]
        expected = [
            [origin(name), inlined, lines.get(address, line)]
            for name, inlined, line, address in theirs["frames"]
        ]
        assert ours == expected, f"at {theirs['pc']:#x}, step {step}: {ours}; gdb has {expected}"
        counts.update({"backtraces": 1, "frames": len(ours)})
        counts["inlined frames"] += sum(frame.inlined for frame in frames)
    return counts


def _stops(trace):
    """Some instructions that user code follows, each with the step that first runs it.

    Up to half lead into inlined code, and the others lie anywhere.
    """
    table, program = trace.table("step"), trace.program
    steps, pcs = table["step"].to_numpy(), table["pc"].to_numpy()
    rows = [
        row
        for row in np.unique(pcs, return_index=True)[1].tolist()
        if row + 1 < len(steps) and steps[row + 1] == steps[row] + 1
        if program.line_at(int(pcs[row])) and program.line_at(int(pcs[row + 1]))
    ]
    random.Random(0).shuffle(rows)

    def leads_into_inlined_code(row):
        function = program.function_at(pc := int(pcs[row + 1]))
        return function and len(program.source_calls(function, pc)) > 1

    chosen = list(filter(leads_into_inlined_code, rows))[: _MOST_STOPS // 2]
    chosen = list(dict.fromkeys([*chosen, *rows]))[:_MOST_STOPS]
    return {int(pcs[row]): int(steps[row]) for row in chosen}


def _lines(path, addresses):
    """Each instruction's own line.

    gdb gives the lines of calls that were inlined. For an instruction it prefers a statement that
    is said to begin there, which in optimised code may even be another function's.
    """
    command = ["addr2line", "-e", path, *map(hex, addresses)]
    text = subprocess.run(command, capture_output=True, text=True, input="", check=True).stdout
    numbers = (int(re.search(r":(\d+)", line)[1]) for line in text.splitlines())
    return dict(zip(addresses, numbers, strict=True))


def _ask_gdb(path, entry, pcs):
    script = Path(__file__).with_name("gdb_backtraces.py")
    settings = "set startup-with-shell off", "unset environment", "handle all nostop noprint pass"
    settings += ("set backtrace past-main on",)
    command = ["gdb", "-batch", "-nx", *(word for each in settings for word in ("-iex", each))]
    command += ["-x", script, "-ex", f"python print_backtraces({entry}, {pcs})", path]
    result = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=300)
    assert b"BACKTRACES " in result.stdout, result.stderr.decode()
    return json.loads(result.stdout.rpartition(b"BACKTRACES ")[2].splitlines()[0])
