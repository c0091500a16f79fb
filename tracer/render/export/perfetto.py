"""Perfetto's own format: a slice for each call, and a counter of each track's stack depth.

The numbers are those of the fields in perfetto_trace.proto.
"""

from typing import BinaryIO

from tracer.record.events import Batch
from tracer.record.recording import Function, Recording
from tracer.render.export._packets import field, write_packets
from tracer.render.export.timeline import Timeline, Track
from tracer.text import printable
from tracer.trace.program import Program

_PROCESS_UUID = _PID = 1
_TYPE_SLICE_BEGIN = 1
_UNIT_SIZE_BYTES = 3


class Writer:
    def __init__(self, file: BinaryIO, program: Program, reaches: list[int]) -> None:
        self._file = file
        self._functions = program.functions
        self._timeline = Timeline(program, reaches)
        self._beginnings: list[bytes] = []
        process = field(1, _PID) + _text(6, program.header.program)  # pid, process_name
        self._describe(_PROCESS_UUID, field(3, process))

    def write(self, batch: Batch) -> None:
        known = len(self._timeline.tracks)
        marks = self._timeline.marks(batch)
        for track in self._timeline.tracks[known:]:
            self._add_track(track)
        self._beginnings += map(_beginning, self._functions[len(self._beginnings) :])
        write_packets(marks, self._beginnings, self._file.write)

    def finish(self, recording: Recording) -> None:
        """The format has no ending."""

    def _add_track(self, track: Track) -> None:
        # Slices nest only within a thread, so a coroutine is shown as one more.
        uuid = 2 + 2 * track.number
        thread = field(1, _PID) + field(2, _PID + track.number) + _text(5, track.name)
        self._describe(uuid, field(4, thread))
        counter = field(8, field(3, _UNIT_SIZE_BYTES))
        self._describe(uuid + 1, field(5, uuid) + _text(2, "stack depth") + counter)  # parent_uuid

    def _describe(self, uuid: int, fields: bytes) -> None:
        """Write a packet that holds a TrackDescriptor."""
        self._file.write(field(1, field(60, field(1, uuid) + fields) + field(10, 1)))


def category(function: Function) -> str:
    return "user" if function.user else "library"


def _beginning(function: Function) -> bytes:
    return field(9, _TYPE_SLICE_BEGIN) + _text(22, category(function)) + _text(23, function.name)


def _text(number: int, text: str) -> bytes:
    return field(number, printable(text).encode())
