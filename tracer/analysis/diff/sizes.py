"""How each function's frame and peak changed: all that the opening table needs."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Sizes:
    """A function on one side."""

    frame: int
    """That of its largest call, with the red zone."""
    peak: int | None = None
    """None if it never ran, and `frame` comes from its code."""
    grows: bool = False
    """It never ran, and would take more than `frame` at run time."""
    shares: Callable[[], Counter[str]] = field(default=Counter, repr=False, compare=False)
    """The bytes of its peak that each function on the way there takes."""


@dataclass(frozen=True, eq=False)
class SizeChange:
    """A side is None if it has no frame for the function."""

    name: str
    file: str
    left: Sizes | None
    right: Sizes | None
    unmatched: bool = False
    """The side without a frame may have the function all the same: inlined, say, or nameless."""

    @property
    def ran(self) -> bool:
        return all(side.peak is not None for side in (self.left, self.right) if side)

    @property
    def frame_growth(self) -> int:
        left, right = (side.frame if side else 0 for side in (self.left, self.right))
        return 0 if self.unmatched else right - left

    @property
    def peak_growth(self) -> int:
        """A function that came or went has no growth but its frame's: its callers show the rest."""
        left, right = (side.peak if side else None for side in (self.left, self.right))
        return 0 if left is None or right is None else right - left

    @property
    def growth(self) -> int:
        """The larger change of the two. A frame that began to allocate counts for a byte."""
        allocates = self.right.grows - self.left.grows if self.left and self.right else 0
        return max(self.frame_growth, self.peak_growth, allocates, key=lambda n: (abs(n), n))

    def cause(self) -> str:
        """The function whose share of the peak changed most, in the way that the peak did."""
        old, shares = (side.shares() if side else Counter() for side in (self.left, self.right))
        shares.subtract(old)
        return max(shares, key=lambda name: shares[name] * self.peak_growth, default=self.name)
