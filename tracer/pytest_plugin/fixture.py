"""What the `stack` fixture gives a test."""

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

import pytest

from tracer.analysis.report.limits import LimitOptions
from tracer.analysis.snapshot.model import Level, LevelName
from tracer.analysis.usage.measure import Usage
from tracer.analysis.verdict import Expectation, ExpectedStatus
from tracer.api import gates, tracing
from tracer.api.options import Options, StrPath
from tracer.api.snapshot_gate import verify
from tracer.errors import TracerError
from tracer.linux.entry.returned import CallResult
from tracer.pytest_plugin.ledger import Ledger, snapshot_path
from tracer.record.events import Detail
from tracer.text import printable
from tracer.trace.trace import Trace

if TYPE_CHECKING:
    from tracer.api.bounding import BoundOptions

__tracebackhide__ = True


class Expected(TypedDict, total=False):
    """What a good run may do: see docs/verdicts.md."""

    expect_status: ExpectedStatus | None
    expect_refused: str | Sequence[str]


class Stack:
    """Takes the arguments of `tracer.run`. It builds and runs in the test file's directory."""

    def __init__(self, item: pytest.Item, flags: str, ledger: Ledger) -> None:
        self.flags, self.directory = flags, item.path.parent
        self._item, self._ledger = item, ledger
        self._unnamed = 0
        self._paths: set[Path] = set()

    def __call__(
        self,
        *targets: StrPath,
        expect_status: ExpectedStatus | None = None,
        expect_refused: str | Sequence[str] = (),
        **options: Unpack[Options],
    ) -> "Run":
        options["flags"] = self._with_flags(options.get("flags", ()))
        expected = Expected(expect_status=expect_status, expect_refused=expect_refused)
        return Run(self, targets, options, expected)

    def assert_report(self, data: StrPath | None = None, **limits: Unpack[LimitOptions]) -> None:
        """That `tracer report` passes. With --stack-update, it writes the baseline."""
        from tracer.api import reporting

        with _plainly(), chdir(self.directory):
            result = reporting.report(data, **limits)
            if self._ledger.update and result.judgement.limits.baseline:
                result = reporting.report(data, **limits | {"update": True})
        reporting.require_passed(result, self._accepting())

    def assert_bound(self, *targets: StrPath, **options: "Unpack[BoundOptions]") -> None:
        """As `tracer.assert_bound`. With --stack-update, it writes the baseline."""
        from tracer.api import bounding

        options["flags"] = self._with_flags(options.get("flags", ()))
        with _plainly(), chdir(self.directory):
            report = bounding.bound(*targets, **options)
            if self._ledger.update and report.judgement and report.judgement.limits.baseline:
                report = bounding.bound(*targets, **options | {"update": True})
        bounding.require_passed(report, self._accepting())

    def record(self, targets: Sequence[StrPath], options: Options) -> Trace:
        with _plainly(), chdir(self.directory):
            trace = tracing.run(*targets, **options)
        if notes := "\n".join(map(printable, trace.recording.notes)):
            self._item.add_report_section("call", "tracer notes", notes)
        return trace

    def hold_to_snapshot(self, trace: Trace, name: str, level: LevelName, given: Expected) -> None:
        path = self._claim(name)
        self._ledger.statuses[str(path)] = "failed"
        with _plainly():
            shown = Path(os.path.relpath(path))
            expected = Expectation.of(given["expect_status"], given["expect_refused"])
            result = verify(trace, shown, Level.named(level), self._ledger.update, expected)
        self._ledger.statuses[str(path)] = result.status
        gates.require_passed(result, self._accepting())

    def _with_flags(self, own: str | Sequence[str]) -> list[str]:
        return [*shlex.split(self.flags), *(shlex.split(own) if isinstance(own, str) else own)]

    def _accepting(self) -> str:
        test = f"{os.path.relpath(self._item.path)}::{self._item.nodeid.partition('::')[2]}"
        return shlex.join(["pytest", "--stack-update", test])

    def _claim(self, name: str) -> Path:
        """A test's second snapshot with no name is called 2."""
        self._unnamed += not name
        path = snapshot_path(self._item, name or (str(self._unnamed) if self._unnamed > 1 else ""))
        if path in self._paths:
            pytest.fail(f"this test has two stack snapshots named {name!r}", pytrace=False)
        self._paths.add(path)
        return path


class Run:
    """A traced program. A run that did not do its work fails every assertion."""

    def __init__(
        self, stack: Stack, targets: Sequence[StrPath], options: Options, expected: Expected
    ) -> None:
        self._stack, self._targets, self._options = stack, targets, options
        self._expected = expected
        self.trace = stack.record(targets, options)

    def __repr__(self) -> str:
        return repr(self.trace)

    @property
    def returned(self) -> CallResult:
        """What the function of `entry` returned. If it did not return, the test fails."""
        if self.trace.returned is None:
            ending = self.trace.outcome.message or f"the program exited with {self.trace.status}"
            pytest.fail(f"no function of `entry` returned: {printable(ending)}", pytrace=False)
        return self.trace.returned

    @cached_property
    def usage(self) -> Usage:
        return gates.usage(self.trace)

    def assert_snapshot(
        self, name: str = "", *, level: LevelName = "writes", **expected: Unpack[Expected]
    ) -> None:
        self._stack.hold_to_snapshot(self.trace, name, level, self._expected | expected)

    def assert_budget(self, *budgets: int | str, **expected: Unpack[Expected]) -> None:
        """Each limits every thread ("8K"), a call ("parse()=4K") or a frame ("parse=256")."""
        with _plainly():
            gates.assert_budget(self.trace, *budgets, **self._expected | expected)

    def assert_no_bugs(self, ignore: Sequence[str] = (), **expected: Unpack[Expected]) -> None:
        """That `tracer check` finds nothing. This records each instruction, so it runs anew."""
        from tracer.api.stack_bugs import assert_no_bugs

        trace = self.trace
        if trace.detail < Detail.STEPS:
            trace = self._stack.record(self._targets, self._options | {"detail": "steps"})
        with _plainly():
            assert_no_bugs(trace, ignore, **self._expected | expected)

    def assert_no_residue(self, after: str, secret: str, **expected: Unpack[Expected]) -> None:
        """That `tracer residue` passes. It changes the secret, so it runs anew."""
        from tracer.api.secrets import assert_no_residue

        given = self._expected | expected
        with _plainly(), chdir(self._stack.directory):
            assert_no_residue(*self._targets, after=after, secret=secret, **given, **self._options)


@contextmanager
def _plainly() -> Iterator[None]:
    """Shows tracer's own failures as their cause and fix, with no traceback into tracer."""
    try:
        yield
    except AssertionError:
        raise
    except TracerError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
