"""Tells which of the files that tracer writes an existing file is, even a damaged one."""

import os
import re
from pathlib import Path
from typing import NamedTuple

_HEAD = 64 << 10
_BOM = b"\xef\xbb\xbf"
_ELF, _PARQUET = b"\x7fELF", b"PAR1"
_SOURCE_NAME = re.compile(
    r"""(?ix) (gnu)?makefile(\.\w+)? | cmakelists\.txt | meson\.build | configure(\.ac)?
    | .*\.(c|cc|cp|cpp|cxx|c\+\+|i|ii|s|sx|n?asm|h|hh|hp|hpp|hxx|h\+\+|inc|inl|ipp|tcc|def
          |ld|lds|mk|cmake|py|sh|toml|ya?ml)"""
)


class FileKind(NamedTuple):
    noun: str
    start: bytes
    """A pattern for how the files of every release begin."""
    opening: bytes = b""
    """Their first bytes, where a file that was cut within these would not match `start`."""
    endings: tuple[str, ...] = ()
    """Nobody writes a file with such a name by hand, so an unreadable one is a damaged one."""


TRACE = FileKind(
    "a trace",
    rb'PAR1|\{ ?"kind": ?"(header|enter|leave|write|sp|stack|output|switch|step|read|program)", ?'
    rb'"(format|step)":',
    b'{"kind":"header","format":',
    (".parquet", ".jsonl"),
)
SNAPSHOT = FileKind(
    "a snapshot", rb"(<{7} .*\n)?tracer snapshot \d", b"tracer snapshot ", (".stack",)
)
_PAGE_OPENING = (
    b'<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<meta http-equiv='
    b""""Content-Security-Policy" content="default-src 'none'; script-src data: 'unsafe-inline';"""
)
PAGE = FileKind("a page of tracer's", re.escape(_PAGE_OPENING), _PAGE_OPENING)
DRAWING = FileKind(
    "a drawing of tracer's",
    # A file that ends within its first tag is no drawing of anyone else's.
    rb'<svg xmlns="[^"]*"( [^>]*"DejaVu Sans Mono, Menlo, Consolas, monospace"|[^>]*\Z)',
    b'<svg xmlns="http://www.w3.org/2000/svg"',
)
_SPEEDSCOPE_OPENING = (
    b'{"$schema": "https://www.speedscope.app/file-format-schema.json", "exporter": "tracer@'
)
EXPORTS = {
    "perfetto": FileKind(
        "a Perfetto trace of tracer's",
        # The first packet describes a process, on track 2**40 or, in release 0.1, on track 1.
        rb"(?s)\n.{1,3}\xe2\x03.{1,3}\x08(\x80{5}\x20|\x01)\x1a"
        rb'|\{"traceEvents":\[\n\{"ph": "M", "pid": 1, "tid": 1, "n',
        b'{"traceEvents":[\n{"ph": "M", "pid": 1, "tid": 1, "n',
        (".pftrace", ".perfetto-trace", ".perfetto"),
    ),
    "speedscope": FileKind(
        "a speedscope profile of tracer's",
        re.escape(_SPEEDSCOPE_OPENING),
        _SPEEDSCOPE_OPENING,
        (".speedscope.json", ".speedscope"),
    ),
    "tenet": FileKind("a Tenet trace", rb"[er]ax=0x[0-9a-f]*(,[er]cx=|\Z)", endings=(".tenet",)),
}
# The first sentence of the table of what grew, or of a comparison that has no table.
_SENTENCE = (
    rb"From (?s:.{,600}),\s(none|[\d,]+)\sof\s[\d,]+\sfunctions?\sgrew\s|"
    rb"((  .*\n)+\n)?(The same in both: |Nothing ran: each frame )|"
)
COMPARISONS = {
    "json": FileKind("a comparison in JSON", rb'\{"left": \{"label": ', b'{"left": {"label": '),
    "markdown": FileKind(
        "a comparison in Markdown",
        _SENTENCE + rb"(?=.{,2000}\n)\| (whole run \|.*|.*( \| .*: .*){2}) \|\n"
        rb"\|---\|---\|---\|\n",
    ),
    "text": FileKind(
        "a comparison in text",
        _SENTENCE + rb"(?=.{,200}\n)(?>(whole run|\S.*  \S.*:\s|  ).*  \S.*\n)(.*\n)*?"
        rb"  (peak|frame pointer|saved registers|calls|stack writes)  ",
    ),
}
SUMMARY = FileKind("a summary", rb"## Stack snapshots")
DATA = FileKind("a data file", rb"tracer (run|build) \d", b"tracer ", (".run", ".build"))
BASELINE = FileKind(
    "a baseline",
    # Windows PowerShell saves text as UTF-16.
    rb"(<{7} .*\n)?tracer baseline \d|\xff\xfe" + re.escape("tracer baseline".encode("utf-16le")),
    b"tracer baseline ",
)

_KINDS = (TRACE, SNAPSHOT, PAGE, DRAWING, DATA, BASELINE, *EXPORTS.values(), COMPARISONS["json"])


def is_source_name(path: Path) -> bool:
    """Whether it is named like a file that a build reads."""
    return bool(_SOURCE_NAME.fullmatch(path.name))


def is_of_kind(path: Path, kind: FileKind) -> bool:
    """An empty file is of every kind."""
    head = _head(path)
    if head.startswith(_PARQUET) and _is_another_table(path):
        return False
    if kind.opening.startswith(head) or re.match(kind.start, head):
        return True
    is_json = re.match(rb'\s*(\{\s*"|\[)', head)
    return path.name.endswith(kind.endings) and not is_json and not _is_known(head)


def is_plain_text(path: Path) -> bool:
    """Whether it is text that more can be added to, as the other outputs and programs are not."""
    head = _head(path)
    return b"\0" not in head and not _is_known(head)


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD).removeprefix(_BOM).replace(b"\r\n", b"\n")


def _is_known(head: bytes) -> bool:
    return head.startswith((_ELF, b"#!")) or any(re.match(kind.start, head) for kind in _KINDS)


def _is_another_table(path: Path) -> bool:
    """Whether a Parquet file has its footer, and that names no column or record of a trace."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 8, 0))
        length, magic = int.from_bytes(file.read(4), "little"), file.read()
        if magic != _PARQUET or length + 8 > size:
            return False
        file.seek(size - 8 - length)
        return not re.search(rb"function_id|tracer\.(header|program|exit)", file.read())
