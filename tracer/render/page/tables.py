"""All that a page knows of one run. web/types.d.ts describes it."""

import codecs
from collections import defaultdict

import numpy as np

from tracer.record.events import Kind
from tracer.render.page._timeline import Timeline
from tracer.render.page.code import Code
from tracer.render.page.history import FREE_WORDS
from tracer.render.page.packing import (
    NONE,
    Column,
    Columns,
    Pool,
    Pools,
    Stop,
    Table,
    packed_bytes,
    packed_texts,
)
from tracer.render.page.registers import register_table
from tracer.render.page.window import Scope
from tracer.trace.trace import Trace

_LONGEST_OUTPUT = 6000
"""The page shows the last so many characters of what has been printed."""


class Tables:
    def __init__(self, trace: Trace, scope: Scope) -> None:
        self._trace, self._pools = trace, Pools()
        self._timeline = timeline = Timeline(trace, scope, self._pools)
        self.ends = timeline.ends
        self.moments, self.calls = timeline.moments.columns(), timeline.calls.table.columns()
        moments, calls = self.moments, self.calls
        is_user = np.append(calls["user"], 0)
        calls["site"] = np.where(is_user[calls["parent"]], calls["site"], NONE)
        pcs = np.concatenate([moments["ran"], moments["next"], calls["site"]])
        self.code = code = Code(trace.program, pcs, self._pools.texts)
        moments["ran"], moments["next"] = (
            code.rows_of(moments["ran"]),
            code.rows_of(moments["next"]),
        )
        calls["site"] = code.rows_of(calls["site"])
        changes = code.lines_of(moments["ran"]) != code.lines_of(moments["next"])
        moments["stops"] |= np.where(changes & (moments["next"] != NONE), Stop.LINE, 0)

    def to_json(self) -> dict[str, object]:
        arch, timeline, pools = self._trace.arch, self._timeline, self._pools
        cells = timeline.history.table.columns("call", "address")
        # Distances repeat from call to call, and so compress.
        cells["age"] = cells["moment"] - self._moments_of(cells.pop("written"))
        target = cells.pop("target")
        cells["reach"] = np.where(target, target - cells["address"], 0)
        names = self._registers_in_use()
        tables = {
            "moments": self.moments,
            "calls": self.calls,
            "code": self.code.columns,
            "inlined": self.code.inlined,
            "files": self.code.files,
            "slots": timeline.history.shapes.table.columns(),
            "cells": cells,
            "registers": register_table(self._trace, timeline, names, pools.data),
            "output": self._output(pools.texts),
        }
        return tables | {
            "arch": {"word": arch.word, "registers": names, "sp": arch.sp, "fp": arch.fp},
            "freeWords": FREE_WORDS,
            "texts": packed_texts(pools.texts),
            "bytes": packed_bytes(pools.data),
        }

    def _registers_in_use(self) -> list[str]:
        """r8 to r15 are left out unless the code names them."""
        names, texts = self._trace.arch.registers, list(self._pools.texts)
        listing = " ".join(texts[number] for number in np.unique(self.code.columns["att"]))
        return [*names[:8], *(name for name in names[8:] if f"%{name}" in listing)]

    def _moments_of(self, steps: Column) -> Column:
        """The first moment at which each step has run; NONE for those before the first."""
        own = self.moments["step"]
        return np.where(steps <= own[0], NONE, np.searchsorted(own, steps))

    def _output(self, texts: Pool[str]) -> Columns:
        table, steps = Table("moment", "descriptor", "text"), self.moments["step"]
        # A character may be split between two writes.
        decoder = codecs.getincrementaldecoder("utf-8")
        decoders = defaultdict[int, codecs.IncrementalDecoder](lambda: decoder("backslashreplace"))
        for batch in self._trace.batches():
            for row in np.flatnonzero(np.asarray(batch.kind) == Kind.OUTPUT).tolist():
                if batch.step[row] > steps[-1]:
                    return table.columns()
                descriptor, moment = batch.flag[row], int(np.searchsorted(steps, batch.step[row]))
                text = decoders[descriptor].decode(bytes(batch.payload(row)))
                table.add([moment, descriptor, texts[text[-_LONGEST_OUTPUT - 1 :]]])
        for descriptor, rest in decoders.items():
            if text := rest.decode(b"", final=True):
                table.add([len(steps) - 1, descriptor, texts[text]])
        return table.columns()
