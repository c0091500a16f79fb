"""`tracer.residue` and its assertion."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Unpack

from tracer import launch
from tracer.analysis.residue.model import ResidueReport
from tracer.analysis.residue.search import search
from tracer.analysis.residue.secret import Secret
from tracer.analysis.residue.watch import Watch
from tracer.analysis.verdict import Expectation, ExpectedStatus
from tracer.api.assertions import require
from tracer.api.options import Options, StrPath, host_for
from tracer.api.targets import resolve
from tracer.errors import UsageError
from tracer.host import Host
from tracer.record.events import Detail
from tracer.render.residue import residue_lines
from tracer.render.terminal import Terminal
from tracer.trace.trace import Trace


def residue(
    *targets: StrPath,
    after: str,
    secret: str,
    expect_status: ExpectedStatus | None = None,
    expect_refused: str | Sequence[str] = (),
    **options: Unpack[Options],
) -> ResidueReport:
    """What `secret`, as in "key:32", leaves in the dead stack at each return of `after`."""
    expected = Expectation.of(expect_status, expect_refused)
    return report_of(resolve(targets, options), host_for(options), after, secret, expected)


def assert_no_residue(
    *targets: StrPath,
    after: str,
    secret: str,
    expect_status: ExpectedStatus | None = None,
    expect_refused: str | Sequence[str] = (),
    **options: Unpack[Options],
) -> None:
    """Raise AssertionError unless `tracer residue` would pass."""
    __tracebackhide__ = True
    expected = Expectation.of(expect_status, expect_refused)
    report = report_of(resolve(targets, options), host_for(options), after, secret, expected)
    require(report.verdict, residue_lines(report, Terminal()))


def report_of(
    request: launch.Request | Trace, host: Host, after: str, secret: str, expected: Expectation
) -> ResidueReport:
    named = Secret.parse(secret)
    if isinstance(request, Trace) or request.is_stored:
        raise UsageError(
            "a trace cannot be run again with another secret", "Give the program or its sources."
        )
    if request.world.allow_write:
        raise UsageError(
            "`residue` runs the program with a changed secret, so it lets it write no real file",
            "Give --allow-read in place of --allow-write: what it writes there stays private.",
        )
    given = request.settings
    # The compiler's warnings quote source lines, which may hold the secret.
    with launch.repeatable(request, Host(host.stdin, progress=host.progress)) as repeat:

        def record(watch: Watch, detail: Detail, max_steps: int | None) -> Trace:
            limit = max_steps or given.max_steps
            settings = replace(given, detail=detail, max_steps=limit, objects=False, probe=watch)
            return repeat(settings, watch.start)

        return search(record, after, named, expected)
