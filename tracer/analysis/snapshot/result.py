"""How a run fared against its snapshot."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tracer.analysis.verdict import Verdict

Status = Literal["same", "written", "updated", "different", "missing", "failed", "unfinished"]


@dataclass(frozen=True)
class Result:
    path: Path
    status: Status
    """`failed` is what no update cures: a crash, an exceeded budget, an error."""
    build: tuple[str, ...] = ()
    """How the compiler or its flags differ from the snapshot's."""
    changes: tuple[str, ...] = ()
    """What changed or went wrong, in words."""
    diff: tuple[str, ...] = ()
    diagnostics: tuple[str, ...] = ()
    """What the compiler printed, if the program did not build."""
    run: Verdict = Verdict()  # noqa: RUF009
    """On the run itself."""

    @property
    def verdict(self) -> Verdict:
        return self.run.finding(not self.passed)

    @property
    def passed(self) -> bool:
        return self.status in ("same", "written", "updated")

    @property
    def is_acceptable(self) -> bool:
        """Whether it fails, and an update would cure that."""
        return self.status in ("different", "missing")
