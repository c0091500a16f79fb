"""Results that print as text, show as pictures in a notebook, and save as SVG."""

from abc import ABC, abstractmethod
from os import PathLike
from pathlib import Path

from tracer.file_kinds import DRAWING
from tracer.files import Output
from tracer.render.diagram import svg, text
from tracer.render.diagram.model import Diagram
from tracer.render.terminal import Terminal


class Drawable(ABC):
    @abstractmethod
    def diagrams(self) -> list[Diagram]: ...

    def to_text(self, terminal: Terminal | None = None) -> str:
        drawn = (text.draw(diagram, terminal or Terminal()) for diagram in self.diagrams())
        return "\n\n".join(map("\n".join, drawn))

    def to_svg(self) -> str:
        return svg.draw(self.diagrams())

    def save(self, path: str | PathLike[str]) -> None:
        """Write the SVG."""
        Output(Path(path), DRAWING).write(self.to_svg().encode())

    def __repr__(self) -> str:
        return self.to_text()

    def _repr_svg_(self) -> str:
        return self.to_svg()
