"""Where a bug is, and the parts that every finding has."""

from itertools import dropwhile

from tracer.analysis.check.model import Bug
from tracer.analysis.repeats import fold_repeats
from tracer.binary.sources import is_system_file
from tracer.code.inlining import SourceCall, source_calls
from tracer.render.check.finding import Cycle, Finding, Location
from tracer.text import counted
from tracer.trace.program import Program

_INNER_CYCLES, _OUTER_CYCLES = 10, 4


def finding(program: Program, bug: Bug, rule: str, message: str) -> Finding:
    pc, access, where = bug.pc, bug.access, location(program, bug.pc)
    return Finding(
        rule=rule,
        function=where.function,
        file=where.file,
        line=where.line,
        message=message,
        source=source_line(program, pc),
        pc=pc,
        instruction=program.instruction_text(pc),
        step=bug.step,
        thread=bug.thread,
        count=bug.count,
        address=access.address or None,
        size=access.size,
        old=access.old if access.size else None,
        new=access.new if access.size and access.writes else None,
        calls=_open_calls(program, bug),
    )


def actor(program: Program, bug: Bug) -> str:
    return bug.library.name if bug.library else location(program, bug.pc).function


def location(program: Program, pc: int) -> Location:
    return _location(program, _source_calls(program, pc)[0])


def source_line(program: Program, pc: int, number: int | None = None) -> str:
    """The text of an instruction's line, or of another in the same file."""
    line = _source_calls(program, pc)[0].line
    if line is None:
        return ""
    number = number or line.line
    return "".join(program.source_lines(line.file)[number - 1 : number]).strip()


def _source_calls(program: Program, pc: int) -> list[SourceCall]:
    """Innermost first. What a system header inlines counts as the line that calls it."""
    function, module = program.function_at(pc), program.module_at(pc)
    symbol = (program.name_at(pc) or f"{pc:#x}").partition("+")[0].partition("-")[0]
    linked = pc - module.bias if module else pc
    calls = source_calls(program.debug_info(module), function.name if function else symbol, linked)
    return list(dropwhile(lambda c: c.inlined and c.line and is_system_file(c.line.file), calls))


def _location(program: Program, call: SourceCall) -> Location:
    if call.line is None:
        return Location(call.name, None, None)
    return Location(call.name, program.path(call.line.file), call.line.line)


def _open_calls(program: Program, bug: Bug) -> tuple[Cycle, ...]:
    """The user's, with those inlined in them, and each library function that one of them called."""
    places: list[tuple[str, int]] = []
    callee = None
    for frame in bug.frames:
        if not frame.function.user:
            callee = frame
            continue
        is_first = not places and frame.function.start <= bug.pc < frame.function.end
        if callee and (places or bug.library):
            places.append((callee.function.name, 0))
        places.append((frame.function.name, bug.pc if is_first else frame.pc))
        callee = None
    folded = fold_repeats(places)
    hidden = folded[_INNER_CYCLES:-_OUTER_CYCLES]
    if hidden:
        more = counted(sum(len(turn) * times for turn, times in hidden), "more call")
        folded[_INNER_CYCLES:-_OUTER_CYCLES] = [([(f"… {more}", 0)], 1)]
    cycles = []
    for turn, times in folded:
        frames = tuple(each for name, pc in turn for each in _frames(program, name, pc))
        cycles += [Cycle(frames, times)] if times > 1 else [Cycle((each,)) for each in frames]
    return tuple(cycles)


def _frames(program: Program, name: str, pc: int) -> list[Location]:
    calls = _source_calls(program, pc) if pc else [SourceCall(name, None)]
    return [_location(program, call) for call in calls]
