# cython: boundscheck=False, wraparound=False
"""The calls that a page shows: those of user code, and the first of each nest of library calls.

_calls.pyi describes the classes.
"""

import cython
import numpy as np
from cython.cimports.libc.stdint import int32_t, int64_t, uint64_t
from cython.cimports.libc.stdlib import free
from cython.cimports.tracer.record import _model as m
from cython.cimports.tracer.render.page._stores import Log, held
from cython.cimports.tracer.trace._replay import Frame

from tracer.record.events import Via
from tracer.render.page.packing import NONE, exact
from tracer.trace.state import OpenFrame

_NEVER = cython.declare(int64_t, (1 << 31) - 1)
_MOST_BYTES = 1 << 16
_VIAS = cython.declare(list, list(Via))


class Subject:
    def __init__(self, label, offset, size, row=None, number=0):
        self.row, self.number = row, number
        self.offset, self.end, self.size = (
            exact(offset),
            exact(offset + size),
            min(size, _MOST_BYTES),
        )
        self.key = id(self)
        if label is None:
            return
        self.is_linkage = label.role in ("return_address", "saved_register")
        is_variable = label.role in ("local", "parameter", "argument", "dynamic")
        is_whole = label.start == offset and not (label.fields or label.out_of_scope)
        if not is_variable or not is_whole or label.type is None or (row and row.idle):
            return
        plain = label.type.plain
        if plain.kind in ("base", "enum") and plain.size == size <= 8:
            self.scalar, self.scalar_key = plain, id(plain)
        elif plain.kind == "array" and not plain.inner.plain.character:
            self.stride = min(plain.inner.size, self.size)


class Shape:
    def __init__(self, rows):
        self.rows = rows
        if rows:
            self.top = cython.cast(Subject, rows[0]).end
            self.bottom = cython.cast(Subject, rows[len(rows) - 1]).offset

    def find(self, offset):
        low: cython.Py_ssize_t = 0
        high: cython.Py_ssize_t = len(self.rows)
        while low < high:
            middle: cython.Py_ssize_t = (low + high) >> 1
            if cython.cast(Subject, self.rows[middle]).offset > offset:
                low = middle + 1
            else:
                high = middle
        return low


NO_SHAPE = Shape([])
_NO_SHAPE = cython.declare(Shape, NO_SHAPE)


class Kind:
    def __init__(self, name, text, fitted, is_thunk):
        self.name, self.text, self.fitted, self.is_thunk = name, text, fitted, is_thunk
        if fitted:
            layout, model = fitted.layout, fitted.facts.model
            self.low, self.high = (
                exact(layout.slots[len(layout.slots) - 1].offset),
                layout.slots[0].end,
            )
            self.fp_offset = exact(layout.fp_offset or 0)
            self.allocates, self.realigns = bool(model.block_starts), bool(model.realignment)


class Call:
    def __dealloc__(self):
        free(self.versions)

    @property
    def name(self):
        return self.kind.name

    @property
    def via(self):
        return self.held.via

    @property
    def is_apart(self):
        return self.held.is_first and self.parent is not None

    @property
    def frame(self):
        frame: cython.pointer[Frame] = cython.address(self.held)
        if self.opened is None:
            function, via = self.chain.functions[frame.function], _VIAS[frame.via]
            depth = cython.cast(object, self.above) if self.above >= 0 else None
            place = frame.caller_pc, frame.caller_sp, depth, frame.next_free
            self.opened = OpenFrame(frame.id, function, frame.cfa, via, frame.step, *place)
        return self.opened


class Chain:
    def __len__(self):
        return len(self.calls)

    @cython.boundscheck(True)
    @cython.wraparound(True)
    def __getitem__(self, index):
        if isinstance(index, slice):
            return [call.frame for call in self.calls[index]]
        return self.calls[index].frame


