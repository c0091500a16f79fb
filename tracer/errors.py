"""The failures that tracer reports, each with its cause, its fix and an exit status."""

from collections.abc import Collection, Iterable


class TracerError(Exception):
    """tracer could not do the job."""

    status = 125
    diagnostics = ""
    """What another program, such as the compiler, said of it."""

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.cause}\n{self.fix}" if self.fix else self.cause


class UsageError(TracerError):
    """The request itself is wrong."""

    status = 2


class LimitError(TracerError):
    """The job is past one of the stated limits."""

    status = 124


def refuse_unknown(options: Iterable[str], known: Collection[str], subject: str) -> None:
    if unknown := set(options).difference(known):
        raise UsageError(
            f"{subject} has no option {min(unknown)!r}", f"They are {', '.join(known)}."
        )
