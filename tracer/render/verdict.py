"""A verdict, in the words that every gate and format shares."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from tracer.analysis.verdict import Verdict
from tracer.text import printable


def verdict_lines(verdict: Verdict) -> list[str]:
    return [*notice_lines(verdict), *output_lines(verdict)]


def notice_lines(verdict: Verdict) -> Iterator[str]:
    return (printable(str(notice)) for notice in verdict.notices)


def output_lines(verdict: Verdict) -> Iterator[str]:
    for name, lines in ("stderr", verdict.stderr), ("stdout", verdict.stdout):
        if lines:
            yield f"The last lines of its {name}:"
            yield from (f"  {printable(line.expandtabs())}" for line in lines)


def verdict_json(verdict: Verdict) -> dict[str, Any]:
    return {
        "status": verdict.status,
        "notices": [asdict(notice) | {"status": notice.kind.status} for notice in verdict.notices],
        "stderr": verdict.stderr,
        "stdout": verdict.stdout,
    }
