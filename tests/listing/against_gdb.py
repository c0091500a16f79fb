"""Compares the arguments and results that tracer reads with gdb's, for the native run at -O0."""

from collections import Counter

from tests.support.debugger import probe
from tests.support.runs import Run
from tracer.analysis.passed import bytes_of
from tracer.record.events import Kind, Via
from tracer.trace.state import State

MOST_CALLS = 150


def compare_calls(path, tamper=lambda calls: None):
    """Counts what was compared. Of a pointer, only whether it is null can agree."""
    run = Run(path)
    ours = _traced_calls(run.trace)
    tamper(ours)
    values = _native_values(run, ours)
    counts = Counter(call=len(ours)) + Counter(kind for kind, *_ in values)
    wrong = list(_differences(values))
    if wrong:
        # An integer that holds an address, or junk, changes when the native stack moves.
        steady = set(_differences(_native_values(run, ours, f"set environment PAD={'x' * 333}")))
        counts["scalar that differs between native runs"] = len(set(wrong) - steady)
        wrong = [difference for difference in wrong if difference in steady]
    assert not wrong, wrong[0]
    return counts


def _native_values(run, ours, *settings):
    """For each argument and result: its kind, its name, our bytes and gdb's scalars."""
    addresses = [call["function"].start - run.bias for call in ours]
    request = {"addresses": sorted(set(addresses)), "limit": MOST_CALLS}
    script = "tests/listing/gdb_calls.py"
    native = probe(run, "set auto-solib-add off", *settings, script=script, **request)
    assert [call["address"] for call in native] == addresses, "gdb saw other calls"
    values = []
    for mine, theirs in zip(ours, native, strict=True):
        function = mine["function"].name
        for name, scalars in theirs["arguments"].items():
            values.append(("argument", f"{name} of {function}", mine["arguments"][name], scalars))
        if theirs["result"] is not None:
            values.append(("result", f"the result of {function}", mine["result"], theirs["result"]))
    return values


def _differences(values):
    for _, what, data, scalars in values:
        assert data is not None, f"{what} is unknown"
        whole = int.from_bytes(data, "little")
        for start, width, native, is_pointer in scalars:
            ours = whole >> start & (1 << width) - 1
            if bool(ours) != bool(native) if is_pointer else ours != native:
                yield f"{what} has {ours:#x} at bit {start}, but natively {native:#x}"


def _traced_calls(trace):
    program = trace.program
    state, calls, running = State(trace.arch, program.functions), [], {}
    for batch in trace.batches():
        done = 0
        for row, kind in enumerate(batch.kind):
            enters = kind == Kind.ENTER and program.functions[batch.old[row]].user
            leaves = kind == Kind.LEAVE and batch.frame[row] in running
            if not (leaves or (enters and len(calls) < MOST_CALLS)):
                continue
            state.advance(batch, done, done := row + 1)
            cfa = batch.addr[row]
            if enters:
                signature = program.model(program.functions[batch.old[row]]).signature
                values = {each.name: bytes_of(each, state, cfa) for each in signature.arguments}
                calls.append({"function": program.functions[batch.old[row]], "arguments": values})
                running[batch.frame[row]] = calls[-1], signature.result
            else:
                call, result = running.pop(batch.frame[row])
                returned = result and batch.flag[row] == Via.RET
                call["result"] = bytes_of(result, state, cfa) if returned else None
        state.advance(batch, done, len(batch))
        if len(calls) >= MOST_CALLS and not running:
            break
    return calls
