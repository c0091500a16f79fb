"""One HTML file that holds the page's code, styles and data."""

from dataclasses import dataclass, field
from html import escape
from importlib.resources import files
from os import PathLike
from pathlib import Path
from string import Template
from typing import Literal
from urllib.parse import quote

from tracer.file_kinds import PAGE
from tracer.files import Output
from tracer.render.page.packing import to_json

_WEB = files("tracer.render.page") / "web"
_STYLES = ("theme.css", "layout.css", "panes.css", "stack.css", "objects.css")
_SCRIPT_URL = "data:text/javascript;charset=utf-8,"
_SAFE = " !$&()*+,/:;=>?@[]`{|}"
"""What a data URL needs no escape for."""


@dataclass(frozen=True)
class Page:
    """An interactive page. As a cell's result, it shows inline in Jupyter."""

    title: str
    html: str = field(repr=False)
    reaches_end: bool = True
    """Whether it shows the run up to its end."""

    def save(self, path: str | PathLike[str]) -> None:
        Output(Path(path), PAGE).write(self.html.encode())

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and keys apart from the notebook's.
        return (
            f'<iframe srcdoc="{escape(self.html)}" title="{escape(self.title)}" '
            'style="width: 100%; height: 680px; border: 0"></iframe>'
        )


def assemble(entry: Literal["view.js", "diff.js"], title: str, data: object) -> str:
    """An import map gives the browser each module as it was written, so nothing is bundled."""
    scripts = sorted((item for item in _WEB.iterdir() if item.name.endswith(".js")), key=str)
    modules = {
        f"page/{script.name}": _SCRIPT_URL + quote(script.read_bytes(), _SAFE) for script in scripts
    }
    return Template(_read("page.html")).substitute(
        title=escape(title),
        styles="".join(map(_read, _STYLES)),
        modules=to_json({"imports": modules}),
        data=to_json(data),
        entry=entry,
    )


def _read(name: str) -> str:
    return (_WEB / name).read_text("utf-8")
