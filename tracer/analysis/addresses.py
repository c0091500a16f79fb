"""What an address is at one moment of a run. Every command asks here."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple, Protocol

from tracer.analysis.blocks import Block, blocks_of
from tracer.analysis.layout.claims import Claim, Rank
from tracer.analysis.layout.labels import FittedLayout
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.model import Label
from tracer.analysis.objects.model import Object
from tracer.binary.dwarf.locations import CFA
from tracer.binary.dwarf.types import UnionChoice
from tracer.record.recording import Function
from tracer.trace.program import Program
from tracer.trace.state import OpenFrame, Reservation, State, Waiting

_INNERMOST = 16
"""So many frames are searched one by one, since a signal handler's may lie anywhere."""


class Memory(Protocol):
    """What is asked of a `State`."""

    @property
    def stacks(self) -> Sequence[tuple[int, int]]: ...
    def read(self, address: int, size: int) -> bytes: ...
    def reservations(self, frame: OpenFrame, sp: int) -> Sequence[Reservation]: ...
    def waiting(self) -> Sequence[Waiting]: ...


class CallStack(NamedTuple):
    """The open frames of a thread or coroutine, outermost first, and where the last one stands."""

    frames: Sequence[OpenFrame]
    sp: int
    pc: int
    thread: int = 0

    @classmethod
    def of(cls, state: State, thread: int | None = None) -> "CallStack":
        """Nothing on a stack changes before its next event, so it stands at that if it is known."""
        if thread is not None and thread != state.thread:
            waiting = (w for w in state.waiting() if w.thread == thread and w.sp is not None)
            return next(map(_of_waiting, waiting), cls((), 0, 0, thread))
        if handler := state.returned_handler:
            # The kernel's signal frame still lies between the stack pointer and the frames.
            return cls(state.frames(), handler.caller_sp, handler.caller_pc, state.thread)
        following, pc = state.upcoming or (None, 0)
        pc = pc if following == state.thread else state.pc
        return cls(state.frames(), state.sp, pc, state.thread)

    @classmethod
    def waiting(cls, state: State) -> "list[CallStack]":
        return list(map(_of_waiting, state.waiting()))

    def position(self, number: int) -> tuple[int, int]:
        """A frame's stack pointer and pc."""
        if number + 1 == len(self.frames):
            return self.sp, self.pc
        callee = self.frames[number + 1]
        return callee.caller_sp, callee.caller_pc


class Activation(NamedTuple):
    """An open user frame where it stands, laid out with what it has allocated by now."""

    frame: OpenFrame
    sp: int
    pc: int
    fitted: FittedLayout

    @property
    def floor(self) -> int:
        """The lowest address that it uses: its stack pointer, or the end of its red zone."""
        layout = self.fitted.layout
        return self.sp - (layout.red_zone if self.frame.cfa - self.sp >= layout.size else 0)

    def place(self, address: int) -> str:
        cfa = self.frame.cfa
        return self.fitted.layout.place(address - cfa, self.sp - cfa)


class Owner(NamedTuple):
    """The user frame that holds an address, and what it keeps there."""

    activation: Activation
    label: Label

    @property
    def frame(self) -> OpenFrame:
        return self.activation.frame


class Description(NamedTuple):
    region: Literal["frame", "library", "below_sp", "outside"]
    """In a user's frame, in another's, in a stack's free part, or in none of these."""
    owner: Owner | None = None
    waiting: CallStack | None = None
    """The other thread or coroutine whose stack it is."""
    held: Object | None = None
    """The heap block or global, if it is outside the stacks."""


