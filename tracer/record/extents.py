"""The stacks whose ranges a program stated, and those that it overflowed."""

from dataclasses import dataclass, field

from tracer.notices import Notice, Topic

KINDS = ("main", "thread", "signal", "coroutine")
_FIXES = {
    "main": "--stack-size gives a larger one",
    "thread": "give the thread a larger one, or use less",
    "signal": "give sigaltstack a larger one, or use less",
    "coroutine": "give makecontext a larger one, or use less",
}


@dataclass(frozen=True)
class Extent:
    """The memory that was set aside for a stack, without guard pages."""

    kind: str
    """One of `KINDS`."""
    start: int
    end: int
    """A thread's thread-local storage lies just below this."""
    step: int = field(default=0, compare=False)
    """When a frame first opened on it."""

    @property
    def size(self) -> int:
        return self.end - self.start


@dataclass(frozen=True)
class Overflow:
    """The first instruction that took the stack pointer, or its red zone, below a stack."""

    stack: Extent
    thread: int
    step: int
    pc: int
    sp: int
    """How far it went."""

    @property
    def notice(self) -> Notice:
        kind = self.stack.kind
        name = f"{kind} stack" if kind in ("signal", "coroutine") else "stack"
        cause = f"thread {self.thread} overflowed its {name} of {self.stack.size:,} bytes"
        return Notice(Topic.OVERFLOW, f"thread {self.thread}'s {name}", cause, _FIXES[kind])


@dataclass(frozen=True)
class StackTable:
    by_end: dict[int, list[Extent]] = field(default_factory=dict)
    """Memory may serve as one stack after another."""
    overflows: list[Overflow] = field(default_factory=list)

    def add(self, extent: Extent) -> None:
        self.by_end.setdefault(extent.end, []).append(extent)

    def find(self, end: int, step: int) -> Extent | None:
        """The stack that ended at an address at some step."""
        return next((e for e in reversed(self.by_end.get(end, ())) if e.step <= step), None)
