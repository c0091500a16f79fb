"""Whether a run did its work. Every gate asks here, and adds only what it found itself."""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from typing import Literal

from tracer.analysis.witness import Witness
from tracer.errors import UsageError
from tracer.notices import Notice, Topic
from tracer.record.recording import Recording
from tracer.trace.processes import Processes
from tracer.trace.trace import Trace

ExpectedStatus = int | Literal["any"]

_REFUSALS = Topic.SYSTEM_CALL, Topic.FILE, Topic.LIBRARY
_ENDINGS = {"signal": Topic.SIGNAL, "limit": Topic.LIMIT, "error": Topic.ERROR}
_LOADER_STATUS = 127
_LOADER_ERROR = re.compile(
    r"(?:error while loading shared libraries:|symbol lookup error:|^Error loading shared library)"
    r" (.+?): (.*)"
)


@dataclass(frozen=True)
class Expectation:
    """What the user says that a good run may do."""

    status: ExpectedStatus | None = None
    """None stands for 0, or for the status that a snapshot holds."""
    refused: tuple[str, ...] = ()
    """Globs for the system calls, files and libraries that the program can do without."""

    @classmethod
    def of(
        cls, status: int | str | None = None, refused: str | Sequence[str] = ()
    ) -> "Expectation":
        globs = (refused,) if isinstance(refused, str) else tuple(map(str, refused))
        if status is None or status == "any":
            return cls(None if status is None else "any", globs)
        if not re.fullmatch("[0-9]{1,3}", str(status)) or int(status) > 255:
            raise UsageError(
                f"cannot expect the status {status!r}", "Give a number from 0 to 255, or `any`."
            )
        return cls(int(status), globs)


@dataclass(frozen=True)
class Verdict:
    notices: tuple[Notice, ...] = ()
    stderr: tuple[str, ...] = ()
    stdout: tuple[str, ...] = ()
    """The program's last lines, where they may explain a failure."""
    program_status: int = 0
    """0 if the function of `--entry` returned."""
    found: bool = False
    """Whether the gate itself has a finding, an exceeded budget or a difference."""
    stopped_by: int = 0
    """The signal that tracer got, if that ended the gate."""

    @property
    def run_passed(self) -> bool:
        """Whether the run did its work, whatever the gate found in it."""
        return not self.stopped_by and not any(notice.kind.status for notice in self.notices)

    @property
    def status(self) -> int:
        """What the gate exits with."""
        if self.stopped_by:
            return 128 + self.stopped_by
        statuses = {int(self.found), *(notice.kind.status for notice in self.notices)}
        return Topic.LIMIT.status if Topic.LIMIT.status in statuses else max(statuses)

    def finding(self, found: object) -> "Verdict":
        return replace(self, found=bool(found))

    def noting(self, notices: Iterable[Notice]) -> "Verdict":
        return replace(self, notices=(*notices, *self.notices))

    def after_reading(self, processes: Processes) -> "Verdict":
        """With the damage that the gate's analysis has met in the debug information."""
        known = {(notice.kind, notice.subject) for notice in self.notices}
        met = dict.fromkeys(n for program in processes.programs for n in program.notices)
        return self.noting(n for n in met if (n.kind, n.subject) not in known)

    def only(self, *kinds: Topic) -> "Verdict":
        """With every other notice as a remark."""
        kept = (n if n.kind in kinds else replace(n, kind=Topic.REMARK) for n in self.notices)
        return replace(self, notices=tuple(kept))


def verdict_of(trace: Trace, expected: Expectation) -> Verdict:
    witness = cache(lambda: trace.feed(Witness(trace.program)))
    return judge_run(trace.processes, trace.recording, witness, expected)


def judge_run(
    processes: Processes,
    recording: Recording,
    witness: Callable[[], Witness],
    expected: Expectation,
) -> Verdict:
    """`witness` is asked only about a run that seems to have failed."""
    outcome, entry = recording.outcome, processes.program.header.entry
    status = outcome.status
    if status and entry and (outcome.result is not None or witness().main_returned):
        status = 0
    ending = list(_ending(processes, recording, witness, status, expected.status or 0))
    notices = tuple(_as_expected(notice, expected) for notice in (*recording.notices, *ending))
    if any(notice.kind in _REFUSALS for notice in notices):
        # The refusal may be why the program failed, so its status is not one to accept.
        notices = tuple(replace(n, fix="") if n.kind is Topic.EXIT_STATUS else n for n in notices)
    verdict = Verdict(notices, program_status=status)
    if (outcome.signal and not recording.interrupted) or (ending and outcome.reason == "exited"):
        return replace(verdict, stderr=witness().last_lines(2), stdout=witness().last_lines(1))
    return verdict


def judge_test(processes: Processes, recording: Recording, refused: Sequence[str]) -> Verdict:
    """For a run among the host's own files, where a library that fails to load would anyway."""
    witness, expected = Witness(processes.program), Expectation.of("any", refused)
    verdict = judge_run(processes, recording, lambda: witness, expected)
    return verdict.only(*set(Topic) - {Topic.LIBRARY})


def _ending(
    processes: Processes,
    recording: Recording,
    witness: Callable[[], Witness],
    status: int,
    expected: ExpectedStatus,
) -> Iterator[Notice]:
    outcome, name = recording.outcome, processes.program.header.program
    if outcome.reason != "exited":
        cause = f"the run was cut short: {outcome.message}"
        yield Notice(_ENDINGS[outcome.reason], name, cause, outcome.fix)
        if outcome.reason != "signal" or recording.interrupted:
            return
    said = witness().last_lines(2) if status == _LOADER_STATUS else ()
    if error := next(filter(None, map(_LOADER_ERROR.search, said)), None):
        fix = "name its directory in LD_LIBRARY_PATH, or link with -Wl,-rpath,DIR"
        fix = fix if "No such file" in error[2] else ""
        yield Notice(Topic.LIBRARY, error[1], f"{error[1]} did not load: {error[2]}", fix)
    if not any(execution.catalog.has_user_code for execution in processes.executions):
        fix = "" if error else "--user GLOB names some"
        yield Notice(Topic.NO_USER_CODE, name, "no user code ran", fix)
    elif outcome.reason == "exited" and expected not in ("any", status):
        cause = f"the program exited with status {status}, not {expected}"
        fix = f"if that is right, give --expect-status {status}"
        yield Notice(Topic.EXIT_STATUS, name, cause, fix)


def _as_expected(notice: Notice, expected: Expectation) -> Notice:
    subject = notice.subject
    if notice.kind not in _REFUSALS:
        return notice
    if any(subject == glob or fnmatchcase(subject, glob) for glob in expected.refused):
        return replace(notice, kind=Topic.REMARK)
    accept = f"if the program can do without, give --expect-refused {shlex.quote(subject)}"
    return replace(notice, fix=notice.fix or accept)
