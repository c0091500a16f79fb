"""Perfetto's own format: a slice for each call, and a counter of each track's stack depth.

The numbers are those of the fields in perfetto_trace.proto.
"""

from typing import BinaryIO

from tracer.record.events import Batch
from tracer.record.recording import Function, Recording
from tracer.render.export._packets import field, write_packets
from tracer.render.export.timeline import Reaches, Timeline, Track
from tracer.text import printable
from tracer.trace.processes import Processes

_PROCESS_UUIDS = 1 << 40
"""Those of tracks lie below."""
_TYPE_SLICE_BEGIN = 1
_UNIT_SIZE_BYTES = 3


class Writer:
    def __init__(self, file: BinaryIO, processes: Processes, reaches: Reaches) -> None:
        self._file = file
        self._timeline = Timeline(processes, reaches)
        self._beginnings: list[bytes] = []

    def write(self, batch: Batch) -> None:
        known = len(self._timeline.tracks)
        marks = self._timeline.marks(batch)
        for track in self._timeline.tracks[known:]:
            self._add_track(track)
        new = self._timeline.functions[len(self._beginnings) :]
        self._beginnings += (_beginning(function) for _, function in new)
        write_packets(marks, self._beginnings, self._file.write)

    def finish(self, recording: Recording) -> None:
        """The format has no ending."""

    def _add_track(self, track: Track) -> None:
        # As in Linux, a process has the id of its first thread.
        pid = field(1, 1 + track.first)
        if track.first == track.number:
            name = _text(6, self._timeline.process_name(track))
            self._describe(_PROCESS_UUIDS + track.number, field(3, pid + name))  # process
        # Slices nest only within a thread, so a coroutine is shown as one more.
        uuid = 2 + 2 * track.number
        thread = pid + field(2, 1 + track.number) + _text(5, track.name)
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
