"""A baseline and its text: one line for each function, so that two branches' changes merge."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from tracer.analysis.report.figures import Figure, FunctionId, Table
from tracer.binary.names import spellings
from tracer.errors import TracerError
from tracer.file_kinds import BASELINE
from tracer.files import Output
from tracer.text import field
from tracer.version import __version__

FORMAT = 1

_LARGEST_FILE = 256 << 20
_MAGIC = re.compile(r"tracer baseline ([1-9][0-9]{0,8})")
_HEADING = re.compile(r"(kind|arch|compiler)  +(\S.*)")
_NUMBER = "[0-9]{1,18}"
_ENTRY = re.compile(
    rf"(\S.*?)  (\S.*?)  (?:peak ({_NUMBER})(\+?)  )?"
    rf"frame ({_NUMBER})(?:  locals((?: {_NUMBER})+))?"
)
_ABSENT = "-"


class DamagedBaseline(TracerError):
    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(
            f"{path} is damaged, or is no baseline: {problem}",
            "Restore it from version control, or write it anew with --update.",
        )


class Entry(NamedTuple):
    peak: int | None
    is_open: bool
    frame: int
    variables: tuple[int, ...]
    """The sizes of its large ones, which tell a new one from an old one under any name."""

    @classmethod
    def of(cls, figure: Figure) -> "Entry":
        sizes = tuple(local.size for local in figure.variables)
        return cls(figure.peak, figure.is_open, figure.frame, sizes)

    def joined(self, other: "Entry") -> "Entry":
        peaks = [each.peak for each in (self, other) if each.peak is not None]
        larger = max(self, other, key=lambda each: (each.frame, each.variables))
        return larger._replace(peak=max(peaks, default=None), is_open=self.is_open or other.is_open)


@dataclass(frozen=True)
class Baseline:
    kind: str
    arch: str
    compiler: str
    entries: Mapping[FunctionId, Entry]

    @classmethod
    def of(cls, table: Table, earlier: "Baseline | None" = None) -> "Baseline":
        """A function that is still there keeps its earlier entry if no test ran it this time."""
        entries = _joined((key_of(f.function), Entry.of(f)) for f in table.functions)
        known = earlier.entries if earlier else {}
        kept = {key: known[key] for key in map(key_of, table.never_ran) if key in known}
        return cls(table.kind, field(table.arch), field(table.compiler), kept | entries)

    def __str__(self) -> str:
        headings = (
            f"{key:8}  {getattr(self, key) or _ABSENT}" for key in ("kind", "arch", "compiler")
        )
        lines = sorted(_line(*item) for item in self.entries.items())
        return "\n".join([f"tracer baseline {FORMAT}", *headings, "", *lines, "", "end", ""])


def key_of(function: FunctionId) -> FunctionId:
    """The compiler's clones and parts of a function come and go, so they all count as it."""
    return FunctionId(field(spellings(function.name)[1]), field(function.file))


def read_baseline(path: Path) -> Baseline | None:
    """None if there is no such file."""
    try:
        if path.exists() and (not path.is_file() or path.stat().st_size > _LARGEST_FILE):
            raise TracerError(f"{path} cannot be a baseline", "Name a regular file of text.")
        data = path.read_bytes()
        # Windows PowerShell saves text as UTF-16.
        text = data.decode("utf-16" if data.startswith(b"\xff\xfe") else "utf-8-sig")
    except FileNotFoundError:
        return None
    except UnicodeDecodeError:
        raise DamagedBaseline(path, "it is not UTF-8 text") from None
    except OSError as error:
        raise TracerError(f"cannot read {path}: {error.strerror}", "Check the path.") from error
    return parse(text, path)


def write_baseline(path: Path, baseline: Baseline) -> None:
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
    Output(path, BASELINE).write(str(baseline).encode())


def parse(text: str, path: Path) -> Baseline:
    """Order is free. Of two for one function, as from a union merge, the larger holds."""
    lines = [(n, line.strip()) for n, line in enumerate(text.splitlines(), 1) if line.strip()]
    if any(line.startswith("<<<<<<< ") for _, line in lines):
        raise DamagedBaseline(path, "it has the marks of a merge conflict")
    if not lines or not (magic := _MAGIC.fullmatch(lines[0][1])):
        raise DamagedBaseline(path, f"it does not begin with `tracer baseline {FORMAT}`")
    if int(magic[1]) > FORMAT:
        raise TracerError(
            f"{path} is in baseline format {magic[1]}, and tracer {__version__} reads {FORMAT}",
            "Upgrade tracer, or remove the file and write it anew with --update.",
        )
    if lines[-1][1] != "end":
        raise DamagedBaseline(path, "it is cut short")
    headings, entries = {}, []
    for number, line in lines[1:-1]:
        if line.count("  ") <= 4 and (match := _ENTRY.fullmatch(line)):
            name, file, peak, plus, frame, sizes = match.groups("")
            figures = int(peak) if peak else None, bool(plus), int(frame)
            key = FunctionId(name, "" if file == _ABSENT else file)
            entries.append((key, Entry(*figures, tuple(map(int, sizes.split())))))
        elif (match := _HEADING.fullmatch(line)) and "  " not in match[2]:
            headings[match[1]] = "" if match[2] == _ABSENT else match[2]
        else:
            raise DamagedBaseline(path, f"line {number} is unreadable")
    if len(headings) < 3 or headings["kind"] not in ("measured", "bound"):
        raise DamagedBaseline(path, "its heading is incomplete")
    return Baseline(**headings, entries=_joined(entries))


def _joined(entries: Iterable[tuple[FunctionId, Entry]]) -> dict[FunctionId, Entry]:
    found: dict[FunctionId, Entry] = {}
    for key, entry in entries:
        found[key] = entry.joined(found.get(key, entry))
    return found


def _line(key: FunctionId, entry: Entry) -> str:
    words = [key.name, key.file or _ABSENT]
    words += [] if entry.peak is None else [f"peak {entry.peak}{'+' * entry.is_open}"]
    words += [f"frame {entry.frame}"]
    words += [f"locals {' '.join(map(str, entry.variables))}"] if entry.variables else []
    return "  ".join(words)