class Addresses:
    """Follows `memory` as that advances, and so does `object_at`."""

    def __init__(
        self,
        layouts: Layouts,
        memory: Memory,
        object_at: Callable[[int], Object | None] = lambda _: None,
    ) -> None:
        self._object_at = object_at
        self._layouts, self._memory, self._arch = layouts, memory, layouts.program.arch
        self._with_blocks = lru_cache(1024)(self._fit_blocks)

    def describe(
        self,
        stack: CallStack,
        address: int,
        size: int = 1,
        unions: UnionChoice = "whole",
        changed: int = 0,
    ) -> Description:
        """`stack` is the one that runs. `unions` and `changed` are as for `labels.label_in`."""
        found = self._on(stack, address, size, unions, changed)
        if found.region in ("frame", "library"):
            return found
        if not self.is_on_a_stack(address):
            return found._replace(held=self._object_at(address))
        # The stacks of coroutines may be carved from one another, or from one mapping.
        for other in map(_of_waiting, self._memory.waiting()):
            there = self._on(other, address, size, unions, changed)
            if there.region != "outside" and (there.owner or found.region == "outside"):
                found = there._replace(waiting=other)
        return found

    def describe_write(self, stack: CallStack, address: int, size: int, old: int) -> Description:
        """For the store that the instruction at `stack.pc` has just made, over the value `old`."""
        new = int.from_bytes(self._memory.read(address, min(size, 8)), "little")
        unions = stored_kind(self._layouts.program, stack.pc)
        return self.describe(stack, address, size, unions, new ^ old if size <= 8 else 0)

    def activation(self, frame: OpenFrame, sp: int, pc: int) -> Activation:
        fitted = self._layouts.fitted(frame.function, frame.cfa)
        if fitted.facts.model.block_starts:
            reservations = tuple(self._memory.reservations(frame, sp))
            fitted = self._with_blocks(frame.function, frame.cfa, sp, pc, reservations)
        elif frame.cfa - sp > fitted.layout.size:
            fitted = self._layouts.fitted_at(frame.function, frame.cfa, frame.cfa - sp, 0, ())
        return Activation(frame, sp, pc, fitted)

    def blocks(self, frame: OpenFrame, sp: int, pc: int) -> list[Block]:
        """A user frame's variable-length arrays and `alloca` blocks, from the top down."""
        reservations = self._memory.reservations(frame, sp)
        return self._blocks(frame.function, frame.cfa, sp, pc, reservations)

    def is_on_a_stack(self, address: int) -> bool:
        return any(start <= address < end for start, end in self._memory.stacks)

    def _blocks(
        self, function: Function, cfa: int, sp: int, pc: int, reservations: Sequence[Reservation]
    ) -> list[Block]:
        fitted, registers = self._layouts.fitted(function, cfa), {CFA: cfa, self._arch.sp: sp}
        if fitted.layout.fp_offset is not None:
            registers[self._arch.fp] = cfa + fitted.layout.fp_offset
        return blocks_of(fitted.facts.model, reservations, pc, registers, self._memory.read)

    def _fit_blocks(
        self, function: Function, cfa: int, sp: int, pc: int, reservations: Sequence[Reservation]
    ) -> FittedLayout:
        """Reservations carry their steps, so the same arguments mean the same blocks."""
        blocks = self._blocks(function, cfa, sp, pc, reservations)
        claims = [_claim(block, cfa) for block in blocks]
        if blocks and (room := blocks[-1].arguments):
            claims.append(Claim(Rank.OUTGOING, room.start - cfa, len(room), "outgoing"))
        allocated = sum(block.reserved for block in blocks)
        return self._layouts.fitted_at(function, cfa, cfa - sp, allocated, tuple(claims))

    def _on(
        self, stack: CallStack, address: int, size: int, unions: UnionChoice, changed: int
    ) -> Description:
        frames, number = stack.frames, self._frame_around(stack, address)
        # A function's stack arguments count as its own, though they lie in its caller's frame.
        for n in range(min(number + 1, len(frames) - 1), max(number - 1, -1), -1):
            frame = frames[n]
            if frame.function.user and (n == number or frame.cfa <= address):
                at = self.activation(frame, *stack.position(n))
                label = at.fitted.label(address - frame.cfa, size, at.pc, unions, changed)
                if label.slot and at.floor <= address:
                    return Description("frame", Owner(at, label))
        if number >= 0 and stack.position(number)[0] <= address:
            return Description("library")
        below = any(start <= address < stack.sp <= end for start, end in self._memory.stacks)
        return Description("below_sp" if below else "outside")

    def _frame_around(self, stack: CallStack, address: int) -> int:
        """The number of the frame whose bytes, or red zone, hold an address; or -1."""
        frames = stack.frames
        outer = max(len(frames) - _INNERMOST, 0)
        found = bisect_left(frames, -address, hi=outer, key=lambda frame: -frame.cfa) - 1
        for number in (*reversed(range(outer, len(frames))), found):
            if number >= 0 and address < frames[number].cfa:
                sp, _ = stack.position(number)
                in_a_call = number + 1 < len(frames) and frames[number + 1].cfa == sp
                if sp - (0 if in_a_call else self._arch.red_zone) <= address:
                    return number
        return -1


def stored_kind(program: Program, pc: int) -> UnionChoice:
    """Which members of a union the instruction at `pc` may be storing."""
    instruction = program.instruction_at(pc)
    return "float" if instruction and instruction.floating else "integer"


def _of_waiting(waiting: Waiting) -> CallStack:
    sp = waiting.frames[-1].cfa if waiting.sp is None else waiting.sp
    return CallStack(waiting.frames, sp, waiting.pc, waiting.thread)


def _claim(block: Block, cfa: int) -> Claim:
    where, array = (Rank.DYNAMIC, block.address - cfa, block.size), block.variable
    if array is None:
        return Claim(*where, "dynamic")
    return Claim(*where, "dynamic", array.name, block.type, variable=array, ranges=array.scope)
