"""What a drawing shows, whatever it is drawn in."""

from dataclasses import dataclass

from tracer.analysis.layout.model import Role
from tracer.analysis.objects.model import Standing


@dataclass(frozen=True)
class Box:
    """Some bytes of the stack, of a global or of a heap block."""

    margin: tuple[str, ...]
    """Where they are: an address, `[ebp-4]`."""
    label: str
    value: str = ""
    remark: str = ""
    role: Role | None = None
    faint: bool = False
    """Nothing here means anything: padding, or stale bytes."""
    registers: tuple[str, ...] = ()
    """Those that point at its first byte."""
    red_zone: bool = False
    standing: Standing | None = None
    """That of its object, if it is not on the stack."""


@dataclass(frozen=True)
class Rule:
    """A line between boxes: the top of a frame, or a boundary within one."""

    label: str = ""
    remark: str = ""
    dashed: bool = False
    quiet: bool = False
    """Its label is no function's name."""
    apart: bool = False
    """It begins other memory than that of the boxes above."""


@dataclass(frozen=True)
class Arrow:
    """From one box to another, by their positions among the entries."""

    source: int
    target: int
    chain: bool
    """It is a saved frame pointer, and not a pointer of the program's."""


@dataclass(frozen=True)
class Diagram:
    title: str
    subtitle: str
    entries: tuple[Box | Rule, ...]
    arrows: tuple[Arrow, ...] = ()
    sizes: bool = False
    """The values are sizes, and so align to the right."""

    @property
    def boxes(self) -> list[Box]:
        return [entry for entry in self.entries if isinstance(entry, Box)]
