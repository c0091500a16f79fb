"""The same slices and counters as JSON trace events, which Perfetto and Chrome both open."""

import json
from typing import BinaryIO

from tracer.record.events import Batch
from tracer.record.recording import Recording
from tracer.render.export.perfetto import category
from tracer.render.export.timeline import Mark, Timeline
from tracer.trace._encode import Piece
from tracer.trace.program import Program
from tracer.trace.schema import Style


class Writer:
    def __init__(self, file: BinaryIO, program: Program, reaches: list[int]) -> None:
        self._file = file
        self._functions = program.functions
        self._timeline = Timeline(program, reaches)
        self._slices: list[bytes] = []
        self._tids: list[bytes] = []
        self._counters: list[bytes] = []
        file.write(b'{"traceEvents":[\n' + _naming("process_name", 1, program.header.program))

    def write(self, batch: Batch) -> None:
        marks = self._timeline.marks(batch)
        for track in self._timeline.tracks[len(self._tids) :]:
            self._file.write(b"," + _naming("thread_name", track.number + 1, track.name))
            self._tids.append(b"%d" % (track.number + 1))
            self._counters.append(json.dumps(f"stack depth of {track.name}").encode())
        for function in self._functions[len(self._slices) :]:
            name = json.dumps(function.name)
            self._slices.append(f'{name},"cat":"{category(function)}"'.encode())
        name_of_slice = Piece(b',"name":', Style.CHOICE, marks.value, self._slices)
        time = Piece(b',"pid":1,"ts":', Style.NUMBER, marks.step, [])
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


def _naming(what: str, tid: int, name: str) -> bytes:
    event = {"ph": "M", "pid": 1, "tid": tid, "name": what, "args": {"name": name}}
    return json.dumps(event).encode() + b"\n"
