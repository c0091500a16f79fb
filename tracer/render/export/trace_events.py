"""The same slices and counters as JSON trace events, which Perfetto and Chrome both open."""

import json
from typing import BinaryIO

from tracer.record.events import Batch
from tracer.record.recording import Recording
from tracer.render.export.perfetto import category
from tracer.render.export.timeline import Mark, Reaches, Timeline, Track
from tracer.trace._encode import Piece
from tracer.trace.processes import Processes
from tracer.trace.schema import Style


class Writer:
    def __init__(self, file: BinaryIO, processes: Processes, reaches: Reaches) -> None:
        self._file = file
        self._timeline = Timeline(processes, reaches)
        self._slices: list[bytes] = []
        self._tids: list[bytes] = []
        self._counters: list[bytes] = []
        file.write(b'{"traceEvents":[\n')

    def write(self, batch: Batch) -> None:
        marks = self._timeline.marks(batch)
        for track in self._timeline.tracks[len(self._tids) :]:
            if track.first == track.number:
                name = self._timeline.process_name(track)
                self._file.write(b"," * bool(track.number) + _naming("process_name", track, name))
            self._file.write(b"," + _naming("thread_name", track, track.name))
            self._tids.append(b'%d,"pid":%d' % (track.number + 1, track.first + 1))
            self._counters.append(json.dumps(f"stack depth of {track.name}").encode())
        for _, function in self._timeline.functions[len(self._slices) :]:
            name = json.dumps(function.name)
            self._slices.append(f'{name},"cat":"{category(function)}"'.encode())
        name_of_slice = Piece(b',"name":', Style.CHOICE, marks.value, self._slices)
        time = Piece(b',"ts":', Style.NUMBER, marks.step, [])
        tid = Piece(b'},"tid":', Style.CHOICE, marks.track, self._tids)
        pieces = {
            Mark.OPEN: [Piece(b',{"ph":"B","tid":', Style.CHOICE, marks.track, self._tids)],
            Mark.CLOSE: [Piece(b',{"ph":"E","args":{"size":', Style.NUMBER, marks.size, []), tid],
            Mark.DEPTH: [Piece(b',{"ph":"C","args":{"bytes":', Style.NUMBER, marks.value, []), tid],
        }
        pieces[Mark.OPEN] += time, name_of_slice
        pieces[Mark.CLOSE] += (time,)
        pieces[Mark.DEPTH] += time, Piece(b',"name":', Style.CHOICE, marks.track, self._counters)
        marks.write_json(pieces, self._file.write, max(map(len, self._slices), default=0))

    def finish(self, recording: Recording) -> None:
        self._file.write(b"]}\n")


def _naming(what: str, track: Track, name: str) -> bytes:
    event = {
        "ph": "M",
        "pid": track.first + 1,
        "tid": track.number + 1,
        "name": what,
        "args": {"name": name},
    }
    return json.dumps(event).encode() + b"\n"
