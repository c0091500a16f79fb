"""What a search for residue finds. Nothing here holds a byte of the secret."""

from dataclasses import dataclass
from typing import Literal

from tracer.analysis.layout.model import Label
from tracer.analysis.verdict import Verdict
from tracer.code.inlining import SourceCall

ResidueKind = Literal["copy", "derived"]


@dataclass(frozen=True)
class Site:
    """An instruction, and the place in user code that is or that called it."""

    pc: int
    instruction: str
    """Without its immediate operands, which may be parts of the secret."""
    calls: tuple[SourceCall, ...]
    """The user's, innermost first."""
    library: str | None
    """The library function that it is in, or `the kernel`."""

    @property
    def function(self) -> str | None:
        return self.calls[0].name if self.calls else self.library

    @property
    def file(self) -> str | None:
        return self.calls[0].line.file if self.calls and self.calls[0].line else None

    @property
    def line(self) -> int | None:
        return self.calls[0].line.line if self.calls and self.calls[0].line else None


@dataclass(frozen=True)
class Residue(Site):
    """Adjacent dead bytes that one instruction wrote to one slot."""

    address: int
    size: int
    kind: ResidueKind
    offset: int
    """From the CFA of the call that left them."""
    call: int
    """The first call that did, from 1."""
    process: int
    thread: int
    frame: str | None
    """The function whose frame they were in when they were written."""
    label: Label | None
    earlier: bool
    """They were written before the call."""
    confirmed: bool
    """They changed with the secret. If not, they only equal it."""

    @property
    def variable(self) -> str | None:
        label = self.label
        return label.variable.name if label and label.variable and not label.out_of_scope else None


@dataclass(frozen=True)
class Divergence:
    """Some calls took another path once the secret was changed."""

    site: Site | None
    """The last instruction that the first of them had in common with its changed run."""
    call: int
    calls: int
    unknown: int
    """The most dead bytes of one call that may differ only because the paths do."""
    outcome: str
    """How the changed run ended, if that first call did not return in it."""


@dataclass(frozen=True)
class ResidueReport:
    after: str
    secret: str
    calls: int
    """Those that were searched."""
    residue: tuple[Residue, ...]
    divergence: Divergence | None
    verdict: Verdict

    @property
    def passed(self) -> bool:
        return not self.verdict.status
