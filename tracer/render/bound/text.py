"""Bounds on a terminal."""

import textwrap
from collections.abc import Iterator, Sequence

from tracer.analysis.bound.bounds import EXCEPTION_FRAME, Root, Row, folded
from tracer.analysis.bound.firmware import Total
from tracer.analysis.bound.report import BoundReport
from tracer.render.bound import words
from tracer.render.report.words import some
from tracer.render.shares import ShareRow, share_lines
from tracer.render.terminal import Terminal
from tracer.text import counted, printable

_MOST_DRAWN, _MOST_ROOTS, _MOST_PLACES, _MOST_FUNCTIONS = 4, 40, 20, 10
_WIDEST_NAME = 48


def bound_lines(
    report: BoundReport, accept: str, terminal: Terminal, everything: bool = False
) -> Iterator[str]:
    """What fails comes last, where a log is read first."""
    roots = sorted(report.roots, key=lambda root: -root.at_least)
    blocks = [
        *(
            _root(report, root, terminal, everything)
            for root in roots[: None if everything else _MOST_DRAWN]
        ),
        _roots(report, roots, terminal, everything) if len(roots) > _MOST_DRAWN else (),
        _total(report.total, terminal, everything) if report.total else (),
        _functions(report, terminal, everything),
        _unreached(report, terminal, everything),
        _assumptions(report, terminal),
        _places(roots, terminal, everything),
        _failures(report, accept, terminal, everything),
    ]
    for number, lines in enumerate(filter(None, map(list, blocks))):
        yield from [""] * bool(number) + lines


def _root(report: BoundReport, root: Root, terminal: Terminal, everything: bool) -> Iterator[str]:
    comparison = report.comparison
    title = f"{printable(root.name)}: {words.amount_words(root.at_least, bool(root.open))}"
    peak = comparison and comparison.peak(root)
    measured = (
        "" if not comparison else "; it never ran" if peak is None else f"; measured {peak:,}"
    )
    yield terminal.paint(title, "bold") + measured
    yield from _path(root.path, root.at_least, terminal, everything)
    if comparison and peak is not None and (untaken := comparison.untaken(root)):
        call = printable(f"the call of {untaken.callee} from {untaken.caller}")
        if untaken.path == root.path:
            yield f"  No run took this path: none made {call}."
        else:
            yield f"  The deepest path that no run took needs {untaken.depth:,} bytes, for {call}:"
            yield from _path(untaken.path, untaken.depth, terminal, everything)


def _path(path: Sequence[Row], depth: int, terminal: Terminal, everything: bool) -> Iterator[str]:
    def note(row: Row) -> str:
        is_stated = not row.function.module and row.share and row.function != EXCEPTION_FRAME
        return "" if row.user else "library" if row.function.module else "assumed" * bool(is_stated)

    rows = (
        ShareRow.of(r.name, r.share, r.times, note(r))
        for r in (path if everything else folded(path))
    )
    return share_lines(rows, depth, terminal, everything)


def _roots(
    report: BoundReport, roots: list[Root], terminal: Terminal, everything: bool
) -> Iterator[str]:
    shown = roots if everything else roots[:_MOST_ROOTS]
    width = _width("root", [root.name for root in shown])
    measured = f" {'measured':>11}" * bool(report.comparison)
    yield terminal.paint(f"{'root':{width}} {'bound':>11}{measured}", "bold")
    for root in shown:
        peak = report.comparison and report.comparison.peak(root)
        line = f"{printable(root.name):{width}} {_figure(root.at_least, bool(root.open)):>11}"
        yield line if peak is None else f"{line} {peak:11,}"
    if hidden := len(roots) - len(shown):
        yield f"… and {counted(hidden, 'root')} no deeper; --all lists them"


def _total(total: Total, terminal: Terminal, everything: bool) -> Iterator[str]:
    if len(total.shares) > 1:
        title = f"with {counted(len(total.shares) - 1, 'nested handler')}"
        yield terminal.paint(
            f"{title}: {words.amount_words(total.at_least, total.is_open)}", "bold"
        )
        rows = (ShareRow.of(share.name, share.at_least, 1, "") for share in total.shares)
        yield from share_lines(rows, total.at_least, terminal, everything)
    for sentence in words.total_words(total):
        yield f"{sentence[0].upper()}{sentence[1:]}."


def _functions(report: BoundReport, terminal: Terminal, everything: bool) -> Iterator[str]:
    shown = report.functions if everything else report.functions[:_MOST_FUNCTIONS]
    if not shown:
        return
    width = _width("function", [each.name for each in shown])
    red_zone = "  red zone" * any(each.red_zone for each in shown)
    yield terminal.paint(f"{'function':{width}} {'bound':>11} {'size':>9}{red_zone}", "bold")
    for each in shown:
        bound, below = (
            _figure(each.at_least, each.is_open),
            f"{each.red_zone:10,}" * bool(each.red_zone),
        )
        yield f"{printable(each.name):{width}} {bound:>11} {each.size:9,}{below}"
    if hidden := len(report.functions) - len(shown):
        yield f"… and {counted(hidden, 'function')} no larger; --all lists them"


def _unreached(report: BoundReport, terminal: Terminal, everything: bool) -> Iterator[str]:
    if not report.bounds.is_partial and (names := [each.label for each in report.bounds.unreached]):
        listed = some(sorted(names), len(names) if everything else _MOST_FUNCTIONS)
        yield f"No root calls {counted(len(names), 'function')}, unless inlined; see --root:"
        yield from _wrapped(listed, terminal)


def _assumptions(report: BoundReport, terminal: Terminal) -> Iterator[str]:
    stated = [each.text for each in report.bounds.assumptions]
    if lines := [*stated, *words.premises(report.bounds)]:
        yield terminal.paint("The figures assume:", "bold")
        yield from (f"  {printable(line)}" for line in lines)


def _places(roots: list[Root], terminal: Terminal, everything: bool) -> Iterator[str]:
    groups = words.by_assumption(roots)
    if not groups:
        return
    held = [root.name for root in roots if root.open]
    subject = printable(held[0]) if len(held) == 1 else f"{len(held):,} of {len(roots):,} roots"
    yield terminal.paint(f"What keeps {subject} open:", "bold")
    for first, *others in groups if everything else groups[:_MOST_PLACES]:
        more = f" (and {len(others):,} more)" * bool(others)
        yield printable(f"  {words.where(first)}{more}: {words.place_words(first)}")
        yield terminal.paint(printable(f"    {words.option(first)}"), "cyan")
    if len(groups) > _MOST_PLACES and not everything:
        yield f"  … and {len(groups) - _MOST_PLACES:,} more; --all lists them"


def _failures(
    report: BoundReport, accept: str, terminal: Terminal, everything: bool
) -> Iterator[str]:
    for found in report.contradictions:
        yield f"{terminal.paint('FAIL', 'red')} {printable(words.contradiction_words(found))}"
    if report.judgement:
        from tracer.render.report.text import judgement_lines

        yield from judgement_lines(report.judgement, accept, terminal, everything)


def _figure(at_least: int, is_open: bool) -> str:
    return f"{'≥ ' * is_open}{at_least:,}"


def _width(title: str, names: list[str]) -> int:
    return min(max(len(printable(name)) for name in (title, *names)), _WIDEST_NAME)


def _wrapped(text: str, terminal: Terminal) -> Iterator[str]:
    return (f"  {line}" for line in textwrap.wrap(printable(text), max(terminal.width - 2, 20)))
