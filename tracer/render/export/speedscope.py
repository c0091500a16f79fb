"""speedscope's evented format: a profile for each thread and coroutine."""

import json
import os
import tempfile
from collections import defaultdict
from typing import BinaryIO

import numpy as np

from tracer.record.events import Batch
from tracer.record.recording import Function, Recording
from tracer.render.export.timeline import Mark, Marks, Timeline, Track
from tracer.trace._encode import Piece
from tracer.trace.processes import Processes
from tracer.trace.program import Program
from tracer.trace.schema import Style
from tracer.version import __version__

_SCHEMA = "https://www.speedscope.app/file-format-schema.json"


class Writer:
    """The first track goes straight to the file. The others wait in a temporary one."""

    def __init__(self, file: BinaryIO, processes: Processes) -> None:
        self._file = file
        self._timeline = Timeline(processes, {})
        self._spans: dict[int, tuple[int, int]] = {}
        self._waiting = tempfile.TemporaryFile()  # noqa: SIM115
        self._extents: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self._is_first_event = True
        head = {"$schema": _SCHEMA, "exporter": f"tracer@{__version__}"}
        file.write(_members(head | {"name": processes.program.header.program}, b'{%b,"profiles":['))

    def __del__(self) -> None:
        self._waiting.close()

    def write(self, batch: Batch) -> None:
        marks = self._timeline.marks(batch)
        tracks = np.asarray(marks.track)
        calls = np.flatnonzero(np.asarray(marks.kind) != Mark.DEPTH)
        calls = calls[np.argsort(tracks[calls], kind="stable")]
        for rows in np.split(calls, np.flatnonzero(np.diff(tracks[calls])) + 1):
            if len(rows):
                self._write_track(marks.take(rows))

    def finish(self, recording: Recording) -> None:
        self._waiting.flush()
        for track in self._timeline.tracks:
            if track.number:
                self._file.write(b",")
                self._is_first_event = True
            for offset, size in self._extents[track.number]:
                self._write_events(memoryview(os.pread(self._waiting.fileno(), size, offset)))
            self._end_profile(track)
        frames = [_frame(*each) for each in self._timeline.functions]
        self._file.write(_members({"shared": {"frames": frames}}, b"],%b}\n"))

    def _write_track(self, marks: Marks) -> None:
        track, start = marks.track[0], self._waiting.tell()
        self._spans[track] = self._spans.get(track, marks.step)[0], marks.step[-1]
        time = Piece(b',"at":', Style.NUMBER, marks.step, [])
        pieces = {
            Mark.OPEN: [Piece(b',{"type":"O","frame":', Style.NUMBER, marks.value, []), time],
            Mark.CLOSE: [Piece(b',{"type":"C","frame":', Style.NUMBER, marks.value, []), time],
        }
        marks.write_json(pieces, self._waiting.write if track else self._write_events)
        if track:
            self._extents[track].append((start, self._waiting.tell() - start))

    def _write_events(self, text: memoryview) -> None:
        """Each event comes with a comma before it."""
        if self._is_first_event:
            self._file.write(b'{"events":[\n')
            self._is_first_event, text = False, text[1:]
        self._file.write(text)

    def _end_profile(self, track: Track) -> None:
        start, end = self._spans[track.number]
        profile = {"type": "evented", "name": track.name, "unit": "none"}
        self._file.write(_members(profile | {"startValue": start, "endValue": end}, b"],%b}"))


def _frame(program: Program, function: Function) -> dict[str, object]:
    if function.user and (line := program.line_at(function.start)):
        return {"name": function.name, "file": line.file, "line": line.line}
    if function.module is None:
        return {"name": function.name}
    return {"name": function.name, "file": program.modules[function.module].name}


def _members(members: object, around: bytes) -> bytes:
    """An object's members without its braces, in the place of `%b`."""
    return around % json.dumps(members).encode()[1:-1]
