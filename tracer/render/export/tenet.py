"""A trace for Tenet, which steps through a run in a disassembler."""

from typing import BinaryIO

from tracer.errors import TracerError
from tracer.record.events import Batch
from tracer.record.recording import Recording
from tracer.render.export._tenet import Lines
from tracer.trace.program import Program


class Writer:
    def __init__(self, file: BinaryIO, program: Program) -> None:
        self._arch = program.arch
        self._lines = Lines(program, file.write)

    def write(self, batch: Batch) -> None:
        self._lines.feed(batch)

    def finish(self, recording: Recording) -> None:
        if not self._lines.count:
            raise TracerError(
                "no user instruction ran, so there is nothing for Tenet to show",
                recording.outcome.message or "Name the code to show with --user.",
            )
        # A run that was cut short ends where it stood, such as at a smashed return address.
        if recording.outcome.reason != "exited" and recording.pc != self._lines.pc:
            registers = (recording.registers.get(name, 0) for name in self._arch.registers)
            self._lines.add_line(recording.pc, registers)
