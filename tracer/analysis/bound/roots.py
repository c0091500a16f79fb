"""Where a stack begins: `main`, threads, exported functions, and a vector table's handlers."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from tracer.binary.tables import LOCAL
from tracer.code.graph.graph import CallGraph
from tracer.code.graph.handovers import AT_EXIT, THREADS, Handover
from tracer.code.graph.linking import Pointer
from tracer.code.graph.module import Module
from tracer.errors import TracerError, UsageError

RootKind = Literal["main", "reset", "handler", "thread", "constructor", "exit", "exported", "named"]


class Start(NamedTuple):
    function: Pointer
    kind: RootKind
    unknown: Handover | None = None
    """A call that starts a thread at a function which nothing names. `function` makes the call."""


def has_clients(program: Module) -> bool:
    """Whether it is a library, or sources with no program among them."""
    return not program.vectors and not any(_own_starts(program))


def find_roots(graph: CallGraph, globs: Sequence[str]) -> list[Start]:
    usual: dict[object, Start] = {}
    for start in _usual(graph):
        usual.setdefault(start.unknown or start.function, start)
    if not globs and not usual:
        name = graph.linked.program.image.name
        raise TracerError(f"{name} has no `main` and exports no function", "Name one with --root.")
    named = [function for glob in globs for function in _named(graph, glob)]
    chosen = {each: usual.get(each, Start(each, "named")) for each in named}
    return list((chosen or usual).values())


def _named(graph: CallGraph, glob: str) -> list[Pointer]:
    if found := graph.named(glob):
        return found
    from difflib import get_close_matches

    close = get_close_matches(glob, [each.label for each in graph.named("*")], n=1)
    raise UsageError(
        f"there is no function {glob!r} to start from",
        f"Did you mean {close[0]!r}?" if close else "It may have been inlined, or stripped.",
    )


def _usual(graph: CallGraph) -> Iterator[Start]:
    program = graph.linked.program
    if program.vectors:
        for handler in program.vectors.handlers:
            yield Start(
                Pointer(program, handler.address), "reset" if handler.is_reset else "handler"
            )
    else:
        yield from (Start(Pointer(program, start), "main") for start in _own_starts(program))
        handlers = program.code.target.trap_handlers(program.symbols)
        yield from (Start(Pointer(program, start), "handler") for start in handlers)
    if has_clients(program):
        yield from (Start(function, "exported") for function in _exported(program))
    yield from _handed_over(graph, THREADS, "thread")
    if program.arch.runs:
        constructors = graph.listed((".preinit_array", ".init_array", ".ctors"))
        yield from (Start(function, "constructor") for function in constructors)
        yield from (Start(function, "exit") for function in graph.listed((".fini_array", ".dtors")))
        yield from _handed_over(graph, AT_EXIT, "exit")


def _handed_over(graph: CallGraph, takers: dict[str, int], kind: RootKind) -> Iterator[Start]:
    for handover in graph.handovers.to(takers):
        if handover.functions is None:
            yield Start(handover.caller, kind, handover)
        for function in handover.functions or ():
            is_users = function.module and not function.module.is_library(function.address)
            if is_users or kind == "thread":
                yield Start(function._replace(name=""), kind)


def _own_starts(program: Module) -> Iterator[int]:
    """Firmware's start-up code is its own. A C library's runs before `main`, and is left out."""
    image, main = program.image, program.symbols.find("main")
    has_main = main is not None and not program.symbols.in_plt(main.start)
    if main and has_main:
        yield main.start
    is_program = (
        image.entry and program.is_entry(image.entry) and not program.is_library(image.entry)
    )
    if is_program and not (has_main and image.arch.runs):
        yield image.entry


def _exported(program: Module) -> Iterator[Pointer]:
    is_shared = program.image.relocatable
    table = program.data.dynamic_symbols if is_shared else program.symbols.table
    # The C library that firmware links is not what it exports.
    for symbol in filter(program.user_code.owns, program.user_functions):
        if any(each.binding != LOCAL and not each.hidden for each in table.at(symbol.start)):
            yield Pointer(program, symbol.start, is_resolver=symbol.indirect)
