"""See what a C program does to its stack: `tracer.run("prog.c", flags="-m32")`."""

from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from tracer.api.bounding import assert_bound as assert_bound
    from tracer.api.bounding import bound as bound
    from tracer.api.checking import check as check
    from tracer.api.checking import why as why
    from tracer.api.comparing import diff as diff
    from tracer.api.comparing import diff_data as diff_data
    from tracer.api.drawing import frames as frames
    from tracer.api.drawing import stack as stack
    from tracer.api.exporting import export as export
    from tracer.api.gates import assert_budget as assert_budget
    from tracer.api.gates import assert_snapshot as assert_snapshot
    from tracer.api.gates import snapshot as snapshot
    from tracer.api.gates import usage as usage
    from tracer.api.reporting import assert_report as assert_report
    from tracer.api.reporting import report as report
    from tracer.api.secrets import assert_no_residue as assert_no_residue
    from tracer.api.secrets import residue as residue
    from tracer.api.stack_bugs import assert_no_bugs as assert_no_bugs
    from tracer.api.tracing import load as load
    from tracer.api.tracing import run as run
    from tracer.api.viewing import view as view
    from tracer.errors import TracerError as TracerError
    from tracer.render.check.finding import Finding as Finding
    from tracer.trace.calls import Call as Call
    from tracer.trace.event import Event as Event
    from tracer.trace.trace import Trace as Trace
    from tracer.version import __version__ as __version__

# Imported on first use, so that a command or a pytest run pays only for what it needs.
_HOMES = {
    "Call": "tracer.trace.calls",
    "Event": "tracer.trace.event",
    "Finding": "tracer.render.check.finding",
    "Trace": "tracer.trace.trace",
    "TracerError": "tracer.errors",
    "assert_bound": "tracer.api.bounding",
    "bound": "tracer.api.bounding",
    "check": "tracer.api.checking",
    "assert_budget": "tracer.api.gates",
    "assert_no_bugs": "tracer.api.stack_bugs",
    "assert_no_residue": "tracer.api.secrets",
    "assert_snapshot": "tracer.api.gates",
    "diff": "tracer.api.comparing",
    "diff_data": "tracer.api.comparing",
    "export": "tracer.api.exporting",
    "frames": "tracer.api.drawing",
    "load": "tracer.api.tracing",
    "assert_report": "tracer.api.reporting",
    "report": "tracer.api.reporting",
    "residue": "tracer.api.secrets",
    "run": "tracer.api.tracing",
    "snapshot": "tracer.api.gates",
    "stack": "tracer.api.drawing",
    "usage": "tracer.api.gates",
    "view": "tracer.api.viewing",
    "why": "tracer.api.checking",
}
__all__ = sorted(_HOMES)
_HOMES["__version__"] = "tracer.version"


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'tracer' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
