"""What a page knows of heap blocks, globals and large locals. web/memory.js looks it up."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cache
from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tracer.analysis.layout.claims import Claim
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.objects.history import by_user, objects_of
from tracer.analysis.objects.model import Object
from tracer.analysis.objects.variables import PointerVariables
from tracer.analysis.rows import shows_every_part
from tracer.binary.dwarf.types import Type
from tracer.record.events import Batch, Kind, Via
from tracer.render.objects import object_name
from tracer.render.page.packing import NONE, Column, Columns, Pools, Stop, Table, exact
from tracer.render.page.parts import Parts, Tracked
from tracer.render.stores import Stores
from tracer.trace.state import State
from tracer.trace.trace import Trace

# web/memory.js has the same numbers.
_HEAP, _GLOBAL, _CONSTANT, _LOCAL = range(4)
_Rows = NDArray[np.intp]


def object_tables(trace: Trace, moments: Columns, pcs: Column, pools: Pools) -> dict[str, Columns]:
    """Also gives the moments that write outside the stack their words. `pcs` are those listed."""
    steps = moments["step"]
    recorder = _Recorder(trace, pools, int(steps[0]))
    for batch in trace.batches() if recorder.has_work else ():
        if len(batch) and batch.step[0] > steps[-1]:
            break
        recorder.feed(batch)
    told = recorder.told.columns()
    at = np.searchsorted(steps, told["step"])
    for name in ("target", "value", "sentence"):
        shown = (at < len(steps)) & (told[name] > 0)
        moments[name] = moments[name].astype(np.int32)
        moments[name][at[shown]] = told[name][shown]
    moments["stops"][at[at < len(steps)]] |= np.int8(Stop.WRITE)
    return recorder.columns(pcs)


class _Area(NamedTuple):
    """An object, or the large locals of a frame. Those may overlap."""

    start: int
    end: int
    tracked: list[Tracked]


class _Areas:
    def __init__(self) -> None:
        self.starts: list[int] = []
        self.all: list[_Area] = []

    def around(self, low: int, high: int) -> slice:
        first = bisect_right(self.starts, low)
        first -= first > 0 and (low < self.all[first - 1].end or low == self.starts[first - 1])
        return slice(first, bisect_left(self.starts, max(high, low + 1), first))

    def place(self, area: _Area) -> list[_Area]:
        """Gives those that it replaces."""
        span = self.around(area.start, area.end)
        replaced = self.all[span]
        self.starts[span], self.all[span] = [area.start], [area]
        return replaced

    def remove(self, area: _Area) -> None:
        span = self.around(area.start, area.start)
        if area in self.all[span]:
            del self.starts[span], self.all[span]


class _Recorder:
    def __init__(self, trace: Trace, pools: Pools, first: int) -> None:
        self._layouts = layouts = Layouts.of(trace)
        self._program, self._texts, self._first = trace.program, pools.texts, first
        self._objects = objects_of(trace, layouts)
        self._state = State(trace.arch, trace.program.functions, writers=True)
        self._parts = Parts(layouts, self._state, self._objects, pools)
        self._stores = Stores(layouts, self._parts.values, self._state)
        self._large = cache(self._large_locals)
        functions = list(enumerate(trace.program.functions))
        called = set(layouts.called())
        self._holders = [n for n, f in functions if f in called and self._large(n, None)]
        self._allocating = [
            pc for _, f in functions if f in called for pc in self._program.model(f).block_starts
        ]
        self.has_work = bool(self._holders or self._allocating or self._objects.recorded)
        self.told = Table("step", "target", "value", "sentence")
        self._outside, self._frames = _Areas(), _Areas()
        self._open: dict[int, list[_Area]] = {}
        self._cfas: dict[Object, int] = {}
        self._last_step = self._row = 0
        self._leaving: list[tuple[int, int]] = []
        """The rows at which frames that are pointed into end, as a heap."""

    def feed(self, batch: Batch) -> None:
        self._batch, self._row, self._leaves = batch, 0, dict[int, int]()
        kinds, parts = np.asarray(batch.kind), self._parts
        self._expect_leaves([key for key in parts.watchers if isinstance(key, int)])
        turns = self._turns(kinds)
        rows, lows, highs, users = self._spans(kinds, turns)
        order = np.argsort(np.concatenate([rows, turns]), kind="stable")
        columns = (np.append(c, np.zeros(len(turns), c.dtype))[order] for c in (lows, highs, users))
        in_order = np.concatenate([rows, turns])[order].tolist()
        for row, low, high, is_users in zip(in_order, *(c.tolist() for c in columns), strict=True):
            if self._leaving:
                self._leave_until(row)
            if not high:
                self._turn(row)
            elif batch.kind[row] == Kind.STORE:
                self._stored(row, low, high, is_users)
            else:
                self._written(self._frames, row, low, high)
            if parts.new_frames:
                self._expect_leaves(parts.new_frames)
        self._leave_until(len(batch))
        self._advance(len(batch) - 1)
        stepped = np.flatnonzero(kinds == Kind.STEP)
        self._last_step = batch.step[int(stepped[-1])] if len(stepped) else self._last_step

    def columns(self, pcs: Column) -> dict[str, Columns]:
        names = "address", "size", "form", "name", "region", "cfa", "born", "freed", "replaced"
        objects, sizes = Table(*names, "last_use", "site"), Table("object", "step", "size")
        texts, site = self._texts, cache(self._program.line_at)
        for held, tracked in self._parts.tracked.items():
            cfa = self._cfas.get(held, 0)
            region = _LOCAL if cfa else _HEAP if held.number else _GLOBAL + held.is_constant
            times = (min(step, 1 << 40) for step in (held.born, held.freed, held.replaced))
            what = tracked.form.number, texts[object_name(held)], region, exact(cfa)
            line = site(held.site) if held.site else None
            where = exact(held.address), held.size
            objects.add([*where, *what, *times, held.last_use, texts[str(line or "")]])
            for step, size in held.sizes:
                sizes.add([tracked.number, step, size])
        tables = {"objects": objects, "sizes": sizes, "pointers": self._in_registers(pcs)}
        return {name: table.columns() for name, table in tables.items()} | self._parts.columns()

    def _in_registers(self, pcs: Column) -> Table:
        """The pointer variables that are in registers before each instruction."""
        table, variables = Table("instruction", "name", "register"), PointerVariables(self._layouts)
        for row, pc in enumerate(pcs.tolist() if self._objects.recorded else ()):
            function = self._program.function_at(pc)
            for each in variables.in_registers(function, pc) if function and function.user else ():
                table.add([row, self._texts[each.name], self._texts[each.register]])
        return table

    def _large_locals(self, function: int, cfa: int | None) -> list[Claim]:
        return [
            claim
            for claim in self._layouts.extents(function, cfa)
            if claim.type and claim.type.size == claim.size and not shows_every_part(claim.type)
        ]

    # Choosing the rows

    def _turns(self, kinds: NDArray[np.uint8]) -> _Rows:
        """Those at which an object or a large local begins or ends."""
        batch = self._batch
        frames, chosen = np.asarray(batch.frame), (kinds > Kind.STORE) & (kinds <= Kind.FREE)
        enters = np.flatnonzero(kinds == Kind.ENTER)
        enters = enters[np.isin(np.asarray(batch.old)[enters], self._holders)]
        moves = np.flatnonzero(kinds == Kind.SP) if self._allocating else enters[:0]
        moves = moves[np.isin(np.asarray(batch.pc)[moves], self._allocating)]
        leaves = np.flatnonzero(kinds == Kind.LEAVE)
        holding = np.concatenate(
            [frames[enters], frames[moves], np.array(list(self._open), np.uint64)]
        )
        chosen[enters] = chosen[moves] = chosen[leaves[np.isin(frames[leaves], holding)]] = True
        return np.flatnonzero(chosen)

    def _spans(
        self, kinds: NDArray[np.uint8], turns: _Rows
    ) -> tuple[_Rows, Column, Column, NDArray[np.bool_]]:
        """What one instruction or one library call wrote, by its last row; and who did."""
        batch = self._batch
        addresses, steps = np.asarray(batch.addr).view(np.int64), np.asarray(batch.step)
        rows = np.flatnonzero((kinds == Kind.WRITE) | (kinds == Kind.STORE))
        rows = rows[(kinds[rows] == Kind.STORE) | self._may_be_large(addresses[rows], kinds, turns)]
        breaks = (kinds == Kind.STEP) & (steps > self._first)
        breaks[turns] = True
        users = by_user(batch, rows, self._last_step) & (steps[rows] > self._first)
        groups = (
            4 * np.cumsum(breaks, dtype=np.int32)[rows] + 2 * ~users + (kinds[rows] == Kind.STORE)
        )
        order = np.lexsort([addresses[rows], groups])
        rows, groups, users = rows[order], groups[order], users[order]
        lows = addresses[rows]
        highs, is_new = lows + np.asarray(batch.size)[rows], np.diff(groups, prepend=-1) != 0
        if not len(rows):
            return rows, lows, highs, users
        last = np.maximum.reduceat(rows, np.flatnonzero(is_new))[np.cumsum(is_new) - 1]
        firsts = np.flatnonzero(is_new | (lows > np.roll(highs, 1)))
        return last[firsts], lows[firsts], np.maximum.reduceat(highs, firsts), users[firsts]

    def _may_be_large(
        self, addresses: Column, kinds: NDArray[np.uint8], turns: _Rows
    ) -> NDArray[np.bool_]:
        """Whether a large local has each address at some time in the batch."""
        batch = self._batch
        spans = {(t.held.address, t.held.size) for area in self._frames.all for t in area.tracked}
        spans |= {
            (area.start, area.end - area.start) for area in self._frames.all if not area.tracked
        }
        calls = {
            (batch.old[row], batch.addr[row]) for row in turns[kinds[turns] == Kind.ENTER].tolist()
        }
        spans |= {(cfa + c.offset, c.size) for f, cfa in calls for c in self._large(f, cfa)}
        if len(moves := turns[kinds[turns] == Kind.SP]):
            # What is allocated at run time has no known size yet.
            spans.add((int(np.asarray(batch.addr)[moves].min()), 1 << 47))
        starts, sizes = np.array([(0, 0), *sorted(spans)], np.int64).T
        ends = np.maximum.accumulate(starts + sizes)
        found: NDArray[np.bool_] = addresses < ends[np.searchsorted(starts, addresses, "right") - 1]
        return found

    # Following them

    def _advance(self, row: int) -> None:
        if self._row <= row:
            self._state.advance(self._batch, self._row, row + 1)
            self._row = row + 1

    def _turn(self, row: int) -> None:
        batch, kind = self._batch, self._batch.kind[row]
        self._advance(row - 1)
        before = self._state.sp
        self._advance(row)
        address, step, frame = batch.addr[row], batch.step[row], batch.frame[row]
        if kind == Kind.ENTER:
            claims = self._large(batch.old[row], address)
            found = [self._local(address, address + c.offset, c.name, c.type) for c in claims]
            low, high = min(c.offset for c in claims), max(c.end for c in claims)
            self._add_area(frame, _Area(address + low, address + high, found))
        elif kind == Kind.SP and address < before:
            self._add_area(frame, _Area(address, before, []))
        elif kind == Kind.LEAVE:
            for area in self._open.pop(frame, ()):
                self._frames.remove(area)
                self._end(area)
        elif kind == Kind.FREE and (held := self._objects.recorded_at(address, step)):
            self._parts.changed(held)
        elif kind > Kind.STORE and (held := self._objects.recorded_at(address, step)):
            self._born(held, batch.flag[row] == Via.RESIZE)

    def _local(self, cfa: int, address: int, name: str | None, type: Type | None) -> Tracked:
        assert name and type
        held = Object(address, type.size, 0, name, type, born=self._state.step)
        self._cfas[held], tracked = cfa, self._parts.track(held)
        if address >= cfa:
            held.defined = held.size
            self._parts.written(tracked, 0, held.size, is_write=False)
        return tracked

    def _add_area(self, frame: int, area: _Area) -> None:
        self._open.setdefault(frame, []).append(area)
        for replaced in self._frames.place(area):
            self._end(replaced)

    def _end(self, area: _Area) -> None:
        for tracked in area.tracked:
            tracked.held.freed = tracked.held.replaced = min(tracked.held.freed, self._state.step)

    def _born(self, held: Object, is_resized: bool) -> None:
        parts = self._parts
        if not held.number and held not in parts.tracked:
            # Globals point to each other from the start.
            for each in self._objects.recorded:
                if each.born == held.born and each not in parts.tracked:
                    parts.track(each)
        tracked = parts.tracked.get(held) or parts.track(held)
        area = _Area(held.address, held.address + held.size_at(self._state.step), [tracked])
        for replaced in self._outside.place(area):
            if replaced.tracked != [tracked]:
                parts.changed(replaced.tracked[0].held)
        if held.defined and not is_resized and self._first <= held.freed:
            parts.written(tracked, 0, held.defined, is_write=False)

    def _expect_leaves(self, frames: list[int]) -> None:
        batch = self._batch
        if frames and not self._leaves:
            rows = np.flatnonzero(np.asarray(batch.kind) == Kind.LEAVE)
            self._leaves = dict(
                zip(np.asarray(batch.frame)[rows].tolist(), rows.tolist(), strict=True)
            )
        for frame in filter(self._leaves.__contains__, frames):
            heappush(self._leaving, (self._leaves[frame], frame))
        frames.clear()

    def _leave_until(self, row: int) -> None:
        while self._leaving and self._leaving[0][0] < row:
            at, frame = heappop(self._leaving)
            if self._batch.flag[at] != Via.EXIT:
                self._advance(at)
                self._parts.changed(frame)
                self._expect_leaves(self._parts.new_frames)

    def _written(self, areas: _Areas, row: int, low: int, high: int) -> Tracked | None:
        """Gives the first that was written."""
        batch, first = self._batch, None
        for area in areas.all[areas.around(low, high)]:
            for tracked in area.tracked or self._allocated(area, row):
                held, form = tracked.held, tracked.form
                start, end = low - held.address, high - held.address
                if end <= 0 or start >= held.size or held.freed < self._first:
                    continue
                first, key = first or tracked, start << 4 | batch.size[row]
                if (
                    low == batch.addr[row]
                    and end - start == batch.size[row]
                    and not tracked.readers
                ):
                    # Most stores are of one whole number that has been spelled before.
                    if key not in form.touched:
                        form.touched[key] = list(form.leaves(start, end))
                    leaves = form.touched[key]
                    if (
                        len(leaves) == 1
                        and leaves[0][0] == start
                        and leaves[0][1].size == end - start
                    ):
                        leaf = leaves[0][1]
                        if text := leaf.texts.get(batch.value[row]):
                            step = batch.step[row]
                            self._parts.add(
                                (tracked.number, start, leaf.number, step, text, NONE, 0, 1)
                            )
                            continue
                self._advance(row)
                self._parts.written(tracked, max(start, 0), min(end, held.size))
        return first

    def _allocated(self, area: _Area, row: int) -> Iterator[Tracked]:
        """An array of run-time size is known only once its bounds and its address are stored."""
        self._advance(row)
        owner = self._parts.values.describe(self._batch.addr[row]).owner
        at = owner and owner.activation
        for block in self._parts.values.addresses.blocks(at.frame, at.sp, at.pc) if at else ():
            if at and block.variable and block.type and area.start <= block.address < area.end:
                name = block.variable.name
                area.tracked.append(self._local(at.frame.cfa, block.address, name, block.type))
        return iter(area.tracked)

    def _stored(self, row: int, low: int, high: int, is_users: bool) -> None:
        tracked, state, texts = (
            self._written(self._outside, row, low, high),
            self._state,
            self._texts,
        )
        if tracked is None or self._batch.step[row] <= self._first:
            return
        self._advance(row)
        held, low = tracked.held, max(low, tracked.held.address)
        if is_users:
            old = self._batch.old[row]
            words = self._stores.by_instruction(state.innermost(), held, low, high - low, old)
        else:
            words = self._stores.to_part(held, low, min(high, held.address + held.size) - low)
        sentence = texts[f"Writes {words.reason}."] if is_users else 0
        self.told.add([state.step, texts[words.target], texts[words.value], sentence])
