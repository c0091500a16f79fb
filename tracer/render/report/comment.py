"""Figures, budgets and a baseline as a pull request's comment: the verdict first, and then why."""

from collections.abc import Iterator, Sequence

from tracer.analysis.report.figures import Figure
from tracer.analysis.report.growth import Change, Growth
from tracer.analysis.report.limits import Judgement
from tracer.render.markdown import fenced, table_row, with_code
from tracer.render.report import words
from tracer.render.report.words import Names, code
from tracer.text import clipped, counted, printable

# GitHub refuses a comment of more than 65,536 characters.
_MOST_SHOWN = 5
_MOST_FOLDED = 20
_LONGEST_LINE = 500


def comment(
    judgement: Judgement, accept: str, problems: Sequence[str] = (), notes: Sequence[str] = ()
) -> str:
    """`problems` are the command's other failures, and `notes` what else it has to say."""
    names, comparison = Names.of(judgement), judgement.comparison
    growths = comparison.growths if comparison else ()
    failed = [words.reading_words(r, names) for r in judgement.readings if not r.passed]
    if judgement.baseline in ("missing", "failed") and not growths:
        failed.append(words.baseline_words(judgement))
    mark = "✅" if judgement.passed and not problems else "❌"
    blocks = [
        [f"### {mark} {with_code(_headline(judgement, names, problems))}"],
        _bullets([*words.build_words(judgement)]),
        _growth_table(growths, names),
        _bullets([*failed, *problems]),
        _folded(
            "Paths and tests", [line for g in growths[:_MOST_SHOWN] for line in _why(g, names)]
        ),
        _peak_table(judgement.table.functions, names),
        ["To accept it:", *fenced("sh", [printable(accept)])]
        * (judgement.baseline in ("failed", "missing")),
        _small([*words.remarks(judgement, names), *notes]),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _headline(judgement: Judgement, names: Names, problems: Sequence[str]) -> str:
    growths = judgement.comparison.growths if judgement.comparison else ()
    if growths and not (lead := growths[0].lead).has_opened:
        return f"Stack use: {names(lead.figure.function)} grew by {lead.growth:,} bytes"
    if growths:
        return f"Stack use: {names(growths[0].lead.figure.function)} no longer has a bound"
    if failed := {reading.budget for reading in judgement.readings if not reading.passed}:
        return f"Stack use fails {counted(len(failed), 'budget')}"
    if problems or not judgement.passed:
        return "Stack use does not pass"
    met = ["its budgets"] * bool(judgement.readings) + ["its baseline"] * bool(judgement.baseline)
    return f"Stack use is within {' and '.join(met)}" if met else "Stack use"


def _growth_table(growths: Sequence[Growth], names: Names) -> list[str]:
    rows = []
    for growth in growths[:_MOST_SHOWN]:
        frame, peaks = growth.frame, growth.peaks
        more = f" and {len(peaks) - 1:,} more" if len(peaks) > 1 else ""
        subject = peaks[0] if peaks else growth.lead
        unexplained = "no bound" if subject.has_opened else "a deeper path"
        cause = f"{names(frame.figure.function)} {_span(frame)}" if frame else unexplained
        variables = words.some(list(map(words.variable_words, growth.variables)), 2)
        peak = _span(peaks[0]) if peaks else words.peak_words(subject.figure)
        rows.append([names(subject.figure.function) + more, peak, cause, variables])
    if len(growths) > _MOST_SHOWN:
        rows.append([f"and {len(growths) - _MOST_SHOWN:,} smaller", "", "", ""])
    head = ["| Function | Peak | Because of the frame | Variable |", "|---|--:|---|---|"]
    return [*head, *map(_row, rows)] if rows else []


def _span(change: Change) -> str:
    if change.before is None:
        return f"new, {change.after:,}"
    return f"{change.before:,} → {change.after:,} ({change.growth:+,})"


def _why(growth: Growth, names: Names) -> Iterator[str]:
    for number, line in enumerate(words.growth_words(growth, names)):
        yield f"{'  ' * bool(number)}- {_line(line)}"


def _peak_table(figures: Sequence[Figure], names: Names) -> list[str]:
    known = [figure for figure in figures if figure.peak is not None]
    public = [figure for figure in known if figure.public]
    largest = sorted(public or known, key=lambda figure: -(figure.peak or 0))[:_MOST_FOLDED]
    if not largest:
        return []
    rows = (
        [
            names(f.function),
            words.peak_words(f),
            f"{f.frame:,}",
            f.test and code(clipped(f.test, 60)),
        ]
        for f in largest
    )
    title = f"The highest peaks{' of public functions' * bool(public)}, in bytes"
    columns = 4 if any(figure.test for figure in largest) else 3
    head = [table_row(["Function", "Peak", "Frame", "Test"][:columns])]
    head += [f"|{'|'.join(['---', '--:', '--:', '---'][:columns])}|"]
    return _folded(title, [*head, *(_row(row[:columns]) for row in rows)])


def _row(cells: Sequence[str]) -> str:
    return table_row(map(with_code, cells))


def _bullets(sentences: Sequence[str]) -> list[str]:
    more = [f"and {len(sentences) - _MOST_SHOWN:,} more"] * (len(sentences) > _MOST_SHOWN)
    return [f"- {_line(each)}" for each in (*sentences[:_MOST_SHOWN], *more)]


def _small(sentences: Sequence[str]) -> list[str]:
    lines = (_line(each[:1].upper() + each[1:].removesuffix(".")) for each in sentences)
    return [f"<sub>{'. '.join(list(lines)[:_MOST_FOLDED])}.</sub>"] if sentences else []


def _line(sentence: str) -> str:
    return with_code(clipped(sentence, _LONGEST_LINE))


def _folded(title: str, lines: list[str]) -> list[str]:
    return [f"<details><summary>{title}</summary>", "", *lines, "", "</details>"] if lines else []
