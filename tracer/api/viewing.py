"""`tracer.view`. It records no more of a run than its page can use."""

from contextlib import suppress
from dataclasses import replace
from typing import Unpack

from tracer import launch
from tracer.analysis.moment import Where
from tracer.api.options import Options, host_for
from tracer.api.picking import in_a_process
from tracer.api.targets import Target, resolve
from tracer.errors import LimitError
from tracer.host import Host
from tracer.record.events import Batch, Detail
from tracer.render.page.document import Page
from tracer.render.page.pages import run_page
from tracer.render.page.window import ENDLESS, NARROW, Scope, TooLong, Window
from tracer.trace.processes import Processes
from tracer.trace.spool import Spool
from tracer.trace.trace import Trace

_AFTERMATH = 5_000_000
"""Steps to record past the window: layouts are drawn from whole calls."""
_IN_MEMORY, _PLAIN = 8 << 20, 256 << 20
"""Bytes of events. The page's tables need the memory, and it reads the events several times."""


def view(
    *targets: Target,
    first: int = 0,
    last: int = ENDLESS,
    function: str | None = None,
    **options: Unpack[Options],
) -> Page:
    """The interactive page of a trace, or of what `tracer.run` takes.

    `first`, `last` and `function` are the command's --from, --to and --function.
    """
    window, source = Window(first, last, function), resolve(targets, options)
    if isinstance(source, Trace):
        return run_page(shown_part(source, window), window)
    request = replace(source, world=replace(source.world, tty=options.get("tty", True)))
    return run_page(shown_part(record(request, host_for(options), window), window), window)


def shown_part(trace: Trace, window: Window, fix: str = NARROW) -> Trace:
    """A page shows one execution: the first that has user code in the window."""
    if len(trace.executions) == 1:
        return trace

    def look(part: Trace) -> None:
        # One that is too long is still the one to show, so `run_page` refuses it.
        with suppress(TooLong):
            Scope.of(part, window, fix)

    return in_a_process(trace, Where("function"), look)[0]


def record(
    request: launch.Request, host: Host, window: Window, fix: str = NARROW, process: bool = False
) -> Trace:
    """Refuses as soon as the window proves too large, and stops some way past its end.

    That is judged by the first execution, unless the user names a `process`.
    """
    request = request.with_detail(Detail.STEPS)
    if request.is_stored:
        return launch.trace_of(request, host, "the page")
    keeper = _Keeper(window, fix, not process, request.max_size)

    def progress(steps: int | None) -> None:
        host.progress(steps)
        if steps and keeper.scope and steps > keeper.scope.last + _AFTERMATH:
            raise LimitError("the page needs no more of the run")
        if steps and keeper.spool.size > request.max_size:
            raise LimitError(f"the trace grew past {request.max_size:,} bytes", "Raise --max-size.")

    _, recording = launch.fold(
        request, replace(host, progress=progress), keeper.start, objects=True
    )
    return Trace(keeper.processes.program, recording, keeper.spool.batches, keeper.processes)


class _Keeper:
    def __init__(self, window: Window, fix: str, counts: bool, max_size: int) -> None:
        self.spool = Spool(_IN_MEMORY, min(_PLAIN, max_size // 8))
        self.scope: Scope | None = None
        self._window, self._fix, self._counts = window, fix, counts

    def start(self, processes: Processes) -> "_Keeper":
        self.processes, self.scope = processes, Scope(processes.program, self._window, self._fix)
        return self

    def feed(self, batch: Batch) -> None:
        assert self.scope is not None
        if self._counts and not batch.execution:
            self.scope.feed(batch)
        self.spool.write(batch)
