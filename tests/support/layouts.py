"""Checks layouts against gcc's -fstack-usage, and variables against gdb on a native run."""

import json
import re
import subprocess
from collections import Counter
from itertools import islice, takewhile
from pathlib import Path

import numpy as np

import tracer
from tracer.analysis.addresses import CallStack
from tracer.analysis.layout.labels import label_in
from tracer.analysis.layout.layouts import Layouts
from tracer.binary.names import origin
from tracer.render.spelling import field_text
from tracer.render.values import Values

_FLOATS = {4: np.float32, 8: np.float64, 12: np.longdouble, 16: np.longdouble}
_MOST_CALLS, _MOST_CALLS_SEEN = 25, 20_000
_SMALLEST_ADDRESS = 1 << 24


def assert_tiled(layout):
    """From the bottom of the red zone up to the CFA, and on through the arguments."""
    slots = sorted(layout.to_json()["slots"], key=lambda slot: slot["offset"])
    edge = -(layout.size + layout.red_zone)
    for slot in slots:
        assert slot["offset"] == edge and slot["size"] > 0, f"{layout.name}: {slot} after {edge}"
        edge += slot["size"]
    word = layout.arch.word
    returns = [(s["offset"], s["size"]) for s in slots if s["role"] == "return_address"]
    assert returns == [(-word, word)], f"{layout.name}: return addresses at {returns}"
    assert all(s["role"] in ("argument", "padding") for s in slots if s["offset"] >= 0), layout.name


def check_sizes(trace, stack_usage):
    """`stack_usage` maps a function to gcc's (bytes, qualifiers). Returns counts by verdict."""
    counts = Counter()
    frames = tracer.frames(trace)
    assert repr(frames) and frames.to_svg()
    for layout in frames:
        assert_tiled(layout)
        counts["frames tiled"] += 1
        # gcc leaves a clone's numbers out of its name.
        names = layout.name, re.sub(r"\.\d+$", "", layout.name), re.sub(r"\.\d+", "", layout.name)
        figures = next(filter(None, map(stack_usage.get, (*names, origin(layout.name)))), None)
        counts[_verdict(trace, layout, *figures) if figures else "not in gcc's report"] += 1
    return counts


def _verdict(trace, layout, figure, qualifiers):
    if qualifiers == "dynamic":
        return "dynamic, so gcc has no figure"
    sp, start = trace.arch.sp, layout.function.start
    code = list(trace.program.code_at(start).instructions(range(start, layout.function.end)))
    before = list(takewhile(lambda each: not (each.mnemonic == "and" and sp in each.writes), code))
    realigns = len(before) < len(code)
    # The call's own push counts too.
    pushed = trace.arch.word * (1 + sum(each.mnemonic == "push" for each in before))
    if realigns and 0 < layout.size - figure <= pushed:
        return "larger: gcc counts the pushes before realigning as part of the gap"
    assert layout.size <= figure, f"{layout.name}: {layout.size} bytes, and gcc says {figure}"
    if "bounded" in qualifiers:
        return "bounded, and within gcc's figure"
    if layout.size == figure:
        return "static, and equal to gcc's figure"
    if realigns:
        return "static and smaller: gcc counts the widest gap that realigning can leave"
    ran = set(trace.table("write", "sp")["pc"].to_pylist())
    lowering = [e for e in code if e.mnemonic in ("push", "sub", "add") and sp in e.writes]
    if any(each.address not in ran for each in lowering) or _has_cold_part(trace, layout):
        return "static and smaller: part of the prologue did not run"
    raise AssertionError(f"{layout.name}: {layout.size} bytes, and gcc says {figure} static")


def _has_cold_part(trace, layout):
    program = trace.program
    return program.symbols(program.modules[0]).find(f"{layout.name}.cold") is not None


def check_variables(trace, path, values=True):
    """Compare each -O0 function's variables as it first returns. Returns counts."""
    return _compare(trace, path, _first_epilogues(trace), values)


def check_optimised_variables(trace, path, values=True):
    """Compare the variables that are on the stack at some of the program's calls."""
    user, stops = set(), {}
    for call in islice(trace.events("enter"), _MOST_CALLS_SEEN):
        user.update([call.frame] * call.user)
        # A thunk is called from the prologue, where no location holds yet.
        if call.parent in user and call.via == "call" and "pc_thunk" not in call.function:
            stops.setdefault(call.pc, (range(call.pc, call.pc + 1), call.step))
    stops = dict(islice(stops.items(), _MOST_CALLS))
    return _compare(trace, path, stops, values)


def _compare(trace, path, stops, values):
    """`stops` gives, for a pc, the code whose variables count, and the step that first runs it."""
    program, layouts = trace.program, Layouts.of(trace)
    bias = program.modules[0].bias
    request = [(pc - bias, code.start - bias, code.stop - bias) for pc, (code, _) in stops.items()]
    native = _ask_gdb(path, program.symbols(program.modules[0]).image.entry, request)
    counts = Counter()
    for pc, (_, step) in stops.items():
        state, theirs = trace.state_at(step - 1, writers=True), native[str(pc - bias)]
        comparer = _Comparer(layouts, state, theirs["cfa"], counts)
        for variable in theirs["variables"]:
            comparer.variable(variable if values else variable | {"leaves": []})
    return counts


