"""What firmware needs of its one stack, with the handlers that may interrupt each other."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from tracer.code.graph.assumptions import Assumptions
from tracer.code.graph.linking import Pointer
from tracer.code.graph.module import Module

# What the linker scripts of CMSIS, of chips' vendors and of C libraries call the stack.
_EDGES = (
    ("__StackTop", "__StackLimit"),
    ("_estack", "_sstack"),
    *((f"{a}stack_top{b}", f"{a}stack_bottom{b}") for a in ("__", "_") for b in ("", "__")),
    *((f"{a}stack_end{b}", f"{a}stack_start{b}") for a in ("__", "_") for b in ("", "__")),
)
_SIZES = (
    *("_Min_Stack_Size", "__stack_size__", "__stack_size", "_stack_size", "__STACK_SIZE"),
    *("_STACK_SIZE", "STACK_SIZE", "__StackSize", "Stack_Size"),
)


class Share(NamedTuple):
    name: str
    at_least: int
    is_open: bool


class StackSize(NamedTuple):
    size: int
    symbols: tuple[str, ...]


@dataclass(frozen=True)
class Total:
    shares: tuple[Share, ...]
    """The main program, then the handlers that are open at once at the worst moment."""
    is_open: bool
    is_stated: bool
    """Whether an assumption limits the nesting. If not, every handler may interrupt every other."""
    stack: StackSize | None

    @property
    def at_least(self) -> int:
        return sum(share.at_least for share in self.shares)

    @property
    def bound(self) -> int | None:
        return None if self.is_open else self.at_least

    @property
    def margin(self) -> int | None:
        return None if self.stack is None or self.is_open else self.stack.size - self.at_least


def total_of(
    program: Module, base: Share, handlers: Mapping[Pointer, Share], assumptions: Assumptions
) -> Total:
    """Handlers of one priority cannot interrupt each other."""
    entries = (
        [
            (Pointer(program, h.address), h.priority)
            for h in program.vectors.handlers
            if not h.is_reset
        ]
        if program.vectors
        else [(each, None) for each in handlers]
    )
    levels: dict[object, Share] = {}
    is_stated = False
    for number, (function, fixed) in enumerate(entries):
        if function not in handlers:
            continue
        stated = None if fixed is not None else assumptions.about("priority", function)
        is_stated |= bool(stated)
        level: object = stated.amount if stated else (number,)
        # One that never returns, such as a default handler, is where the program ends.
        if not stated and program.code.extent(function.address):
            level = level if program.summary(function.address).returns else function
        levels[level] = max(handlers[function], levels.get(level, handlers[function]), key=_bytes)
    nested = sorted(levels.values(), key=_bytes, reverse=True)
    if nesting := assumptions.about("nesting") if handlers else None:
        del nested[nesting.amount :]
    is_open = any(share.is_open for share in (base, *handlers.values()))
    return Total((base, *nested), is_open, is_stated or bool(nesting), stack_size(program))


def stack_size(program: Module) -> StackSize | None:
    value = program.symbols.table.value
    for top, bottom in _EDGES:
        if (high := value(top)) is not None and (low := value(bottom)) is not None and high != low:
            return StackSize(abs(high - low), (top, bottom))
    # A variable of the program's own may have such a name.
    sizes = (
        (value(name), name)
        for name in _SIZES
        if not any(e.type for e in program.symbols.table.named(name))
    )
    return next((StackSize(size, (name,)) for size, name in sizes if size), None)


def _bytes(share: Share) -> int:
    return share.at_least
