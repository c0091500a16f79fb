"""Reads `tracer.toml`, or `[tool.tracer]` of pyproject.toml. The keys are the same."""

import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from tracer.errors import TracerError, UsageError
from tracer.text import parse_size

Table = dict[str, Any]
Keys = Mapping[str, tuple[Callable[[object], bool], str]]
"""For each key, a test of its value, and what to say that it must be."""

HELP = "docs/configuration.md lists the keys."


def is_text(value: object) -> bool:
    return isinstance(value, str) and "\0" not in value


def is_count(value: object) -> bool:
    return type(value) is int and 0 <= value < 1 << 62


def _is_size(value: object) -> bool:
    return is_count(value) or (isinstance(value, str) and parse_size(value) is not None)


def _are_texts(value: object) -> bool:
    return all(map(is_text, listed(value)))


def _are_budgets(value: object) -> bool:
    return all(is_text(budget) or is_count(budget) for budget in listed(value))


def _is_environment(value: object) -> bool:
    return isinstance(value, dict) and all(map(is_text, (*value, *value.values())))


TEXT = is_text, "a string"
TEXTS = _are_texts, "a string or a list of strings"
SIZE = _is_size, 'a size such as 65536 or "64K"'
TABLE = lambda value: isinstance(value, dict), "a table"
BUDGETS = _are_budgets, 'a budget or a list of them, such as ["8K", "parse()=4K"]'

CASE_KEYS: Keys = {
    **dict.fromkeys(("flags", "builds", "args", "user", "not_user"), TEXTS),
    **dict.fromkeys(("allow_read", "allow_write", "expect_refused"), TEXTS),
    **dict.fromkeys(("cc", "entry", "prototype", "level", "snapshots"), TEXT),
    **dict.fromkeys(("max_steps", "seed"), (is_count, "a whole number")),
    **dict.fromkeys(("max_size", "stack_size"), SIZE),
    "stdin": (lambda value: isinstance(value, str), "a string"),
    "expect_status": (lambda value: is_count(value) or value == "any", 'a number or "any"'),
    "tty": (lambda value: isinstance(value, bool), "true or false"),
    "env": (_is_environment, "a table of strings"),
    "budget": BUDGETS,
}
"""Those of a snapshot's case, which may also stand at the top."""
LIMIT_KEYS: Keys = {
    "budget": BUDGETS,
    "baseline": TEXT,
    "tolerance": (lambda value: is_text(value) or is_count(value), 'such as 256 or "5%"'),
    "omit": TEXTS,
}
_TOP: Keys = {
    **CASE_KEYS,
    **LIMIT_KEYS,
    "cases": (lambda value: isinstance(value, list), "a list"),
    # Each of these commands checks its own table: see `Config.section`.
    **dict.fromkeys(("bound", "check"), TABLE),
}


class Config(NamedTuple):
    path: Path | None
    """None if there is no such file. Paths in it count from its directory."""
    top: Table

    def section(self, name: str, keys: Keys) -> Table:
        with self.explaining():
            return checked(self.top.get(name, {}), keys, f"[{name}]")

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Names the file in an error that one of its values causes."""
        try:
            yield
        except (ValueError, RecursionError) as error:
            raise UsageError(f"cannot read {self.path}: {error}", HELP) from error
        except OSError as error:
            cause = f"cannot read {error.filename or self.path}: {error.strerror}"
            raise TracerError(cause) from error
        except TracerError as error:
            raise UsageError(f"{self.path}: {error.cause}", error.fix) from error


def find_config(start: Path | None = None) -> Config:
    """The nearest, from `start` or the working directory upwards."""
    start = start or Path.cwd()
    for directory in (start, *start.parents):
        paths = (directory / name for name in ("tracer.toml", "pyproject.toml"))
        found = [config for path in paths if path.is_file() and (config := read_config(path))]
        if len(found) > 1:
            raise UsageError(
                f"{directory} has both tracer.toml and [tool.tracer] in pyproject.toml",
                "Keep the settings in one of them.",
            )
        if found:
            return found[0]
    return Config(None, {})


def read_config(path: Path) -> Config | None:
    """None for a pyproject.toml with no `[tool.tracer]`."""
    with Config(path, {}).explaining():
        data = path.read_bytes()
        if path.name != "pyproject.toml":
            return Config(path, checked(tomllib.loads(data.decode("utf-8-sig")), _TOP, "the file"))
        # Another project's file, further up, need not be readable.
        tools = tomllib.loads(data.decode("utf-8-sig")).get("tool") if b"tracer" in data else None
        if isinstance(tools, dict) and "tracer" in tools:
            return Config(path, checked(tools["tracer"], _TOP, "[tool.tracer]"))
        return None


def checked(table: object, keys: Keys, where: str) -> Table:
    """Keys may be spelled with dashes, as on the command line."""
    if not isinstance(table, dict):
        raise UsageError(f"{where} is not a table", HELP)
    found = {key.replace("-", "_"): value for key, value in table.items()}
    for key, value in found.items():
        if key not in keys:
            raise UsageError(
                f"{where} has no key {key!r}", f"The keys are {', '.join(sorted(keys))}."
            )
        fits, wanted = keys[key]
        if not fits(value):
            raise UsageError(f"`{key}` of {where} must be {wanted}", HELP)
    return found


def listed(value: Any) -> list[Any]:
    """A key that takes a list takes one value too."""
    return [] if value is None else list(value) if isinstance(value, list | tuple) else [value]
