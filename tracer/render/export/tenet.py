"""A trace for Tenet, which steps through a run in a disassembler."""

from typing import BinaryIO

from tracer.errors import TracerError
from tracer.record.events import Batch
from tracer.record.recording import Recording
from tracer.render.export._tenet import Lines
from tracer.trace.processes import Processes


class Writer:
    """Tenet knows one process, so this follows the first execution."""

    def __init__(self, file: BinaryIO, processes: Processes) -> None:
        self._arch, self._executions = processes.program.arch, processes.executions
        self._lines = Lines(processes.program, file.write)

    def write(self, batch: Batch) -> None:
        if not batch.execution:
            self._lines.feed(batch)

    def finish(self, recording: Recording) -> None:
        recording = self._executions[0].ending or recording
        if not self._lines.count and len(self._executions) > 1:
            raise TracerError(
                "no user instruction ran in the first process, and Tenet shows only one",
                "Name another with --process.",
            )
        if not self._lines.count:
            raise TracerError(
                "no user instruction ran, so there is nothing for Tenet to show",
                recording.outcome.message or "Name the code to show with --user.",
            )
        # A run that was cut short ends where it stood, such as at a smashed return address.
        if recording.outcome.reason not in ("exited", "exec") and recording.pc != self._lines.pc:
            registers = (recording.registers.get(name, 0) for name in self._arch.registers)
            self._lines.add_line(recording.pc, registers)
