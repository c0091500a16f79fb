"""What is left out of a trace file or a page, since both are made to be given to others."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tracer.build.flags import is_link_input
from tracer.record.recording import Function, Recording
from tracer.trace.metadata import Header
from tracer.trace.program import Program

_BEFORE, _AFTER = r"""\s'"`(=,:""", r"""\s'"`(),:;"""
"""The characters that can stand next to a path in a sentence."""
_SYSTEM = re.compile(r"/(bin|dev|etc|lib(32|64)?|proc|sbin|sys|usr)(/|$)|/(tmp/?)?$")


def shared_header(program: Program) -> Header:
    """The header, with only a digest of each source that has no line in a function that ran."""
    header = program.header
    named = _files_that_ran(program)
    return replace(
        header,
        sources={name: text for name, text in header.sources.items() if name in named},
        other_sources={name: hash for name, hash in header.digests.items() if name not in named},
    )


def shared_recording(program: Program, recording: Recording) -> Recording:
    """The recording, with no host path in its words."""

    def shared(text: str, subject: str = "") -> str:
        return without_host_paths(program, text, subject)

    old = recording.outcome
    notices = (
        replace(
            notice,
            subject=shared(notice.subject, notice.subject),
            cause=shared(notice.cause, notice.subject),
            fix=shared(notice.fix, notice.subject),
        )
        for notice in recording.notices
    )
    outcome = replace(old, message=shared(old.message), fix=shared(old.fix))
    return replace(recording, outcome=outcome, notices=tuple(notices))


def without_host_paths(program: Program, text: str, subject: str = "") -> str:
    """Shortens each absolute path to `…/name`. One with a space is known by `subject` or an input.

    A system's path tells nothing, and nor does one that the program or its arguments hold.
    """
    if "/" not in text:
        return text
    held = [*map(os.fsencode, program.header.arguments), *(m.data for m in program.modules)]

    def shortened(path: str) -> str:
        is_known = _SYSTEM.match(path) or any(os.fsencode(path) in data for data in held)
        return path if is_known else f"…/{Path(path).name}"

    directories = {str(parent) for path in program.inputs for parent in path.parents}
    spaced = [path for path in (subject, *directories) if path.startswith("/") and " " in path]
    starts = "|".join([*map(re.escape, sorted(spaced, key=len, reverse=True)), "/"])
    return re.sub(rf"(?<![^{_BEFORE}])(?:{starts})[^{_AFTER}]*", lambda m: shortened(m[0]), text)


def _files_that_ran(program: Program) -> set[str]:
    header, functions = program.header, program.functions
    is_one_file = len(header.sources) == 1 and not any(map(is_link_input, program.inputs))
    # Reading the line table would take a tenth of a small run.
    if is_one_file and header.compiler and any(f.user and f.module == 0 for f in functions):
        return set(header.sources)
    return {name for f in functions if header.sources for name in _files_of(program, f)}


def _files_of(program: Program, function: Function) -> Iterator[str]:
    module = None if function.module is None else program.modules[function.module]
    if module and (symbols := program.symbols(module)) and (info := program.debug_info(module)):
        start = function.start - module.bias
        rows = info.line_rows(start, max(function.end - module.bias, start + 1))
        if cold := symbols.find(f"{function.symbol}.cold"):
            rows += info.line_rows(cold.start, cold.end)
        lines = (info.line_at(start), *(row.line for row in rows))
        yield from (line.file for line in lines if line)
