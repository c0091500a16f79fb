"""A search for residue, as text and as JSON. It quotes no source, which may spell the secret."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from textwrap import wrap
from typing import Any

from tracer.analysis.residue.model import Divergence, Residue, ResidueReport, Site
from tracer.render.names import label_text
from tracer.render.terminal import Terminal
from tracer.render.verdict import verdict_json
from tracer.text import counted, printable

_MOST_SLOTS, _MOST_WRITERS = 12, 4
_SITE_KEYS = "function", "file", "line", "library", "pc", "instruction"
_RESIDUE_KEYS = (
    "address", "size", "kind", "variable", "frame", "offset", "call", "process", "thread",
    "earlier", "confirmed",
)  # fmt: skip


def residue_lines(report: ResidueReport, terminal: Terminal, whole: bool = False) -> list[str]:
    slots = defaultdict(list)
    for each in sorted(report.residue, key=lambda each: each.kind):
        slots[each.kind, each.call, each.earlier, each.confirmed, _slot(each)].append(each)
    shown, lines = list(slots.values())[: None if whole else _MOST_SLOTS], list[str]()
    for parts in shown:
        lines += [*_slot_lines(report, parts, terminal, whole), ""]
    if len(slots) > len(shown):
        lines += [f"--all shows {counted(len(slots) - len(shown), 'more slot')}.", ""]
    if report.divergence:
        lines += [*_divergence_lines(report, report.divergence, terminal), ""]
    return [*lines, printable(_summary(report))]


def residue_json(report: ResidueReport) -> dict[str, Any]:
    keys, parted = _RESIDUE_KEYS, report.divergence
    return {
        "residue": [
            {key: getattr(each, key) for key in keys} | _site_json(each) | {"slot": _name(each)}
            for each in report.residue
        ],
        "calls": report.calls,
        "divergence": parted and _divergence_json(parted),
        "verdict": verdict_json(report.verdict),
    }


def _divergence_json(parted: Divergence) -> dict[str, Any]:
    counts = {key: getattr(parted, key) for key in ("call", "calls", "unknown", "outcome")}
    return counts | _site_json(parted.site)


def _site_json(site: Site | None) -> dict[str, Any]:
    callers = [
        {"function": name, "file": line and line.file, "line": line and line.line}
        for name, line, _ in (site.calls[1:] if site else ())
    ]
    return {key: site and getattr(site, key) for key in _SITE_KEYS} | {"callers": callers}


def _summary(report: ResidueReport) -> str:
    calls = f"{counted(report.calls, 'call')} of {report.after}"
    if report.passed:
        return f"No residue of {report.secret} after {calls}."
    if not report.residue:
        return f"The run does not pass, with no residue found in {calls}."
    copied = sum(each.size for each in report.residue if each.kind == "copy")
    derived = sum(each.size for each in report.residue) - copied
    return f"After {calls}: {counted(copied, 'byte')} of copies, {derived:,} derived."


def _slot_lines(
    report: ResidueReport, parts: Sequence[Residue], terminal: Terminal, whole: bool
) -> Iterator[str]:
    first, writers = parts[0], defaultdict(list)
    for each in parts:
        writers[each.pc].append(each)
    heading = f"{counted(sum(each.size for each in parts), 'byte')} in {_slot(first)}"
    when = f", after call {first.call:,}" * (report.calls > 1)
    kind = terminal.paint(first.kind, "red" if first.kind == "copy" else "yellow")
    yield f"{kind}: {printable(heading)}{when}"
    if first.earlier:
        yield "  They were written before the call."
    elif not first.confirmed:
        yield f"  They equal {printable(report.secret)}, but were not seen to change with it."
    shown = list(writers.values())[: None if whole else _MOST_WRITERS]
    for own in shown:
        amount = f"{sum(each.size for each in own):5,} at CFA{own[-1].offset:+}"
        yield printable(f"{amount:18}  {_site_text(own[0], first.frame)}")
    if len(writers) > len(shown):
        yield f"      and {counted(len(writers) - len(shown), 'more instruction')}"


def _divergence_lines(report: ResidueReport, parted: Divergence, terminal: Terminal) -> list[str]:
    which = f"call {parted.call:,}" + f" and {parted.calls - 1:,} more" * (parted.calls > 1)
    heading = printable(f"with {report.secret} changed, {which} took another path")
    where = [printable(f"  after {_site_text(parted.site)}")] if parted.site else []
    text = f"The changed run then {parted.outcome}. " * bool(parted.outcome)
    if parted.unknown:
        text += f"It is unknown whether {counted(parted.unknown, 'dead byte')} depend on the "
        text += "secret, since the same instruction did not write them in each run."
    else:
        text += "That leaves no dead byte unknown."
    said = wrap(text, 80, initial_indent="  ", subsequent_indent="  ")
    return [f"{terminal.paint('diverged', 'magenta')}: {heading}", *where, *said]


def _site_text(site: Site, frame: str | None = None) -> str:
    """`seal.c:9 in mix, by memcpy: movq %rax, (%rdi)`. The frame's own function goes unsaid."""
    place = site.function or "no function"
    if site.file:
        place = f"{site.file}:{site.line}" + f" in {place}" * (place != frame)
    by = f", by {site.library}" * bool(site.library and site.calls)
    return f"{place}{by}{': ' * bool(site.instruction)}{site.instruction}"


def _slot(residue: Residue) -> str:
    if residue.frame:
        return f"{_name(residue)}, in the frame of {residue.frame}"
    if residue.library == "the kernel":
        return "a signal's or a library's frame"
    return f"the frame of {residue.library or residue.function}"


def _name(residue: Residue) -> str | None:
    """That of the whole variable or slot."""
    label = residue.label
    if label and label.variable and residue.variable:
        return label.variable.declaration
    return label_text(label) if label else None
