"""Keeps account of snapshot files over a session, and over the workers of pytest-xdist."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

import pytest

from tracer.snapshot_files import DIRECTORY, SUFFIX, file_stem

_SEPARATOR = "@"
"""Parts a test's name from that of one of its snapshots. `file_stem` keeps it out of both."""


def snapshot_path(item: pytest.Item, name: str) -> Path:
    """`stack_snapshots/test_module/test_name@name.stack`, beside the test's file."""
    own = _SEPARATOR + file_stem(name) if name else ""
    return _directory(item.path) / f"{_stem(item)}{own}{SUFFIX}"


class Ledger:
    """A snapshot is unused if its test is gone, or passed without it. Nothing else proves that."""

    def __init__(self, config: pytest.Config) -> None:
        self.update = bool(config.getoption("stack_update"))
        self.statuses: dict[str, str] = {}
        """By path, how each snapshot that a test asked for fared."""
        self._config = config
        self._items: list[pytest.Item] = []
        self._passed: set[str] = set()
        self._partly_run: set[str] = set()
        self._owners: dict[str, str] = {}
        """By path, the id of each snapshot's test; empty if there is none."""
        self._unused: list[str] = []

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._items.append(item)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and report.passed:
            self._passed.add(report.nodeid)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            self._partly_run.add(report.nodeid.partition("::")[0])

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        statuses, owners = getattr(node, "workeroutput", {}).get("tracer", ({}, {}))
        self.statuses |= statuses
        self._owners |= owners

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        self._find_owners()
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput["tracer"] = self.statuses, self._owners
        elif exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            self._unused = sorted(
                path
                for path, owner in self._owners.items()
                if path not in self.statuses and (not owner or owner in self._passed)
            )
            for path in self._unused if self._deletes else ():
                Path(path).unlink(missing_ok=True)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        totals = Counter(self.statuses.values())
        totals["unused, and deleted" if self._deletes else "unused"] = len(self._unused)
        if not totals.total():
            return
        terminalreporter.section("stack snapshots", "-")
        terminalreporter.line(", ".join(f"{n} {word}" for word, n in sorted(totals.items()) if n))
        for path in self._unused:
            terminalreporter.line(f"unused: {os.path.relpath(path)}", yellow=True)
        if self._unused and not self._deletes:
            terminalreporter.line("pytest --stack-update deletes them.")

    @property
    def _deletes(self) -> bool:
        return self.update and not self._config.getoption("collectonly")

    def _find_owners(self) -> None:
        modules = {item.path for item in self._items}
        roots = {directory / DIRECTORY for directory in {module.parent for module in modules}}
        roots = set(filter(Path.is_dir, roots))
        if not roots:
            return
        from tracer.file_kinds import SNAPSHOT, is_of_kind

        tests = {(item.path, _stem(item)): item.nodeid for item in self._items}
        # Naming a test, and --last-failed, keep its neighbours from being collected at all.
        narrowed = any("::" in word for word in self._config.args)
        narrowed |= bool(self._config.getoption("lf", False))
        broken = {self._config.rootpath / path for path in self._partly_run}
        for file in (file for root in roots for file in root.glob(f"*/*{SUFFIX}")):
            # A name alone is too little to delete a file by.
            if not file.is_file() or not is_of_kind(file, SNAPSHOT._replace(endings=())):
                continue
            module = file.parents[2] / f"{file.parent.name}.py"
            owner = tests.get((module, file.stem.partition(_SEPARATOR)[0]))
            is_test = module.stem.startswith("test_") or module.stem.endswith("_test")
            is_whole = module in modules and module not in broken
            if owner or (not narrowed and (is_whole or (is_test and not module.exists()))):
                self._owners[str(file)] = owner or ""


def _directory(module: Path) -> Path:
    return module.parent / DIRECTORY / module.stem


def _stem(item: pytest.Item) -> str:
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    return file_stem(".".join([*classes, item.name]))
