"""Draws the call stacks of a run that was cut short."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from tracer.analysis.ending import Ending, Position
from tracer.analysis.repeats import fold_repeats
from tracer.render.source import source_text
from tracer.targets.target import Syntax
from tracer.text import counted, printable
from tracer.trace.program import Program

_MOST_THREADS = 16
_MOST_LINES = 40
_WIDTH = 80


def draw_ending(
    ending: Ending, program: Program, every_thread: bool, library: bool, syntax: Syntax
) -> list[str]:
    """`library` unfolds the calls within libraries."""
    innermost = ending.stacks[ending.thread][:1]
    is_folded = every_thread or (innermost and not innermost[0].user and not library)
    lines = [] if is_folded else [_last_instruction(ending, program, syntax)]
    threads = list(ending.stacks) if every_thread else [ending.thread]
    for thread in threads[:_MOST_THREADS]:
        whose = (
            f"Thread {thread}'s call stack" if len(ending.stacks) > 1 or thread else "Call stack"
        )
        if stack := list(_stack(ending.stacks[thread], program, library)):
            lines += [f"{whose}, innermost first:", *_shortened(stack)]
    if len(threads) > _MOST_THREADS:
        lines.append(f"{counted(len(threads) - _MOST_THREADS, 'more thread')} not shown.")
    return [printable(line) for line in lines]


def _last_instruction(ending: Ending, program: Program, syntax: Syntax) -> str:
    place = program.name_at(ending.pc) or f"{ending.pc:#x}"
    line = program.line_at(ending.pc)
    source = f", {program.path(line.file)}:{line.line}" if line else ""
    text = program.instruction_text(ending.pc, syntax) if program.read(ending.pc, 1) else ""
    return f"At {place}{source}: {text}".removesuffix(": ")


def _stack(positions: Sequence[Position], program: Program, library: bool) -> Iterator[str]:
    for cycle, turns in fold_repeats(positions if library else _folded(positions)):
        for position in cycle:
            yield _position(position, program)
        if turns > 1:
            what = "that call repeats" if len(cycle) == 1 else f"those {len(cycle)} calls repeat"
            yield f"  … {what} {turns:,} times"


def _folded(positions: Sequence[Position]) -> list[Position]:
    """Of library frames, only those that user code called. All stay if there is no user code."""
    runs = [(user, list(run)) for user, run in groupby(positions, lambda position: position.user)]
    if len(runs) < 2:
        return list(positions)
    if not runs[-1][0]:
        runs.pop()
    return [position for user, run in runs for position in (run if user else run[-1:])]


def _position(position: Position, program: Program) -> str:
    name, line = position.function + (" (inlined)" if position.inlined else ""), position.line
    if line is None:
        module = program.module_at(position.pc)
        library = module.name if module and not module.user else "library code"
        where = program.name_at(position.pc) if position.user else library
        return f"  {name:<19} {where or ''}".rstrip()
    where = f"  {name:<19} {program.path(line.file)}:{line.line}  "
    return (where + source_text(program, line, max(_WIDTH - len(where), 30))).rstrip()


def _shortened(lines: list[str]) -> list[str]:
    if len(lines) <= _MOST_LINES:
        return lines
    half = _MOST_LINES // 2
    return [*lines[:half], f"  … {counted(len(lines) - 2 * half, 'line')} left out", *lines[-half:]]
