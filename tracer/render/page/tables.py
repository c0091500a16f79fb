"""All that a page knows of one run. web/types.d.ts describes it."""

import codecs
from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from tracer.render.page._timeline import Timeline
from tracer.render.page.code import Code
from tracer.render.page.objects import object_tables
from tracer.render.page.packing import (
    FREE_WORDS,
    NONE,
    Column,
    Columns,
    Pools,
    Stop,
    Table,
    packed,
)
from tracer.render.page.registers import names_in_use, register_table
from tracer.render.page.window import Scope
from tracer.trace.trace import Trace

_LONGEST_OUTPUT = 6000
"""The page shows the last so many characters of what has been printed."""


class Tables:
    def __init__(self, trace: Trace, scope: Scope, with_objects: bool = False) -> None:
        self._trace, self._pools = trace, Pools()
        timeline = Timeline(trace, scope, self._pools)
        self.ends, self.moments, self.calls = timeline.ends, timeline.take(), timeline.calls.take()
        moments, calls, pcs = self.moments, self.calls, np.array(timeline.pcs)
        self.code = code = Code(trace.program, np.append(pcs, calls["site"]), self._pools.texts)
        rows, has_run = code.rows_of(pcs), np.zeros(len(pcs), bool)
        has_run[moments["ran"]] = True
        moments["ran"], moments["next"] = rows[moments["ran"]], rows[moments["next"]]
        calls["site"] = code.rows_of(calls["site"])
        code.columns["runs"] = np.isin(np.arange(len(code.listing)), rows[has_run]).astype(np.int64)
        moments["stops"][self._ends_line()] |= np.int8(Stop.LINE)
        self._names = names_in_use(trace, " ".join(code.listing))
        self._others = {
            "slots": timeline.shapes.table.columns(),
            "registers": register_table(trace, timeline, self._names),
            "output": self._output(timeline.output),
        }
        self._versions = timeline.take_cells()
        del timeline
        if with_objects:
            self._others |= object_tables(trace, moments, code.columns["address"], self._pools)

    def to_json(self) -> dict[str, object]:
        """To be called once."""
        arch, code = self._trace.arch, self.code
        return {
            "moments": self.moments,
            "calls": self.calls,
            "threads": np.unique(self.moments["thread"]).tolist(),
            "code": code.columns,
            "inlined": code.inlined,
            "files": code.files,
            "cells": self._cells(),
            **self._others,
            "arch": {"word": arch.word, "sp": arch.sp, "fp": arch.fp, **self._names},
            "calleeSaved": arch.callee_saved,
            "freeWords": FREE_WORDS,
            "texts": packed(self._pools.texts),
            "bytes": packed(self._pools.data),
        }

    def _ends_line(self) -> NDArray[np.bool_]:
        """Where the next instruction is another line's, or a line leaves user code for good."""
        moments, lines = self.moments, self.code.lines()
        ran, following = moments["ran"], moments["next"]
        ends: NDArray[np.bool_] = (lines[ran] != lines[following]) & (following != NONE)
        leaves = np.flatnonzero((following == NONE) & (moments["between"] == 0))
        after = np.minimum(leaves + 1, len(ran) - 1)
        comes_back = (ran[after] == ran[leaves]) & (following[after] != NONE)
        ends[leaves[~comes_back & (moments["stops"][leaves] & Stop.CALL > 0)]] = True
        return ends

    def _cells(self) -> Columns:
        """Sorted by call and offset. The free words come first, with addresses for offsets."""
        orders = [np.lexsort([part["offset"], part["call"]]) for part in self._versions]
        for part in self._versions:
            # Distances repeat from call to call, and so compress.
            part["age"] = part["moment"] - self._moments_of(part.pop("written"))
        parts = list(zip(self._versions, orders, strict=True))
        return {
            name: np.concatenate([part.pop(name)[order] for part, order in parts])
            for name in list(self._versions[0])
        }

    def _moments_of(self, steps: Column) -> Column:
        """The first moment at which each step has run; NONE for those before the first."""
        own = self.moments["step"]
        return np.where(steps <= own[0], NONE, np.searchsorted(own, steps)).astype(np.int32)

    def _output(self, pieces: list[tuple[int, int, bytes]]) -> Columns:
        table, steps = Table("moment", "descriptor", "text"), self.moments["step"]
        # A character may be split between two writes.
        decoder, texts = codecs.getincrementaldecoder("utf-8"), self._pools.texts
        decoders = defaultdict[int, codecs.IncrementalDecoder](lambda: decoder("backslashreplace"))
        moments = np.searchsorted(steps, [step for step, _, _ in pieces]).tolist()
        for moment, (_, descriptor, data) in zip(moments, pieces, strict=True):
            if moment == len(steps):
                return table.columns()
            text = decoders[descriptor].decode(data)
            table.add([moment, descriptor, texts[text[-_LONGEST_OUTPUT - 1 :]]])
        for descriptor, rest in decoders.items():
            if text := rest.decode(b"", final=True):
                table.add([len(steps) - 1, descriptor, texts[text]])
        return table.columns()
