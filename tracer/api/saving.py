"""Saves one test's figures in a data directory, for `report` to merge."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tracer.analysis.report import store
from tracer.analysis.report.builds import (
    LEAST_LOCAL,
    Definition,
    compiler_of,
    definitions,
    large_locals,
)
from tracer.analysis.report.figures import FunctionId
from tracer.analysis.report.sources import project_name, without_paths
from tracer.analysis.report.store import DamagedData, Record, digest_of
from tracer.analysis.usage.measure import FunctionUse, Usage
from tracer.analysis.usage.paths import PathFrame, folded
from tracer.binary.debugfiles import unreadable
from tracer.errors import TracerError
from tracer.notices import Notice, Topic
from tracer.record.recording import Function, Module
from tracer.trace.processes import Processes
from tracer.trace.program import Program

if TYPE_CHECKING:
    from tracer.render.check.finding import Finding

_LONGEST_PATH = 200
_LISTS = "builds names library functions threads inlined calls findings"


class RunFile:
    """Making one marks the test as started, so that `report` knows if it is killed."""

    def __init__(self, directory: Path, program: Path, arguments: Sequence[str]) -> None:
        store.prepare(directory)
        self._directory = directory.absolute()
        self._path = self._directory / f"{time.time_ns():020}-{os.urandom(6).hex()}.run"
        self._command = {"program": program.name, "arguments": list(map(without_paths, arguments))}
        self._files: list[tuple[str, str, str]] = []
        with suppress(OSError):
            self._files.append(_identity(str(program), program.read_bytes()))
        cause, fix = "it was killed, or is still running", "empty the data directory to start anew"
        self._write(None, [Notice(Topic.ERROR, program.name, cause, fix)], {})

    def save(
        self,
        status: int,
        notices: Sequence[Notice],
        processes: Processes,
        usage: Usage,
        findings: "Sequence[Finding] | None" = None,
    ) -> list[Notice]:
        """Gives the notices of debug information that it could not read, which it saves too."""
        figures = _Figures(self._directory, usage)
        for program in processes.programs:
            paths = program.catalog.paths
            self._files += (_identity(paths[data], data) for data in paths)
        known = {(notice.kind, notice.subject): notice for notice in notices}
        met = (n for program in processes.programs for n in program.notices)
        unread = [
            n for n in dict.fromkeys([*met, *figures.notices]) if (n.kind, n.subject) not in known
        ]
        record = figures.record()
        record["checked"] = findings is not None
        record["findings"] = [_finding(each, record["names"]) for each in findings or ()]
        self._write(status, [*notices, *unread], record)
        return unread

    def save_failure(self, error: TracerError) -> None:
        """For a test that tracer could not start."""
        notice = Notice(Topic.ERROR, str(self._command["program"]), error.cause, error.fix)
        self._write(error.status, [notice], {})

    def _write(self, status: int | None, notices: list[Notice], figures: Record) -> None:
        words = [[n.kind, *map(without_paths, (n.subject, n.cause, n.fix))] for n in notices]
        files = list(dict.fromkeys(self._files))
        empty = dict.fromkeys(_LISTS.split(), ()) | {"checked": False}
        ending = {"status": status, "notices": words, "files": files}
        store.write(self._path, self._command | ending | empty | figures)


def _identity(path: str, data: bytes) -> tuple[str, str, str]:
    """A file's name, and digests of its place and its build."""
    real = os.path.realpath(path)
    return os.path.basename(real), digest_of(os.fsencode(real)), digest_of(data)