class Calls:
    def __init__(self, state, describe):
        self.state, self.describe = state, describe
        self.by_frame, self.kinds, self.by_cfa = {}, {}, []
        self.log = Log(
            "number", "parent", "function", "name", "user", "cfa", "caller_sp", "site", "entered",
            "left", "label", "result", "signal", "apart",
        )  # fmt: skip

    def take(self):
        for call in self.by_cfa:
            self._log(call)
        columns = self.log.take()
        order = np.argsort(columns.pop("number"))
        return {name: column[order] for name, column in columns.items()}

    def adopt(self):
        """Take on the frames that are already open."""
        state = self.state
        waiting = [(chain, thread) for chain, thread, *_ in state.waiting_chains()]
        for chain, thread in [*waiting, (state.chain(state.thread), state.thread)]:
            parent: Call = None
            for *_, slot in chain:
                parent = (
                    self._add(state.frames + cython.cast(int32_t, slot), parent, 0, thread)
                    or parent
                )
        return list(self.by_cfa)

    def enter(self, parent, moment):
        """None if the frame is folded into another call. The state stands just after its ENTER."""
        frame: cython.pointer[Frame] = self.state.frames + self.state.top
        earlier: Call = self.handing_on
        self.handing_on = None
        if earlier is not None and not self.state.is_user[frame.function]:
            # To its caller, a library function and those that it jumps to are one.
            earlier.held.id, earlier.opened = frame.id, None
            self.by_frame[frame.id] = earlier
            return None
        if earlier is not None:
            self.end(earlier, moment)
        return self._add(frame, parent, moment, self.state.thread)

    def leaving(self, frame, via):
        """The call that is to `end` with a frame, if any is."""
        call: Call = self.by_frame.pop(frame)
        if call.held.id != frame:
            return None
        if via == m.VIA_TAIL and not call.is_user:
            self.handing_on = call
            return None
        return call

    def end(self, call, moment):
        call.left, call.is_open = moment, False
        call.chain.calls.pop()
        position: cython.Py_ssize_t = self.find(call.held.cfa)
        while self.by_cfa[position] is not call:
            position += 1
        del self.by_cfa[position]
        return self._log(call)

    def find(self, address):
        low: cython.Py_ssize_t = 0
        high: cython.Py_ssize_t = len(self.by_cfa)
        # Most addresses are near the innermost frame, which mostly comes last.
        if high > 4 and cython.cast(Call, self.by_cfa[high - 4]).held.cfa > address:
            low = high - 3
        while low < high:
            middle: cython.Py_ssize_t = (low + high) >> 1
            if cython.cast(Call, self.by_cfa[middle]).held.cfa > address:
                low = middle + 1
            else:
                high = middle
        return low

    def owner(self, running, address):
        """The user's call that has a row for an address, or None."""
        if running is not None and _has_row(running, address):
            return running
        position: cython.Py_ssize_t = self.find(address)
        near: cython.Py_ssize_t
        for near in range(min(position, len(self.by_cfa) - 1), max(position - 2, -1), -1):
            if _has_row(self.by_cfa[near], address):
                return self.by_cfa[near]
        return None

    def _add(self, frame, parent, moment, thread):
        is_user: cython.bint = self.state.is_user[frame.function]
        is_nested: cython.bint = parent is not None and not is_user and not parent.is_user
        kind: Kind = None if is_nested else self._kind(frame)
        if is_nested or (parent is not None and kind.is_thunk):
            self.by_frame[frame.id] = parent
            return None
        call: Call = Call.__new__(Call)
        if parent is None:
            call.chain = Chain.__new__(Chain)
            call.chain.calls, call.chain.thread = [], thread
            call.chain.functions = self.state.functions
            if thread and not is_user:
                kind = self.describe(frame.function, frame.cfa, f"thread {thread}")
        else:
            call.chain = parent.chain
        call.number, call.kind, call.parent, call.is_user = self.count, kind, parent, is_user
        call.held, call.shape, call.is_open = frame[0], _NO_SHAPE, True
        # A copy is in no list of free frames, so that field can hold its slot.
        call.held.next_free = frame - self.state.frames
        call.above = held(frame.base - frame.cfa) if frame.base else -1
        call.entered, call.left = moment, _NEVER
        call.label, call.label_text, call.result = kind.name, kind.text, ""
        self.count += 1
        self.by_frame[frame.id] = call
        call.chain.calls.append(call)
        self.by_cfa.insert(self.find(frame.cfa - 1), call)
        return call

    def _kind(self, frame):
        kind: Kind = self.kinds.get(frame.function)
        if kind is None:
            kind = self.kinds[frame.function] = self.describe(frame.function, frame.cfa, "")
        if not kind.realigns:
            return kind
        key = frame.function, frame.cfa
        if key not in self.kinds:
            self.kinds[key] = self.describe(frame.function, frame.cfa, "")
        return self.kinds[key]

    def _log(self, call):
        frame: cython.pointer[Frame] = cython.address(call.held)
        by_user: cython.bint = call.parent is not None and call.parent.is_user
        row: int64_t[14] = [
            call.number, NONE if call.parent is None else call.parent.number, frame.function,
            call.kind.text, call.is_user, held(frame.cfa), held(frame.caller_sp),
            held(frame.caller_pc) if by_user else NONE, call.entered, call.left, call.label_text,
            call.result_text, frame.via == m.VIA_SIGNAL, frame.is_first and call.parent is not None,
        ]  # fmt: skip
        return self.log.add(row)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _has_row(call: Call, address: uint64_t) -> cython.bint:
    offset: int64_t = address - call.held.cfa
    return call.is_user and call.shape.bottom <= offset < call.shape.top
