"""The findings that `[check]` of tracer.toml switches off."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from tracer.config import TEXTS, Config, checked, is_text, listed
from tracer.errors import UsageError
from tracer.render.check.finding import RULES, Finding, known_rules

_SECTION = {
    "ignore": (
        lambda value: all(is_text(each) or isinstance(each, dict) for each in listed(value)),
        "a list of rules, or of tables with `rule`, `function` or `file`",
    )
}
_KEYS = dict.fromkeys(("rule", "function", "file"), TEXTS)


class Switch(NamedTuple):
    """It covers a finding that fits all of its fields. An empty one fits any."""

    rules: frozenset[str]
    functions: list[str]
    files: list[str]
    directory: Path

    def covers(self, finding: Finding) -> bool:
        # Without a clone's suffix, or the parameters of C++.
        names = finding.function, re.split(r"[.(]", finding.function)[0]
        fits = any(fnmatchcase(name, glob) for name in names for glob in self.functions)
        is_wanted = finding.rule in self.rules and (fits or not self.functions)
        return is_wanted and (not self.files or self._has_file(finding.file))

    def _has_file(self, file: str | None) -> bool:
        """A glob counts from the configuration's directory, or from any within it."""
        path = os.path.relpath(file, self.directory) if file else ""
        return any(fnmatchcase(f"/{path}", f"*/{os.path.normpath(glob)}") for glob in self.files)


def switches_in(config: Config) -> list[Switch]:
    entries = listed(config.section("check", _SECTION).get("ignore"))
    with config.explaining():
        return [_switch(entry, config) for entry in entries]


def _switch(entry: object, config: Config) -> Switch:
    table = checked({"rule": entry} if is_text(entry) else entry, _KEYS, "an entry of `ignore`")
    rules, functions, files = (listed(table.get(key)) for key in _KEYS)
    if not table or not all(table.values()):
        raise UsageError("an entry of `ignore` is empty", "Name a rule, a function or a file.")
    assert config.path
    return Switch(known_rules(rules or RULES), functions, files, config.path.parent)
