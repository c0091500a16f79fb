"""The finding about a stack that is used up."""

from dataclasses import replace

from tracer.analysis.check.model import Bug
from tracer.render.check.finding import Finding, Note
from tracer.render.check.pictures import picture_of
from tracer.render.check.places import finding, location, source_line
from tracer.text import counted
from tracer.trace.program import Program

_RULE = "stack-overflow"


def overflow(program: Program, bug: Bug) -> Finding:
    assert bug.exhaustion
    stack, calls, size, large, variable, recursive = bug.exhaustion
    name = f"{stack.kind} stack" if stack.kind in ("signal", "coroutine") else "stack"
    limit = f"the {name}'s {counted(stack.size, 'byte')} are used up"
    if recursive:
        message = (
            f"{limit} by recursion: {calls:,} calls of {recursive.name} are open, "
            f"at {counted(size, 'byte')} each"
        )
        return replace(finding(program, bug, _RULE, message), picture=picture_of(program, bug, {}))
    if large is None:
        return finding(program, bug, _RULE, limit + f" by {counted(calls, 'call')}" * bool(calls))
    function = large.function
    message = f"{limit}: the frame of {function.name} takes {counted(size, 'byte')}"
    if variable is None:
        return finding(program, bug, _RULE, message)
    found = finding(program, bug, _RULE, f"{message}, for `{variable.declaration}`")
    if function.start <= bug.pc < program.model(function).body and not variable.inlined:
        # The prologue's line is only the function's opening brace.
        text = source_line(program, bug.pc, variable.line)
        found = replace(found, line=variable.line, source=text)
    declared = replace(location(program, function.start), line=variable.line)
    note = Note(f"make `{variable.name}` static, or take it from the heap", declared)
    return replace(found, variable=variable.declaration, notes=(note,))
