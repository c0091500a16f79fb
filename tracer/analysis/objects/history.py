"""Reads a run's objects from its events, and gives each block one type for its whole life."""

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from tracer.analysis.addresses import Addresses, CallStack, Owner
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.literals import is_address
from tracer.analysis.objects.model import NEVER, Object
from tracer.analysis.objects.table import Objects
from tracer.analysis.objects.variables import PointerVariables
from tracer.binary.dwarf.types import VOID, Type, part_at
from tracer.binary.globals import own_globals
from tracer.binary.names import is_standard_template
from tracer.record.allocators import ALLOCATORS
from tracer.record.events import Batch, Detail, Kind, Store, Via
from tracer.trace.state import State
from tracer.trace.trace import Trace

_STEPS_AFTER = 8
"""So many instructions after an allocation are searched for a variable in a register."""
_MOST_LOOKS, _MOST_LOOKS_ONCE_TYPED = 64, 12
_OF_TRACE: "WeakKeyDictionary[Trace, Objects]" = WeakKeyDictionary()


def objects_of(trace: Trace, layouts: Layouts) -> Objects:
    """`trace` is one execution's."""
    if trace not in _OF_TRACE:
        _OF_TRACE[trace] = objects = Objects(trace.program)
        if trace.detail is Detail.STEPS and _may_have_objects(trace):
            reader = _Reader(layouts, objects)
            for batch in trace.history():
                reader.feed(batch)
            reader.finish()
    return _OF_TRACE[trace]


def share_objects(trace: Trace, layouts: Layouts, view: Trace) -> None:
    """`view` has the same run's events, less some that tell of its objects."""
    _OF_TRACE[view] = objects_of(trace, layouts)


def by_user(batch: Batch, rows: NDArray[np.intp], last_step: int) -> NDArray[np.bool_]:
    """Which rows a user instruction made. `last_step` is that of the STEP before the batch."""
    steps = np.asarray(batch.step)
    known = np.append(np.uint64(last_step), steps[np.asarray(batch.kind) == Kind.STEP])
    found = known[np.searchsorted(known, steps[rows], "right") - 1] == steps[rows]
    made: NDArray[np.bool_] = found & (np.asarray(batch.flag)[rows] != Store.KERNEL)
    return made


def _may_have_objects(trace: Trace) -> bool:
    program = trace.program
    files = filter(None, map(program.symbols, program.modules))
    names = (function.name for function in program.functions)
    return any(map(own_globals, files)) or any("alloc" in n or n in ALLOCATORS for n in names)


