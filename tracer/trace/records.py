"""The records that close a stored trace: its programs, its executions and its end."""

import zlib
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

from tracer.record.executions import Execution
from tracer.record.recording import Recording
from tracer.trace import metadata
from tracer.trace.metadata import DamagedTrace, Record
from tracer.trace.processes import Processes
from tracer.trace.program import Program
from tracer.trace.sharing import shared_header, shared_recording

_REASONS = ("exited", "signal", "limit", "error", "exec", "outlived")
_ADDED_TO_PROGRAM = {"other_sources": {}, "stacks": [], "overflows": [], "ran": [0, 1 << 48]}
"""What stands in for the fields that format 1 lacks."""


def closing_records(
    processes: Processes, recording: Recording, sizes: Mapping[int, int]
) -> tuple[Record, Record]:
    """The `program` and `exit` records. `sizes` counts each execution's events."""

    def ending(recording: Recording) -> Record:
        return metadata.ending_record(shared_recording(processes.program, recording))

    def contents(program: Program) -> Record:
        return metadata.program_record(shared_header(program), program.catalog)

    def describe(index: int, execution: Execution) -> Record:
        plain = "process", "pid", "via", "parent", "program", "arguments", "step", "thread"
        return {name: getattr(execution, name) for name in plain} | {
            "image": numbers[processes.program_of(execution)],
            "inherited": list(execution.inherited.items()),
            "shares_memory": execution.shares_memory,
            "events": sizes[index],
            "exit": ending(execution.ending or recording),
        }

    numbers = {program: number for number, program in enumerate(processes.programs)}
    others = [
        {name: getattr(other.header, name) for name in ("program", "arguments")}
        | {"arch": other.arch.name, **contents(other)}
        for other in processes.programs[1:]
    ]
    where = {"step": recording.steps, "thread": recording.thread}
    program = {"kind": "program", **where, **contents(processes.program), "others": others}
    shared = shared_recording(processes.program, recording)
    end = {"kind": "exit", **where, "events": sum(sizes.values()), **ending(recording)}
    end |= {"notices": list(map(asdict, shared.notices)), "notes": shared.notes}
    return program, end | {
        "executions": [describe(*each) for each in enumerate(processes.executions)]
    }


def from_records(
    records: tuple[Record, Record, Record], events: int, path: Path
) -> tuple[Processes, Recording]:
    """`events` is how many the file at `path` really holds."""
    head, program, end = records
    try:
        is_old = head["format"] == 1
        first = _program(head, _ADDED_TO_PROGRAM | program if is_old else program, path)
        recording = metadata.read_ending(end, metadata.read_notices(head, end, first.catalog))
        if is_old:
            processes = Processes.single(first, recording)
            processes.sizes[0] = events
        else:
            unbuilt = head | {"compiler": "", "flags": [], "entry": ""}
            others = [_program(unbuilt | other, other, path) for other in program["others"]]
            processes = _processes([first, *others], end["executions"])
            for stated in end["events"], sum(processes.sizes.values()):
                if stated != events:
                    raise DamagedTrace(f"it has {events} events, and states {stated!r:.20}")
    except (LookupError, TypeError, ValueError, AttributeError, zlib.error) as error:
        raise DamagedTrace(f"its description of the run is unreadable ({error!r})") from error
    for ending in (
        recording,
        *filter(None, (execution.ending for execution in processes.executions)),
    ):
        if ending.outcome.reason not in _REASONS or not 0 <= ending.outcome.status < 256:
            raise DamagedTrace("it does not say how the run ended")
    return processes, recording


def _program(head: Record, record: Record, path: Path) -> Program:
    return Program(metadata.read_header(head, record), metadata.read_catalog(record), {}, (path,))


def _processes(programs: list[Program], records: list[Record]) -> Processes:
    by_catalog = {id(program.catalog): program for program in programs}
    processes = Processes(programs[0], [], lambda execution: by_catalog[id(execution.catalog)])
    for index, record in enumerate(records):
        program = programs[record["image"]]
        execution = metadata.read_execution(record, program.header, program.catalog)
        is_size = isinstance(record["events"], int) and record["events"] >= 0
        if execution.parent not in (range(index) if index else [None]) or not is_size:
            raise ValueError(f"execution {index}")
        processes.executions.append(execution)
        processes.sizes[index] = record["events"]
    if processes.executions[0].catalog is not processes.program.catalog:
        raise ValueError("execution 0")
    return processes
