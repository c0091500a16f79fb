"""All that `tracer bound` has found, and whether it passes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tracer.analysis.bound.bounds import Bounds, FunctionBound, Root
from tracer.analysis.bound.firmware import Total
from tracer.notices import Notice

if TYPE_CHECKING:
    from tracer.analysis.bound.measured import Comparison, Contradiction
    from tracer.analysis.report.limits import Judgement
    from tracer.analysis.verdict import Verdict


@dataclass(frozen=True, repr=False)
class BoundReport:
    bounds: Bounds
    judgement: "Judgement | None" = None
    """None if there is neither a budget nor a baseline."""
    comparison: "Comparison | None" = None
    """None if no run was given."""
    notices: tuple[Notice, ...] = ()

    def __repr__(self) -> str:
        return f"<BoundReport of {self.bounds.linked.program.image.name}: {list(self.roots)}>"

    def __getitem__(self, name: str) -> Root:
        """The root of that name."""
        return {root.name: root for root in self.roots}[name]

    @property
    def roots(self) -> tuple[Root, ...]:
        return self.bounds.roots

    @property
    def functions(self) -> list[FunctionBound]:
        return self.bounds.functions

    @property
    def total(self) -> Total | None:
        return self.bounds.total

    @property
    def contradictions(self) -> "list[Contradiction]":
        return self.comparison.contradictions if self.comparison else []

    @property
    def status(self) -> int:
        return int(bool(self.contradictions or (self.judgement and not self.judgement.passed)))

    @property
    def verdict(self) -> "Verdict":
        from tracer.analysis.verdict import Verdict

        return Verdict(self.notices, found=bool(self.status))
