"""The calls that a page shows: those of user code, and the first of each nest of library calls."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tracer.analysis.addresses import CallStack
from tracer.analysis.layout.labels import FittedLayout
from tracer.analysis.layout.layouts import Layouts
from tracer.analysis.layout.model import Slot
from tracer.record.events import Via
from tracer.record.recording import Function
from tracer.render.listing.arguments import CallSpeller
from tracer.render.listing.calls import bare_name
from tracer.render.page.packing import NONE, Pool, Table, exact
from tracer.trace.state import OpenFrame, State

_NEVER = 1 << 31


@dataclass(eq=False, slots=True)
class Call:
    number: int
    name: str
    frame: OpenFrame
    function: int
    fitted: FittedLayout | None
    """For a user's call, its layout: one object for all calls that are laid out alike."""
    parent: "Call | None"
    chain: list[OpenFrame]
    """The open frames of its thread or coroutine, outermost first. All their calls share it."""
    above: int | None
    """The bytes from the outermost user frame down to this one; None outside user code."""
    extent: tuple[int, int] | None
    """For a user's call, the addresses that its layout covers."""
    pc: int = 0
    """Where it is."""
    open: bool = True
    arguments: str | None = None
    result: str = ""

    @property
    def label(self) -> str:
        """`add(x=3, y=5)`."""
        return self.name if self.arguments is None else f"{bare_name(self.name)}({self.arguments})"


class Calls:
    """Each method expects the state to stand just after the event in question."""

    def __init__(self, layouts: Layouts, state: State, texts: Pool[str]) -> None:
        self.table = Table(
            "parent", "function", "name", "user", "cfa", "caller_sp", "site", "entered", "left",
            "label", "result",
        )  # fmt: skip
        self.by_frame: dict[int, Call] = {}
        """A frame that is not shown belongs to the call that it is folded into."""
        self._program, self._state, self._texts = layouts.program, state, texts
        self._layouts = layouts
        self._indexes = {(f.name, f.start): n for n, f in enumerate(self._program.functions)}
        self._by_cfa: list[Call] = []
        self._depths: list[int] = []
        """Their CFAs, negated: the calls are in this order, so that a new one mostly comes last."""
        self._handing_on: Call | None = None
        self._spelled: list[OpenFrame] = []
        self._speller = CallSpeller(layouts, state, lambda: self._spelled)

    def adopt(self) -> None:
        """Take on the frames that are already open."""
        for frames in (*self._state.waiting_frames(), self._state.frames()):
            parent = None
            for frame in frames:
                parent = self._add(frame, parent, 0) or parent

    def enter(self, parent: Call | None, moment: int) -> Call | None:
        """None if the frame is folded into another call."""
        frame, earlier = self._state.innermost(), self._handing_on
        self._handing_on = None
        if earlier and not frame.function.user:
            # To its caller, a library function and those that it jumps to are one.
            earlier.frame = replace(earlier.frame, id=frame.id)
            self.by_frame[frame.id] = earlier
            return None
        if earlier:
            self._end(earlier, moment)
        call = self._add(frame, parent, moment, self._state.thread)
        if call:
            self._spelled = call.chain
            arguments = self._speller.arguments()
            if arguments is not None:
                call.arguments = ", ".join(arguments)
                self.table.set(call.number, "label", self._texts[call.label])
        return call

    def leave(self, frame: int, via: int, moment: int) -> Call | None:
        """None if the frame was folded."""
        call = self.by_frame.pop(frame)
        if call.frame.id != frame:
            return None
        if via == Via.TAIL and not call.frame.function.user:
            self._handing_on = call
            return None
        if via == Via.RET:
            self._spelled = call.chain
            value, place = self._speller.result()
            call.result = f"{value} {place}".strip()
            self.table.set(call.number, "result", self._texts[value and f"→ {value}"])
        self._end(call, moment)
        return call

    def stack(self) -> CallStack:
        """The one that runs, about to run its next instruction."""
        running = self._state.running()
        call = self.by_frame.get(running[0][0]) if running else None
        return CallStack(call.chain if call else (), self._state.sp, call.pc if call else 0)

    def near(self, low: int, high: int) -> list[Call]:
        """The calls whose frames or stack arguments may hold some of these addresses."""
        first = bisect_left(self._depths, 1 - high)
        return self._by_cfa[first and first - 1 : bisect_right(self._depths, -low) + 1]

    def _add(
        self, frame: OpenFrame, parent: Call | None, moment: int, thread: int = 0
    ) -> Call | None:
        function = frame.function
        if parent and not function.user and self._is_folded(function, parent):
            self.by_frame[frame.id] = parent
            return None
        index, chain = self._indexes[function.name, function.start], parent.chain if parent else []
        fitted = self._layouts.fitted(index, frame.cfa) if function.user else None
        name = self._program.short_name(function)
        if thread and not parent and not function.user:
            name = f"thread {thread}"
        extent = _extent(fitted.layout.slots, frame.cfa) if fitted else None
        call = Call(len(self.table), name, frame, index, fitted, parent, chain, frame.depth, extent)
        self.by_frame[frame.id] = call
        chain.append(frame)
        position = bisect_right(self._depths, -frame.cfa)
        self._by_cfa.insert(position, call)
        self._depths.insert(position, -frame.cfa)
        places = frame.cfa, frame.caller_sp, frame.caller_pc
        facts = index, self._texts[name], function.user, *map(exact, places)
        self.table.add(
            [parent.number if parent else NONE, *facts, moment, _NEVER, self._texts[name], 0]
        )
        return call

    def _end(self, call: Call, moment: int) -> None:
        self.table.set(call.number, "left", moment)
        call.open = False
        call.chain.pop()
        position = self._by_cfa.index(call, bisect_left(self._depths, -call.frame.cfa))
        del self._by_cfa[position], self._depths[position]

    def _is_folded(self, function: Function, parent: Call) -> bool:
        return not parent.frame.function.user or self._program.model(function).is_thunk


def _extent(slots: Sequence[Slot], cfa: int) -> tuple[int, int]:
    return exact(cfa + slots[-1].offset), exact(cfa + slots[0].end)
