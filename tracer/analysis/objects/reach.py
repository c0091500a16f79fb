"""Which objects the frames and the globals lead to at one moment."""

from collections.abc import Iterator

import numpy as np

from tracer.analysis.addresses import Addresses, CallStack
from tracer.analysis.objects.model import Object, Standing
from tracer.analysis.objects.table import Objects
from tracer.analysis.objects.variables import PointerVariables
from tracer.analysis.rows import frame_rows
from tracer.trace.state import State


def written_bytes(state: State, held: Object, size: int, offset: int = 0) -> bytes:
    """A flag for some bytes of an object: whether each has a value. It needs `writers`."""
    defined = min(max(held.defined - offset, 0), size)
    marks = state.written_since(held.born, held.address + offset + defined, size - defined)
    return b"\1" * defined + marks


class Reach:
    """Any aligned word counts as a pointer, since a program may keep one in an integer."""

    def __init__(self, objects: Objects, addresses: Addresses, state: State, step: int) -> None:
        self._objects, self._addresses, self._state, self._step = objects, addresses, state, step
        self._existing = objects.existing(step)
        self._links: dict[Object, list[Object]] = {}
        spans = sorted((each.address, each.size_at(step)) for each in self._existing)
        self._starts, self._sizes = np.array(spans, np.uint64).reshape(-1, 2).T.copy()

    def standings(self, stack: CallStack, variables: PointerVariables) -> dict[Object, Standing]:
        """Each object comes before those that it leads to. Constants and freed blocks are left
        out unless something points to them."""
        found: dict[Object, Standing] = {}
        existing, step = self._existing, self._step
        variable = [each for each in existing if not each.number and not each.is_constant]
        blocks = [each for each in existing if each.number and step < each.freed]
        if len(variable) < len(existing):
            self._follow(list(self._from_frames(stack, variables)), "live", found)
        self._follow(variable, "live", found)
        self._follow([each for each in blocks if step < each.last_use], "live", found)
        self._follow([each for each in blocks if each not in found], "lost", found)
        # A list reads from its head, wherever the frames point into it.
        inner = {target for each in found if each.number for target in self._links[each]}
        ordered: dict[Object, Standing] = {}
        self._follow(
            sorted(found, key=lambda each: each in inner or not each.number), "live", ordered
        )
        return {
            each: found[each] for each in sorted(ordered, key=lambda each: found[each] == "lost")
        }

    def _targets(self, address: int, written: bytes) -> list[Object]:
        """What the written words of a range point into."""
        word = self._state.arch.word
        skip = -address % word
        count = max(len(written) - skip, 0) // word
        words = np.frombuffer(self._state.read(address + skip, count * word), f"<u{word}")
        if count > 16 and len(self._starts):
            nearest = np.searchsorted(self._starts, words, "right") - 1
            places = np.flatnonzero(words - self._starts[nearest] <= self._sizes[nearest]).tolist()
        else:
            places = list(range(count))
        values = (int(words[n]) for n in places if written[skip + n * word])
        return [held for held in map(self._recorded_at, filter(None, values)) if held]

    def _recorded_at(self, address: int) -> Object | None:
        return self._objects.recorded_at(address, self._step)

    def _follow(
        self, roots: list[Object], standing: Standing, found: dict[Object, Standing]
    ) -> None:
        pending = roots[::-1]
        while pending:
            if (each := pending.pop()) in found:
                continue
            found[each] = "freed" if each.freed <= self._step else standing
            if each not in self._links:
                size = each.size_at(self._step) * (self._step < each.freed)
                self._links[each] = self._targets(
                    each.address, written_bytes(self._state, each, size)
                )
            pending += reversed(self._links[each])

    def _from_frames(self, shown: CallStack, variables: PointerVariables) -> Iterator[Object]:
        state = self._state
        running = CallStack.of(state)
        others = (each for each in [running, *CallStack.waiting(state)] if each != shown)
        for stack in (shown, *others):
            for number, frame in enumerate(stack.frames):
                if not frame.function.user:
                    continue
                for row in frame_rows(self._addresses.activation(frame, *stack.position(number))):
                    if row.label.role not in ("padding", "return_address") and not row.idle:
                        since, address = frame.step * (row.offset < 0), frame.cfa + row.offset
                        written = state.written_since(since, address, row.size)
                        yield from self._targets(address, written)
        function = running.frames[-1].function if running.frames else None
        named = variables.in_registers(function, running.pc) if function and function.user else []
        for register in (*(each.register for each in named), *state.arch.callee_saved):
            if held := self._recorded_at(state.register(register)):
                yield held