def _first_epilogues(trace):
    """By the pc at which an epilogue starts: the function's code, and the first step.

    It is the run of stack pointer moves that ends in `leave` or `pop %ebp`. Any later, the
    locations of a realigned frame no longer hold, since they count from the stack pointer.
    """
    program, stops, tried = trace.program, {}, set()
    moves, last_step = trace.table("sp"), None
    for pc, step in zip(moves["pc"].to_pylist(), moves["step"].to_pylist(), strict=True):
        if step - 1 != last_step:
            first_pc, first_step = pc, step
        if pc not in tried and (function := program.function_at(pc)) and function.user:
            instruction = program.instruction_at(pc)
            if instruction.mnemonic in ("leave", "pop") and trace.arch.fp in instruction.writes:
                start = (pc, step) if instruction.mnemonic == "leave" else (first_pc, first_step)
                stops.setdefault(start[0], (range(function.start, function.end), start[1]))
        tried.add(pc)
        last_step = step
    return stops


def _ask_gdb(path, entry, stops):
    script = Path(__file__).with_name("gdb_variables.py")
    settings = "set startup-with-shell off", "unset environment", "handle all nostop noprint pass"
    command = ["gdb", "-batch", "-nx", *(word for each in settings for word in ("-iex", each))]
    command += ["-iex", "set auto-solib-add off", "-x", script]
    command += ["-ex", f"python print_variables({entry}, {stops})", path]
    result = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=300)
    assert b"VARIABLES " in result.stdout, result.stderr.decode()
    return json.loads(result.stdout.rpartition(b"VARIABLES ")[2].splitlines()[0])


class _Comparer:
    def __init__(self, layouts, state, native_cfa, counts):
        self.state, self.native_cfa, self.counts = state, native_cfa, counts
        self.frame, self.values = (
            state.innermost(),
            Values(layouts, state, lambda: CallStack.of(state)),
        )
        self.fitted = layouts.fitted(self.frame.function, self.frame.cfa)
        # A realigned frame's offsets depend on where the stack starts.
        self.native = layouts.fitted(self.frame.function, native_cfa)

    def variable(self, theirs):
        name, offset = theirs["name"], theirs["offset"]
        layout = self.native.layout
        if not -layout.size - 128 <= offset < layout.slots[0].end + 128:
            self.counts["variables that live outside their frame"] += 1
            return
        slot = layout.slot_at(offset)
        assert slot and name in (slot.name, *slot.aliases), f"{layout.name}: {theirs} but {slot}"
        wanted = name, offset, theirs["size"]
        number = [(c.name, c.offset, c.size) for c in self.native.claims].index(wanted)
        self.counts["variables at gdb's offset"] += 1
        claim = self.fitted.claims[number]
        for leaf in theirs["leaves"]:
            self.leaf(claim, leaf["offset"] - offset + claim.offset, leaf)

    def leaf(self, claim, offset, theirs):
        label = label_in(claim, offset, theirs["size"], "first")
        address, kind = self.frame.cfa + offset, theirs["kind"]
        if kind == "other" or (theirs["union"] and label.name != theirs["path"]):
            return
        if (
            0
            in self.state.written_since(
                0 if offset >= 0 else self.frame.step, address, theirs["size"]
            )[:10]
        ):
            self.counts["values that are stale"] += 1
            return
        data = self.state.read(self.frame.cfa + label.start, label.type.size)
        if kind == "bits":
            field = next(f for f in label.fields if theirs["path"].endswith(f".{f.name}"))
            text = field_text(field, data[field.offset :])
            kind = "other" if field.type.plain.kind == "enum" else "integer"
            text = {"true": "1", "false": "0"}.get(text, text)
        else:
            assert label.name == theirs["path"], f"{label.name} is {theirs['path']} to gdb"
            text = self.values.held(self.frame, label, self.frame.cfa + label.start, len(data))
        verdict = self.verdict(kind, text, data, theirs)
        assert verdict, f"{self.frame.function.name}: {label.name} is {text}; gdb has {theirs}"
        self.counts[verdict] += 1

    def verdict(self, kind, text, data, theirs):
        value, equal = theirs.get("value"), "values equal to gdb's"
        if kind == "float":
            parse = _FLOATS[theirs["size"]]
            both_nan = "nan" in text and "nan" in value
            return equal if both_nan or parse(text) == parse(value) else None
        if kind == "name":
            return equal if text == value or value.startswith("(") else None
        if kind == "pointer":
            return self.pointer(text, int.from_bytes(data, "little"), theirs)
        if kind == "other" or int(text.split()[0]) == value:
            return equal
        addresses = min(abs(int(text.split()[0])), abs(value)) > _SMALLEST_ADDRESS
        return "integers that hold an address" if addresses and self.is_address(data) else None

    def is_address(self, data):
        number, program = int.from_bytes(data, "little"), self.fitted.facts.program
        on_stack = any(low <= number < high for low, high in self.state.stacks)
        return on_stack or program.module_at(number) is not None

    def pointer(self, text, number, theirs):
        symbol = re.search(r"<(\w+)(?:\.\d+)?(?:\+(\d+))?>", theirs["text"])
        string = re.search(r' ("[ -\[\]-~]{1,30}")$', theirs["text"])
        if theirs["value"] < _SMALLEST_ADDRESS >> 4 or theirs["value"] == number:
            agrees = number == theirs["value"] and (number != 0 or text == "NULL")
        elif string and text.startswith('"'):
            agrees = text == string[1]
        elif symbol and symbol[1] in text:
            agrees = not symbol[2] or text.endswith(f"+{int(symbol[2]):#x}")
        elif (owner := self.values.describe(number).owner) and owner.frame == self.frame:
            realigned = self.native.layout.size != self.fitted.layout.size
            agrees = realigned or number - self.frame.cfa == theirs["value"] - self.native_cfa
        else:
            return "pointers to the heap, a library or another frame"
        return "values equal to gdb's" if agrees else None
