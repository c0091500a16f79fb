"""Checks the fates of a comparison's right side against gdb's `info scope`."""

import json
import re
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import tracer

ORDER = ("stack", "register", "constant", "computed", "gone")

_LITERAL = re.compile(r"lit\d+|const\d?[us]|(GNU_)?const_type|addrx?|implicit_value|stack_value")


def check_fates(comparison, path):
    """Counts the variables compared, by fate. `path` is the right side's program."""
    program = comparison.right.program
    module = program.modules[0]
    symbols = program.symbols(module).functions()
    ran = {function.start - module.bias for function in program.functions}
    scopes = list(zip(symbols, _scopes(path, symbols), strict=True))
    counts = Counter()
    for function in (each for each in comparison.functions if each.left or each.right):
        layouts = function.right.layouts if function.right else ()
        starts = {layout.function.start - module.bias for layout in layouts}
        expected, through_registers = defaultdict(list), set()
        for symbol, records in scopes:
            for record in records:
                if function.hosts:
                    wanted = symbol.start in ran and record["inlined"]
                    wanted &= record["function"] == function.name
                else:
                    is_own = symbol.name.partition(".")[0] == function.name.partition(".")[0]
                    wanted = (symbol.start in starts if starts else is_own) and not record[
                        "inlined"
                    ]
                if wanted:
                    expected[record["name"], record["line"]].append(fate_by_gdb(record))
                    if re.search(r"from base reg|0: DW_OP_breg\d+ 0 \S+\s*,", record["text"]):
                        through_registers.add((record["name"], record["line"]))
        found = defaultdict(list)
        for variable in filter(lambda variable: variable.right, function.variables):
            found[variable.name, variable.right.line].append(variable.right.fate)
        for key in expected.keys() | found.keys():
            fate = min(found[key], key=ORDER.index, default=None)
            if not expected[key]:
                # gdb has no scope for a block that has no code.
                counts[f"unlisted by gdb: {fate}"] += 1
                continue
            if "unreadable" in expected[key]:
                counts["unreadable to gdb"] += 1
                continue
            theirs = min(expected[key], key=ORDER.index)
            if fate == "stack" != theirs and key in through_registers:
                # With no run, gdb cannot tell whether that register points into the frame.
                counts["on the stack, by a register that points at it"] += 1
                continue
            assert fate == theirs, f"{key} of {function.name}: {fate}, but {theirs} by gdb"
            counts[fate] += 1
    return counts


def fate_by_gdb(record):
    if record["text"] == "unreadable":
        return "unreadable"
    text, length = re.fullmatch(r"(.*?)(?:, length (\d+))?\.?\s*", record["text"], re.S).groups()
    has_ranges = text.startswith("multi-location")
    places = re.split(r"Range 0x\w+-0x\w+: |, and ", text)[has_ranges:]
    places = [place for place in places if not place.strip().startswith("Base address")]
    # What is whole and larger than a register, or has one place throughout, is an object.
    is_object = not has_ranges or ("piece" not in text and not 0 < int(length or 0) <= 8)
    fates = (_fate_of(place, is_object, record["fp"]) for place in places)
    return min(fates, key=ORDER.index, default="gone")


def _fate_of(place, is_object, has_frame_pointer):
    operations = [name for name in re.findall(r"DW_OP_(\w+)", place) if name != "GNU_uninit"]
    if place.startswith(("optimized out", "an empty")):
        return "gone"
    if place.startswith("a variable in $") or re.fullmatch(r"reg(x|\d+)", "".join(operations)):
        return "register"
    if place.startswith(("a constant", "the constant", "constant bytes")):
        return "constant"
    if {"stack_value", "implicit_value"} & set(operations[-1:]):
        arithmetic = {"plus", "plus_uconst", "convert", "GNU_convert"}
        fixed = all(_LITERAL.fullmatch(name) or name in arithmetic for name in operations)
        return "constant" if fixed else "computed"
    if operations == ["addr"] or "implicit_pointer" in place:
        return "computed"
    if re.match("static storage|a thread-local", place):
        return "computed"
    assert operations or place.startswith("a variable at"), place
    base = "fbreg|frame base|\\$[er]sp" + "|\\$[er]bp" * has_frame_pointer
    in_frame = set(operations[1:]) <= {"plus_uconst"} and re.search(base, place)
    return "stack" if in_frame or is_object else "computed"


def _scopes(path, symbols):
    ranges = [(symbol.start, symbol.end) for symbol in symbols]
    script = Path(__file__).with_name("gdb_scopes.py")
    command = ["gdb", "-batch", "-nx", "-x", script, "-ex", f"python print_scopes({ranges})", path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert "SCOPES " in result.stdout, result.stderr
    return json.loads(result.stdout.partition("SCOPES ")[2])


def check_program(programs):
    """`programs` are one source's builds, -O0 first."""
    plain, *optimised = (tracer.run(program) for program in programs)
    counts = Counter()
    for path, trace in zip(programs[1:], optimised, strict=True):
        comparison = tracer.diff(plain, trace)
        assert not comparison.outputs_differ, comparison.notes
        # One source has the same functions at every level.
        statuses = Counter(function.status for function in comparison.functions)
        assert not statuses["removed"] + statuses["added"], comparison.functions
        assert repr(comparison) and comparison.to_markdown() and json.dumps(comparison.to_json())
        counts += check_fates(comparison, path)
        counts += Counter({f"functions {status}": n for status, n in statuses.items()})
    return counts
