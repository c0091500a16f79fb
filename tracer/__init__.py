"""See what a C program does to its stack: `tracer.run("prog.c", flags="-m32")`."""

from importlib import import_module

__version__ = "0.1.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tracer.analysis.check.findings import Finding as Finding
    from tracer.analysis.check.run import check as check
    from tracer.analysis.why.history import why as why
    from tracer.api import load as load
    from tracer.api import run as run
    from tracer.comparing import diff as diff
    from tracer.drawing import frames as frames
    from tracer.drawing import stack as stack
    from tracer.errors import TracerError as TracerError
    from tracer.exporting import export as export
    from tracer.gates import assert_budget as assert_budget
    from tracer.gates import assert_snapshot as assert_snapshot
    from tracer.gates import snapshot as snapshot
    from tracer.gates import usage as usage
    from tracer.trace.calls import Call as Call
    from tracer.trace.event import Event as Event
    from tracer.trace.trace import Trace as Trace
    from tracer.viewing import view as view

# Imported on first use, so that a command or a pytest run pays only for what it needs.
_HOMES = {
    "Call": "tracer.trace.calls",
    "Event": "tracer.trace.event",
    "Finding": "tracer.analysis.check.findings",
    "Trace": "tracer.trace.trace",
    "TracerError": "tracer.errors",
    "check": "tracer.analysis.check.run",
    "assert_budget": "tracer.gates",
    "assert_snapshot": "tracer.gates",
    "diff": "tracer.comparing",
    "export": "tracer.exporting",
    "frames": "tracer.drawing",
    "load": "tracer.api",
    "run": "tracer.api",
    "snapshot": "tracer.gates",
    "stack": "tracer.drawing",
    "usage": "tracer.gates",
    "view": "tracer.viewing",
    "why": "tracer.analysis.why.history",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'tracer' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