class _Figures:
    """A run's figures, with each function as a number in a list of names."""

    def __init__(self, directory: Path, usage: Usage) -> None:
        self.notices: list[Notice] = []
        self._directory, self._usage = directory, usage
        self._numbers: dict[tuple[FunctionId, bool], int] = {}
        # By `id`, since two programs may have equal functions.
        self._by_function: dict[int, tuple[FunctionId, bool]] = {}
        self._builds: dict[str, None] = {}
        self._inlined: set[int] = set()
        uses = {id(use.function): use for use in usage.functions}
        for program in usage.programs:
            self._add(program, [uses[id(f)] for f in program.functions if id(f) in uses])

    def record(self) -> Record:
        usage, number = self._usage, self._number
        calls = [call for call in usage.calls if call[0].user or call[1].user]
        called = {id(callee) for _, callee, _ in calls}
        shown = (u for u in usage.functions if u.function.user or id(u.function) in called)
        deepest = {number(t.start_function): t for t in sorted(usage.threads, key=lambda t: t.peak)}
        return {
            "builds": list(self._builds),
            "functions": list(map(self._row, shown)),
            "threads": [[n, peak.peak, self._path(peak.path)] for n, peak in deepest.items()],
            "calls": [
                [number(caller), number(callee), int(tail)] for caller, callee, tail in calls
            ],
            "inlined": sorted(self._inlined),
            "names": [function for function, _ in self._numbers],
            "library": [n for (_, user), n in self._numbers.items() if not user],
        }

    def _row(self, use: FunctionUse) -> list[object]:
        figures = use.calls, use.size, use.red_zone, use.nesting, use.peak
        path = self._path(use.path) if use.function.user else []
        return [self._number(use.function), *figures, path]

    def _add(self, program: Program, uses: list[FunctionUse]) -> None:
        defined: dict[tuple[int | None, int], FunctionId] = {}
        for index, module in enumerate(program.modules):
            own = [use for use in uses if use.function.module == index and use.function.user]
            for each in self._described(program, module, own) if module.data else ():
                defined[index, each.start + module.bias] = each.id
                ranges = ((a + module.bias, b + module.bias) for a, b in each.inlined_at)
                if any(program.catalog.has_run(*span) for span in ranges):
                    self._inlined.add(self._numbers.setdefault((each.id, True), len(self._numbers)))
        for function in program.functions:
            owner = None if function.module is None else program.modules[function.module]
            named = FunctionId(function.name, owner.name if owner and not owner.data else "")
            found = defined.get((function.module, function.start), named)
            self._by_function[id(function)] = found, function.user

    def _described(
        self, program: Program, module: Module, uses: list[FunctionUse]
    ) -> list[Definition]:
        """Reads the debug information only for what no earlier run of this build has needed."""
        digest = digest_of(module.data)
        self._builds[digest] = None
        path = self._directory / f"{digest}.build"
        large = {
            str(use.function.start - module.bias): use.function
            for use in uses
            if use.size + use.red_zone > LEAST_LOCAL
        }
        with store.locked(self._directory, digest):
            try:
                build, is_new = store.read(path), False
            except DamagedData:
                build, is_new = _description(program, module), True
            if (wanted := large.keys() - build["variables"].keys()) or is_new:
                for start in sorted(wanted):
                    subprogram = program.subprogram(large[start])
                    build["variables"][start] = large_locals(subprogram, program.arch)
                info = program.debug_info(module)
                build["damage"] = build["damage"] or (info.damage[:1] if info else [])
                store.write(path, build)
        self.notices += (unreadable(module.name, damage) for damage in build["damage"])
        return list(map(Definition._make, build["functions"]))

    def _number(self, function: Function) -> int:
        return self._numbers.setdefault(self._by_function[id(function)], len(self._numbers))

    def _path(self, path: Sequence[PathFrame]) -> list[tuple[int, int, int]]:
        rows = [
            (self._number(row.frame.function), row.frame.share, row.times) for row in folded(path)
        ]
        if len(rows) <= _LONGEST_PATH:
            return rows
        # A recursion with no short cycle: each frame once, with the number of times that it recurs.
        counts: dict[tuple[int, int], int] = {}
        for number, share, times in rows:
            counts[number, share] = counts.get((number, share), 0) + times
        return [(*row, times) for row, times in counts.items()]


def _description(program: Program, module: Module) -> Record:
    symbols, info = program.symbols(module), program.debug_info(module)
    assert symbols and info
    return {
        "name": module.name,
        "arch": program.arch.name,
        "compiler": compiler_of(symbols.image),
        "functions": definitions(symbols, info),
        "variables": {},
        "damage": [],
    }


def _finding(finding: "Finding", names: list[FunctionId]) -> Record:
    """Without the source, the picture and the values, which may hold the test's secrets."""

    def place(location: dict[str, Any]) -> dict[str, Any]:
        if file := location["file"]:
            ending = project_name(file)
            known = (each.file for each in names if f"/{each.file}".endswith(f"/{ending}"))
            file = next(known, ending)
        return location | {"file": file}

    kept = ("rule", "function", "file", "line", "message", "variable", "count")
    calls = [
        {"frames": [place(asdict(frame)) for frame in cycle.frames], "times": cycle.times}
        for cycle in finding.calls
    ]
    return place({name: getattr(finding, name) for name in kept}) | {"calls": calls}
