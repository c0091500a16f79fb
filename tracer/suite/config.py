"""Reads the cases in `[tool.tracer]` of pyproject.toml, as docs/snapshots.md describes them."""

import glob
import shlex
import tomllib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, cast

from tracer.analysis.snapshot.model import Level
from tracer.analysis.usage.budget import Budget
from tracer.analysis.verdict import Expectation
from tracer.api.options import Options, request_for
from tracer.errors import TracerError, UsageError
from tracer.snapshot_files import DIRECTORY, SUFFIX, file_stem
from tracer.suite.cases import Case, distinct, programs_in
from tracer.text import parse_size

Table = dict[str, Any]

_HELP = "docs/snapshots.md describes [tool.tracer]."


def _is_text(value: object) -> bool:
    return isinstance(value, str) and "\0" not in value


def _is_count(value: object) -> bool:
    return type(value) is int and 0 <= value < 1 << 62


def _is_size(value: object) -> bool:
    return _is_count(value) or (isinstance(value, str) and parse_size(value) is not None)


def _are_texts(value: object) -> bool:
    return all(map(_is_text, value)) if isinstance(value, list) else _is_text(value)


def _are_budgets(value: object) -> bool:
    budgets = value if isinstance(value, list) else [value]
    return all(_is_text(budget) or _is_count(budget) for budget in budgets)


def _is_environment(value: object) -> bool:
    return isinstance(value, dict) and all(map(_is_text, (*value, *value.values())))


_TEXTS = _are_texts, "a string or a list of strings"
_SHARED: dict[str, tuple[Callable[[object], bool], str]] = {
    **dict.fromkeys(("flags", "builds", "args", "user", "not_user"), _TEXTS),
    **dict.fromkeys(("allow_read", "allow_write", "expect_refused"), _TEXTS),
    **dict.fromkeys(("cc", "entry", "level", "snapshots"), (_is_text, "a string")),
    **dict.fromkeys(("max_steps", "seed"), (_is_count, "a whole number")),
    **dict.fromkeys(("max_size", "stack_size"), (_is_size, 'a size such as 65536 or "64K"')),
    "stdin": (lambda value: isinstance(value, str), "a string"),
    "expect_status": (lambda value: _is_count(value) or value == "any", 'a number or "any"'),
    "tty": (lambda value: isinstance(value, bool), "true or false"),
    "env": (_is_environment, "a table of strings"),
    "budget": (_are_budgets, 'a budget or a list of them, such as ["8K", "parse=256"]'),
}
_TOP = _SHARED | {"cases": (lambda value: isinstance(value, list), "a list")}
_CASE = _SHARED | {"name": (_is_text, "a string"), "sources": _TEXTS, "each": _TEXTS}


def find_config(start: Path) -> Path:
    """The nearest pyproject.toml."""
    for directory in (start, *start.parents):
        if (path := directory / "pyproject.toml").is_file():
            return path
    raise UsageError(
        "there is no target, and no pyproject.toml that lists cases",
        "Name a program or a directory of programs.",
    )


def read_cases(path: Path) -> list[Case]:
    """Paths in the file count from the working directory, which should be the file's."""
    try:
        tools = tomllib.loads(path.read_text("utf-8-sig")).get("tool")
        table = tools.get("tracer") if isinstance(tools, dict) else None
        cases = list(_cases(_checked(table or {}, _TOP, "[tool.tracer]")))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"cannot read {path}: {error}", _HELP) from error
    except OSError as error:
        raise TracerError(f"cannot read {error.filename or path}: {error.strerror}") from error
    except TracerError as error:
        raise UsageError(f"{path}: {error.cause}", error.fix) from error
    if not cases:
        raise UsageError(f"there is no target, and {path} lists no cases in [tool.tracer]", _HELP)
    return distinct(cases)


def _cases(top: Table) -> Iterator[Case]:
    for number, entry in enumerate(top.pop("cases", []), 1):
        own = _checked({"each": entry} if _is_text(entry) else entry, _CASE, f"case {number}")
        if ("sources" in own) == ("each" in own) or ("each" in own and "name" in own):
            raise UsageError(
                f"case {number} needs either `sources`, with a `name` if you like, or `each`", _HELP
            )
        settings = top | own | {"flags": _words(top.get("flags")) + _words(own.get("flags"))}
        settings["env"] = top.get("env", {}) | own.get("env", {})
        for targets in _programs(own):
            for build in _listed(settings.get("builds")) or [""]:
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
    for pattern in _listed(patterns):
        paths = [pattern] if Path(pattern).exists() else sorted(glob.glob(pattern, recursive=True))
        if not pattern or not paths:
            raise UsageError(f"no file matches {pattern!r}", "Paths count from pyproject.toml.")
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
        budgets=tuple(map(Budget.parse, _listed(settings.get("budget")))),
        expected=Expectation.of(settings.get("expect_status"), settings.get("expect_refused", ())),
    )


def _checked(
    table: object, keys: dict[str, tuple[Callable[[object], bool], str]], where: str
) -> Table:
    """Keys may be spelled with dashes, as on the command line."""
    if not isinstance(table, dict):
        raise UsageError(f"{where} is not a table", _HELP)
    checked = {key.replace("-", "_"): value for key, value in table.items()}
    for key, value in checked.items():
        if key not in keys:
            raise UsageError(
                f"{where} has no key {key!r}", f"The keys are {', '.join(sorted(keys))}."
            )
        fits, wanted = keys[key]
        if not fits(value):
            raise UsageError(f"`{key}` of {where} must be {wanted}", _HELP)
    return checked


def _listed(value: Any) -> list[Any]:
    return [] if value is None else value if isinstance(value, list) else [value]


def _words(flags: str | list[str] | None) -> list[str]:
    return shlex.split(flags) if isinstance(flags, str) else flags or []
