"""`tracer.run` and `tracer.load`."""

from pathlib import Path
from typing import Unpack

from tracer import launch
from tracer.api.options import Options, StrPath, host_for, request_for
from tracer.trace.files import open_trace
from tracer.trace.trace import Trace


def run(*targets: StrPath, output: StrPath | None = None, **options: Unpack[Options]) -> Trace:
    """Build and trace source files, or trace an ELF file. `output` also stores the trace.

    A crash or a limit is no exception: see `Trace.outcome`. Ctrl-C raises KeyboardInterrupt.
    """
    request, host = request_for(targets, options), host_for(options)
    if output is None or request.is_stored:
        trace = launch.trace_of(request, host)
        if output is not None:
            trace.save(output)
        return trace
    launch.unless_interrupted(launch.store(request, host, Path(output)))
    return load(output)


def load(path: StrPath) -> Trace:
    """Open a stored trace."""
    return open_trace(Path(path))
