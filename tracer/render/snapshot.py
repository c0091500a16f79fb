"""The results of holding runs to their snapshots, as text and as Markdown."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from tracer.analysis.snapshot.result import Result
from tracer.render.markdown import fenced, plain, with_code
from tracer.render.terminal import Terminal, Tone
from tracer.render.verdict import notice_lines, output_lines, verdict_lines
from tracer.text import counted, printable

_MOST_CHANGES = 12
_MOST_DIFF_LINES = 200
_MOST_DETAILS = 20
_MOST_DIAGNOSTICS = 30
_TONES: dict[str, Tone] = {"+": "green", "-": "red", "@": "cyan"}
_HEADLINES = {
    "same": "{} matches",
    "written": "wrote {}",
    "updated": "updated {}",
    "different": "the stack behaviour differs from {}",
    "missing": "there is no snapshot {}",
    "failed": "the run cannot pass for {}",
    "unfinished": "tracer was stopped before it could compare {}",
}


def result_lines(result: Result, accept: str, terminal: Terminal) -> Iterator[str]:
    """`accept` is the command that would make the run pass."""
    yield from (terminal.paint(printable(line), "yellow") for line in result.build)
    headline = _HEADLINES[result.status].format(printable(str(result.path)))
    yield terminal.paint(headline + ":" * bool(result.changes), "green" if result.passed else "red")
    yield from (f"  {line}" for line in _diagnostics(result))
    yield from (f"  {line}" for line in _cut(result.changes, _MOST_CHANGES, "change"))
    if result.status == "different":
        yield ""
        for line in _cut(result.diff, _MOST_DIFF_LINES, "line"):
            yield terminal.paint(line, _TONES[line[0]]) if line[0] in _TONES else line
        yield ""
    if accept and result.is_acceptable:
        yield f"To accept it: {printable(accept)}"


def suite_lines(
    results: Mapping[str, Result], unused: Sequence[str], accept: str, terminal: Terminal
) -> Iterator[str]:
    for name, result in results.items():
        if result.status in ("written", "missing"):
            yield from result_lines(result, "", terminal)
        elif result.status not in ("same", "unfinished") or result.run.notices:
            yield terminal.paint(f"── {printable(name)}", "bold")
            yield from result_lines(result, "", terminal)
        yield from (f"  {line}" for line in verdict_lines(result.run))
    yield from (f"no case uses {printable(path)}" for path in unused)
    yield terminal.paint(_totals(results, unused), "bold")
    if any(result.is_acceptable for result in results.values()):
        yield f"To accept the changes: {printable(accept)}"


def markdown(results: Mapping[str, Result], unused: Sequence[str], accept: str) -> str:
    """For the summary of a CI job."""
    lines = ["## Stack snapshots", "", _totals(results, unused)]
    failures = [name for name, result in results.items() if not result.passed]
    failures.sort(key=lambda name: results[name].status == "unfinished")
    noted = [name for name, result in results.items() if result.passed and result.run.notices]
    for name in [*failures, *noted][:_MOST_DETAILS]:
        result = results[name]
        lines += ["", f"### {plain(name)}: {result.status}", ""]
        if printed := _diagnostics(result):
            lines += [*fenced("text", printed), ""]
        words = [*result.build, *_cut(result.changes, _MOST_CHANGES, "change")]
        lines += [f"- {with_code(line)}" for line in words]
        lines += [f"- {plain(line)}" for line in notice_lines(result.run)]
        if output := list(output_lines(result.run)):
            lines += ["", *fenced("text", output)]
        if result.diff:
            lines += ["", "<details><summary>Diff</summary>", ""]
            lines += [
                *fenced("diff", _cut(result.diff, _MOST_DIFF_LINES, "line")),
                "",
                "</details>",
            ]
    if more := failures[_MOST_DETAILS:]:
        lines += ["", f"Also failing: {', '.join(map(plain, more))}"]
    if unused:
        lines += ["", f"Unused: {', '.join(map(plain, unused))}"]
    if any(result.is_acceptable for result in results.values()):
        lines += ["", "To accept the changes:", "", *fenced("sh", [printable(accept)])]
    return "\n".join([*lines, ""])


def _totals(results: Mapping[str, Result], unused: Sequence[str]) -> str:
    statuses = Counter(result.status for result in results.values())
    counts = [f"{statuses[status]:,} {status}" for status in _HEADLINES if statuses[status]]  # type: ignore[index]
    left_over = f"; {counted(len(unused), 'unused snapshot')}" if unused else ""
    return f"{counted(len(results), 'case')}: {', '.join(counts)}{left_over}"


def _diagnostics(result: Result) -> list[str]:
    return _cut(result.diagnostics, _MOST_DIAGNOSTICS, "line")


def _cut(lines: Sequence[str], most: int, noun: str) -> list[str]:
    more = [f"… and {counted(len(lines) - most, f'more {noun}')}"] if len(lines) > most else []
    return [*map(printable, lines[:most]), *more]
