"""Reads the cases of the configuration, as docs/snapshots.md describes them."""

import glob
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from tracer.analysis.report.budget import Budget
from tracer.analysis.snapshot.model import Level
from tracer.analysis.verdict import Expectation
from tracer.api.options import Options, request_for
from tracer.config import CASE_KEYS, TEXT, TEXTS, Table, checked, is_text, listed, read_config
from tracer.errors import UsageError
from tracer.snapshot_files import DIRECTORY, SUFFIX, file_stem
from tracer.suite.cases import Case, distinct, programs_in
from tracer.text import parse_size

_HELP = "docs/snapshots.md describes the cases."
_CASE = {**CASE_KEYS, "name": TEXT, "sources": TEXTS, "each": TEXTS}


def read_cases(path: Path) -> list[Case]:
    """Paths in the file count from the working directory, which should be the file's."""
    cases = []
    if config := read_config(path):
        with config.explaining():
            cases = list(_cases(config.top))
    if not cases:
        raise UsageError(f"there is no target, and {path} lists no cases", _HELP)
    return distinct(cases)


def _cases(top: Table) -> Iterator[Case]:
    for number, entry in enumerate(top.pop("cases", []), 1):
        own = checked({"each": entry} if is_text(entry) else entry, _CASE, f"case {number}")
        if ("sources" in own) == ("each" in own) or ("each" in own and "name" in own):
            raise UsageError(
                f"case {number} needs either `sources`, with a `name` if you like, or `each`", _HELP
            )
        settings = top | own | {"flags": _words(top.get("flags")) + _words(own.get("flags"))}
        settings["env"] = top.get("env", {}) | own.get("env", {})
        for targets in _programs(own):
            for build in listed(settings.get("builds")) or [""]:
                yield _case(settings, targets, _words(build))


def _programs(table: Table) -> list[tuple[Path, ...]]:
    matches = [path for key in ("sources", "each") for path in _matching(table.get(key))]
    if not matches:
        raise UsageError("a case names no file", _HELP)
    if "sources" in table:
        return [tuple(matches)]
    return [(path,) for match in matches for path in _unfolded(match)]


def _unfolded(path: Path) -> list[Path]:
    return programs_in(path) if path.is_dir() else [path]


def _matching(patterns: str | list[str] | None) -> Iterator[Path]:
    for pattern in listed(patterns):
        paths = [pattern] if Path(pattern).exists() else sorted(glob.glob(pattern, recursive=True))
        if not pattern or not paths:
            raise UsageError(f"no file matches {pattern!r}", "Paths count from that file.")
        yield from map(Path, paths)


def _case(settings: Table, targets: tuple[Path, ...], build: list[str]) -> Case:
    name = settings.get("name") or targets[0].name
    given = {key: value for key, value in settings.items() if key in Options.__annotations__}
    given |= {
        key: parse_size(str(given[key])) for key in ("max_size", "stack_size") if key in given
    }
    options = cast(Options, given | {"flags": settings["flags"] + build})
    request_for(targets, options)
    return Case(
        name=" ".join([name, *build]),
        targets=targets,
        options=options,
        file=Path(settings.get("snapshots", DIRECTORY), file_stem(name + "".join(build)) + SUFFIX),
        level=Level.named(settings["level"]) if "level" in settings else None,
        budgets=tuple(map(Budget.parse, listed(settings.get("budget")))),
        expected=Expectation.of(settings.get("expect_status"), settings.get("expect_refused", ())),
    )


def _words(flags: str | list[str] | None) -> list[str]:
    return shlex.split(flags) if isinstance(flags, str) else flags or []