class _Reader:
    def __init__(self, layouts: Layouts, objects: Objects) -> None:
        program = layouts.program
        self._layouts, self._objects, self._word = layouts, objects, program.arch.word
        self._state = State(program.arch, program.functions)
        self._addresses = Addresses(layouts, self._state)
        self._variables = PointerVariables(layouts)
        self._starts = array("Q")
        self._current: dict[int, Object] = {}
        self._by_number: dict[int, Object] = {}
        self._types: dict[int, Type] = {}
        self._looks = Counter[int]()
        """By a block's number, how often a type was sought for it."""
        self._held: dict[Object, dict[int, Object]] = defaultdict(dict)
        """By an object and an offset in it, a block of doubtful type that it pointed to."""
        self._slot_types: dict[int, Type | None] = {}
        """By the pc of a store, the type of the variable that it writes."""
        self._sites: dict[int, int] = {}
        self._last_step = self._row = 0
        self._newest: Object | None = None

    def feed(self, batch: Batch) -> None:
        kinds = np.asarray(batch.kind)
        steps = np.flatnonzero(kinds == Kind.STEP)
        rows = self._rows_of_interest(batch, kinds, steps)
        sites, self._row = self._sites_in(batch, kinds, steps), 0
        for row, is_users in zip(
            rows.tolist(), by_user(batch, rows, self._last_step).tolist(), strict=True
        ):
            kind = batch.kind[row]
            if kind == Kind.STEP:
                if self._newest and self._is_doubtful(self._newest):
                    self._look_at_variables(batch, row)
            elif kind in (Kind.WRITE, Kind.STORE):
                self._written(batch, row, is_users)
            elif kind == Kind.ALLOC:
                self._allocated(batch, row, self._own_site(batch, row, sites[row]))
            elif kind == Kind.GLOBAL:
                self._declared(batch.addr[row], batch.step[row])
            elif freed := self._current.get(batch.addr[row]):
                freed.freed = freed.last_use = batch.step[row]
                freed.replaced = NEVER if freed.number else freed.freed
        self._state.advance(batch, self._row, len(batch))
        self._last_step = batch.step[int(steps[-1])] if len(steps) else self._last_step

    def finish(self) -> None:
        """A block that no variable pointed to has the type of a member that did."""
        holders = defaultdict(list)
        for holder in self._held:
            holders[holder.number].append(holder)
        pending = list(self._held)
        while pending:
            holder = pending.pop()
            holder.declared = self._types.get(holder.number, holder.declared)
            type = holder.type_for(holder.size)
            for offset, block in self._held[holder].items() if type else ():
                if type and self._offer(block, part_at(type, offset, self._word, "whole").type):
                    pending += holders.get(block.number, ())
        for each in self._objects.recorded:
            each.declared = self._types.get(each.number, each.declared)

    def _rows_of_interest(
        self, batch: Batch, kinds: NDArray[np.uint8], steps: NDArray[np.intp]
    ) -> NDArray[np.intp]:
        chosen, allocations = kinds > Kind.STORE, np.flatnonzero(kinds == Kind.ALLOC)
        if not self._by_number and not len(allocations):
            return np.flatnonzero(chosen)
        stores = np.flatnonzero(kinds == Kind.STORE)
        chosen[stores] = by_user(batch, stores, self._last_step)
        writes = np.flatnonzero((kinds == Kind.WRITE) | (kinds == Kind.STORE))
        starts = np.union1d(np.array(self._starts), np.asarray(batch.addr)[allocations])
        values = np.asarray(batch.value)[writes]
        chosen[writes[starts.take(np.searchsorted(starts, values), mode="clip") == values]] = True
        after = np.append(0, np.searchsorted(steps, allocations))[:, None] + np.arange(_STEPS_AFTER)
        chosen[steps[after[after < len(steps)]]] = True
        return np.flatnonzero(chosen)

    def _sites_in(
        self, batch: Batch, kinds: NDArray[np.uint8], steps: NDArray[np.intp]
    ) -> dict[int, int]:
        """For the row of each allocation, the last user instruction of its thread."""
        threads, pcs, sites = np.asarray(batch.thread), np.asarray(batch.pc), dict[int, int]()
        allocations, stepping = np.flatnonzero(kinds == Kind.ALLOC), threads[steps]
        changes = stepping[np.flatnonzero(np.diff(stepping, prepend=-1))]
        for thread in {*changes.tolist(), *threads[allocations].tolist()}:
            own, made = steps[stepping == thread], allocations[threads[allocations] == thread]
            known = np.append(np.uint64(self._sites.get(thread, 0)), pcs[own])
            sites |= zip(made.tolist(), known[np.searchsorted(own, made)].tolist(), strict=True)
            self._sites[thread] = int(known[-1])
        return sites

    def _own_site(self, batch: Batch, row: int, site: int) -> int:
        """A vector's block counts as allocated where the user's code called the vector."""
        function = self._layouts.program.function_at(site)
        if function and is_standard_template(function.name):
            frames = self._advanced(batch, row).frames()
            for callee, frame in pairwise(reversed(frames)):
                if frame.function.user and not is_standard_template(frame.function.name):
                    return callee.caller_pc
        return site

    def _declared(self, address: int, step: int) -> None:
        # A library that is loaded again keeps the objects that it had.
        if variable := self._objects.global_at(address):
            if variable.born == NEVER:
                variable.born = step
                self._objects.add(variable)
            variable.freed = variable.replaced = NEVER
            self._place(variable, variable.size, step)

    def _allocated(self, batch: Batch, row: int, site: int) -> None:
        address, size, number = batch.addr[row], batch.value[row], batch.old[row]
        step, via, before = batch.step[row], batch.flag[row], self._by_number.get(number)
        if via == Via.RESIZE and before:
            block = before
            block.sizes = block.sizes or [(block.born, block.size)]
            block.sizes.append((step, size))
            block.size = max(block.size, size)
            self._objects.index(block)
        else:
            kept = min(before.size_at(step), size) if before else size * (via != Via.MALLOC)
            block = Object(address, size, number, born=step, defined=kept, site=site)
            self._objects.add(block)
        block.last_use, self._by_number[number], self._newest = step, block, block
        self._place(block, size, step)

    def _place(self, new: Object, size: int, step: int) -> None:
        starts = self._starts
        first, last = (
            bisect_left(starts, new.address),
            bisect_left(starts, new.address + (size or 1)),
        )
        if first and (below := self._current[starts[first - 1]]):
            first -= below.address + below.size_at(step) > new.address
        for start in starts[first:last]:
            if (old := self._current.pop(start)) is not new:
                old.replaced = step
        starts[first:last] = array("Q", [new.address])
        self._current[new.address] = new

    def _holder(self, address: int) -> Object | None:
        position = bisect_right(self._starts, address)
        found = self._current[self._starts[position - 1]] if position else None
        return found if found and address < found.address + found.size else None

    def _written(self, batch: Batch, row: int, is_users: bool) -> None:
        address, block = batch.addr[row], self._current.get(batch.value[row])
        holder = self._holder(address) if batch.kind[row] == Kind.STORE else None
        if holder and holder.number and is_users:
            holder.last_use = batch.step[row]
            if self._is_doubtful(holder):
                self._looks[holder.number] += 1
                self._look_at_variables(batch, row)
        if not block or not block.number or batch.size[row] != self._word:
            return
        if is_users or holder:
            block.last_use = batch.step[row]
        if not holder and is_users and batch.pc[row] in self._slot_types:
            self._offer(block, self._slot_types[batch.pc[row]])
        elif holder and self._types.get(block.number, VOID).size < block.size:
            self._held[holder][address - holder.address] = block
        elif not holder and batch.flag[row] != Store.PUSH and self._is_doubtful(block):
            self._look_at_slot(batch, row, block, is_users)

    def _look_at_slot(self, batch: Batch, row: int, block: Object, is_users: bool) -> None:
        state, address = self._advanced(batch, row), batch.addr[row]
        frame = state.innermost()
        if address < frame.cfa and not is_users:
            return
        is_own = address < frame.cfa
        stack = CallStack([frame], state.sp, state.pc) if is_own else CallStack.of(state)
        owner = self._addresses.describe(stack, address, self._word).owner
        type = owner.label.type if owner and not owner.label.out_of_scope else None
        self._offer(block, type)
        if is_own and owner and self._has_one_slot(state.pc, owner):
            self._slot_types[state.pc] = type
        else:
            self._looks[block.number] += 1

    def _has_one_slot(self, pc: int, owner: Owner) -> bool:
        """Whether an instruction always writes the same bytes of its frame."""
        program, layout = self._layouts.program, owner.activation.fitted.layout
        instruction = program.instruction_at(pc)
        memory = instruction and instruction.memory
        bases = program.arch.sp, program.arch.fp if layout.frame_pointer else None
        return bool(memory and memory.base in bases and not memory.index)

    def _look_at_variables(self, batch: Batch, row: int) -> None:
        state = self._advanced(batch, row)
        if (frame := state.innermost()).function.user:
            for variable in self._variables.in_registers(frame.function, state.pc):
                block = self._current.get(state.register(variable.register))
                if block and block.number and block.freed == NEVER:
                    self._offer(block, variable.type)

    def _advanced(self, batch: Batch, row: int) -> State:
        self._state.advance(batch, self._row, row + 1)
        self._row = row + 1
        return self._state

    def _is_doubtful(self, block: Object) -> bool:
        """Whether a better type may yet come: a pointer may be to a first member, or to bytes."""
        type, looks = self._types.get(block.number), self._looks.get(block.number, 0)
        if type is None:
            return looks < _MOST_LOOKS
        return type.size < block.size and looks < _MOST_LOOKS_ONCE_TYPED

    def _offer(self, block: Object, pointer: Type | None) -> bool:
        """Gives whether the block has taken the type that a pointer points to."""
        if pointer is None or not is_address(pointer) or not pointer.plain.inner.size:
            return False
        new, old = pointer.plain.inner, self._types.get(block.number)
        while new.kind == "qualified":
            new = new.inner
        if old and not (old.size < new.size <= block.size and (new.aggregate or old.size == 1)):
            return False
        self._types[block.number] = new
        return True
