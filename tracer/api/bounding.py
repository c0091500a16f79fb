"""The worst case of a program's stack, with no run."""

import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from tracer.analysis.bound.bounds import Bounds
from tracer.analysis.bound.report import BoundReport
from tracer.analysis.report.limits import LimitOptions, Limits, judge
from tracer.binary.debugfiles import unreadable, with_debug_files
from tracer.binary.elf import is_elf, load_image
from tracer.build.flags import is_built_from, is_link_input, is_source, plain_words
from tracer.code.graph.linking import Linked
from tracer.config import LIMIT_KEYS, TEXTS, find_config, listed
from tracer.errors import UsageError, refuse_unknown
from tracer.notices import Notice, Topic

if TYPE_CHECKING:
    from tracer.trace.trace import Trace

    Target = Trace | str | os.PathLike[str]

_KEYS = {**LIMIT_KEYS, "assume": TEXTS, "root": TEXTS}


class BoundOptions(LimitOptions, total=False):
    """The command line's options, under the same names."""

    flags: str | Sequence[str]
    cc: str
    root: str | Sequence[str] | None
    assume: str | Sequence[str] | None
    """They add to those of the configuration."""
    data: str | os.PathLike[str] | None


def bound(*targets: "Target", **options: Unpack[BoundOptions]) -> BoundReport:
    """Of sources or an ELF file. Traces among the targets are set beside the bounds."""
    return report_on(targets, options)


def assert_bound(*targets: "Target", **options: Unpack[BoundOptions]) -> BoundReport:
    """Raise AssertionError unless `tracer bound` would pass; with no limits, if a root is open."""
    __tracebackhide__ = True
    report = report_on(targets, options)
    require_passed(report, "pass update=True")
    return report


def require_passed(report: BoundReport, accept: str) -> None:
    """With no limit to hold it to, every root must at least have a bound."""
    __tracebackhide__ = True
    from tracer.render.bound.text import bound_lines
    from tracer.render.terminal import Terminal

    if report.status or (not report.judgement and any(root.open for root in report.roots)):
        raise AssertionError("\n".join(bound_lines(report, accept, Terminal())))


def report_on(
    targets: "Sequence[Target]",
    options: BoundOptions,
    diagnose: Callable[[str], None] = lambda text: None,
    needs_table: bool = False,
) -> BoundReport:
    refuse_unknown(options, BoundOptions.__annotations__, "a bound")
    config = find_config()
    settings = config.section("bound", _KEYS)
    limits = Limits.of(options, config, settings)
    paths, traces = _sorted(targets)
    roots = listed(options.get("root") or settings.get("root"))
    assume = [*listed(settings.get("assume")), *listed(options.get("assume"))]
    with _linked(paths, traces, options, diagnose) as (linked, notices):
        report = BoundReport(Bounds(linked, roots, assume))
    if traces or options.get("data"):
        from tracer.analysis.bound.runs import compared

        comparison, remarks = compared(report.bounds, traces, options.get("data"))
        report, notices = replace(report, comparison=comparison), notices + remarks
    if limits.budgets or limits.baseline or needs_table:
        from tracer.analysis.bound.table import Figures

        is_whole = needs_table or limits.baseline or any(b.function for b in limits.budgets)
        table = Figures(report.bounds).table(bool(is_whole), with_variables=bool(limits.baseline))
        report = replace(report, judgement=judge(table, limits))
    return replace(
        report, notices=(*(replace(n, kind=Topic.REMARK) for n in notices), *_notes(linked))
    )


def _sorted(targets: "Sequence[Target]") -> "tuple[list[Path], list[Trace]]":
    paths, traces = list[Path](), list["Trace"]()
    for target in targets:
        if not isinstance(target, str | os.PathLike):
            traces.append(target)
        elif is_source(path := Path(target)) or is_link_input(path) or is_elf(path):
            paths.append(path)
        else:
            from tracer.trace.files import is_trace, open_trace

            if is_trace(path):
                traces.append(open_trace(path))
            else:
                paths.append(path)
    if not paths and not traces:
        raise UsageError("there is nothing to bound", "Name a C file, a program or a trace.")
    return paths, traces


@contextmanager
def _linked(
    paths: list[Path], traces: "list[Trace]", options: BoundOptions, diagnose: Callable[[str], None]
) -> Iterator[tuple[Linked, list[Notice]]]:
    given = options.get("flags", ())
    flags = plain_words(shlex.split(given) if isinstance(given, str) else given, [])
    if paths and is_built_from(paths, flags):
        from tracer.build.compile import Recipe, built

        recipe = Recipe(tuple(paths), flags, options.get("cc", "gcc"), partial="always")
        with built(recipe) as result:
            diagnose(result.diagnostics)
            image, notices = with_debug_files(load_image(result.path), result.path)
            yield Linked(image, result.path, result.libraries), notices
        return
    if flags:
        name = paths[0] if paths else "the trace's program"
        raise UsageError(
            f"{name} is already built, so {' '.join(flags)} cannot apply",
            "Give its sources, or drop the flags.",
        )
    if paths:
        image, notices = with_debug_files(load_image(paths[0]), paths[0])
        yield Linked(image, paths[0]), notices
    else:
        from tracer.analysis.bound.runs import images_of

        program, *libraries = images_of(traces[0])
        yield Linked(program, None, held=libraries), []


def _notes(linked: Linked) -> Iterator[Notice]:
    for name in linked.missing:
        fix = "name its directory in LD_LIBRARY_PATH"
        yield Notice(Topic.REMARK, name, f"{name} was not found, so its functions are open", fix)
    for module in linked.own:
        for cause in module.damage[:1]:
            yield replace(unreadable(module.image.name, cause), kind=Topic.REMARK)
