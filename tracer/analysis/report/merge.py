"""Merges the runs of a data directory into one table."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from tracer.analysis.report import store
from tracer.analysis.report.figures import Figure, FunctionId, Local, Step
from tracer.analysis.report.store import DamagedData, Record
from tracer.errors import TracerError
from tracer.notices import Notice, Topic


class Run(NamedTuple):
    program: str
    arguments: tuple[str, ...]
    status: int | None
    """None if it did not finish."""
    notices: tuple[Notice, ...]
    has_user_code: bool
    checked: bool

    @property
    def command(self) -> str:
        return " ".join((self.program, *self.arguments))


class Build(NamedTuple):
    name: str
    digest: str
    arch: str
    compiler: str


class Call(NamedTuple):
    """One end is the user's."""

    caller: FunctionId
    callee: FunctionId
    is_tail: bool


@dataclass(frozen=True)
class Merged:
    """What the runs of the newest builds add up to. It is no bound on other runs."""

    runs: tuple[Run, ...]
    dropped: Counter[str]
    """The runs of earlier builds, by the name of what was rebuilt."""
    builds: tuple[Build, ...] = field(repr=False)
    functions: tuple[Figure, ...] = field(repr=False)
    """The user's: the public ones first, and then by peak."""
    library: tuple[Figure, ...] = field(repr=False)
    """The functions of system libraries that user code called. They have no paths."""
    threads: tuple[Figure, ...] = field(repr=False)
    """The deepest thread that each start function had."""
    never_ran: tuple[FunctionId, ...] = field(repr=False)
    inlined: tuple[FunctionId, ...] = field(repr=False)
    """Those that ran, but never by a call."""
    public: frozenset[FunctionId] = field(repr=False)
    calls: frozenset[Call] = field(repr=False)
    findings: tuple[Record, ...] = field(repr=False)
    """As `check --json` gives them, less all values, and with the first `test` that had each."""


def merge(directory: Path) -> Merged:
    """Raises TracerError if there are no runs, or if any file is damaged."""
    paths = sorted(directory.glob("*.run"))
    if not paths:
        raise TracerError(
            f"there is no data in {directory}",
            "Run the tests under `tracer exec` first, with the same --data or TRACER_DATA.",
        )
    # Names begin with the time at which a run started, so the newest builds are met first.
    merger = _Merger(directory)
    for path in reversed(paths):
        with _refusing(path):
            merger.add(store.read(path))
    return merger.finish()


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    """The checksum finds damage. This is for a file that some other program made."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise DamagedData(path, "does not hold what tracer writes") from error


@dataclass(slots=True)
class _Tally:
    calls: int = 0
    size: int = 0
    frame: int = 0
    nesting: int = 0
    peak: int = -1
    test: str = ""
    path: tuple[Step, ...] = ()


class _Merger:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._runs: list[Run] = []
        self._dropped = Counter[str]()
        self._newest: dict[str, str] = {}
        self._builds: dict[str, Build] = {}
        self._lines: dict[FunctionId, int | None] = {}
        self._linkages: dict[str, set[FunctionId]] = {"exported": set(), "global": set()}
        self._variables: dict[FunctionId, tuple[Local, ...]] = {}
        self._tallies: dict[bool, dict[FunctionId, _Tally]] = {True: {}, False: {}}
        self._threads: dict[FunctionId, _Tally] = {}
        self._inlined: set[FunctionId] = set()
        self._calls: set[tuple[FunctionId, FunctionId, bool]] = set()
        self._findings: dict[tuple[object, ...], Record] = {}

    def add(self, record: Record) -> None:
        if self._is_outdated(record["files"]):
            return
        notices = tuple(Notice(Topic(kind), *map(str, words)) for kind, *words in record["notices"])
        command = str(record["program"]), tuple(map(str, record["arguments"]))
        status = _number(record["status"])
        run = Run(*command, status, notices, bool(record["threads"]), bool(record["checked"]))
        self._runs.append(run)
        for digest in record["builds"]:
            if digest not in self._builds:
                path = self._directory / f"{int(digest, 16):032x}.build"
                with _refusing(path):
                    self._add_build(digest, store.read(path))
        self._add_figures(record, run.command)
        for finding in map(_finding, record["findings"]):
            key = tuple(finding[part] for part in ("rule", "function", "file", "line"))
            count = finding["count"] + self._findings.get(key, {"count": 0})["count"]
            self._findings[key] = finding | {"count": count, "test": run.command}

    def finish(self) -> Merged:
        public = self._public()
        ran = self._tallies[True]
        unmeasured = sorted(self._lines.keys() - ran.keys())
        threads = self._figures(self._threads, set())
        return Merged(
            runs=tuple(reversed(self._runs)),
            dropped=self._dropped,
            builds=tuple(sorted(self._builds.values())),
            functions=self._figures(ran, public),
            library=self._figures(self._tallies[False], set()),
            threads=tuple(replace(t, thread=f"the thread of `{t.name}`") for t in threads),
            never_ran=tuple(each for each in unmeasured if each not in self._inlined),
            inlined=tuple(each for each in unmeasured if each in self._inlined),
            public=frozenset(public),
            calls=frozenset(map(Call._make, self._calls)),
            findings=tuple(self._findings[key] for key in sorted(self._findings, key=str)),
        )

    def _public(self) -> set[FunctionId]:
        """What shared libraries export. With none, the globals of files that have no `main`."""
        programs = {each.file for each in self._lines if each.name == "main"} - {""}
        others = {each for each in self._linkages["global"] if each.file not in programs}
        return self._linkages["exported"] or others

    def _is_outdated(self, files: list[tuple[str, str, str]]) -> bool:
        # One run may itself use several builds at one place, if it compiles them.
        own = {(place, digest) for _, place, digest in files}
        for _, place, digest in files:
            self._newest.setdefault(place, digest)
        rebuilt = [str(name) for name, place, _ in files if (place, self._newest[place]) not in own]
        self._dropped.update(rebuilt[-1:])
        return bool(rebuilt)

    def _add_build(self, digest: str, build: Record) -> None:
        about = build["name"], digest, build["arch"], build["compiler"]
        self._builds[digest] = Build(*map(str, about))
        for name, file, line, linkage, start, _ in build["functions"]:
            function = FunctionId(str(name), str(file))
            self._lines.setdefault(function, _number(line))
            if linkage != "local" and name != "main":
                self._linkages[linkage].add(function)
            listed = build["variables"].get(str(start), ())
            found = tuple(Local(str(text), int(size), str(owner)) for text, size, owner in listed)
            # One source may be compiled in several ways, and its largest frame is what counts.
            self._variables[function] = max(self._variables.get(function, ()), found, key=_bytes)

    def _add_figures(self, record: Record, test: str) -> None:
        ids = [FunctionId(str(name), str(file)) for name, file in record["names"]]
        library = set(record["library"])

        def offer(tally: _Tally, peak: int, path: list[Any]) -> None:
            # Of equal peaks, the same test is named in whatever order they ran.
            if peak > tally.peak or (peak == tally.peak and test < tally.test):
                tally.peak, tally.test = peak, test
                tally.path = tuple(
                    Step(ids[n], int(share), int(times), n not in library)
                    for n, share, times in path
                )

        for number, calls, size, red_zone, nesting, peak, path in record["functions"]:
            tallies = self._tallies[number not in library]
            tally = tallies.get(ids[number]) or tallies.setdefault(ids[number], _Tally())
            tally.calls += calls
            tally.size, tally.frame = max(tally.size, size), max(tally.frame, size + red_zone)
            tally.nesting = max(tally.nesting, nesting)
            offer(tally, peak, path)
        for number, peak, path in record["threads"]:
            offer(self._threads.setdefault(ids[number], _Tally()), peak, path)
        self._inlined.update(ids[number] for number in record["inlined"])
        self._calls.update((ids[a], ids[b], bool(tail)) for a, b, tail in record["calls"])

    def _figures(
        self, tallies: dict[FunctionId, _Tally], public: set[FunctionId]
    ) -> tuple[Figure, ...]:
        figures = (
            Figure(
                *(function, tally.size, tally.peak, tally.path, tally.frame - tally.size),
                line=self._lines.get(function),
                public=function in public,
                variables=self._variables.get(function, ()),
                calls=tally.calls,
                nesting=tally.nesting,
                test=tally.test,
            )
            for function, tally in tallies.items()
        )
        return tuple(sorted(figures, key=lambda f: (not f.public, -(f.peak or 0), f.function)))


def _number(value: Any) -> int | None:
    return None if value is None else int(value)


def _location(record: Record) -> Record:
    file = None if record["file"] is None else str(record["file"])
    return {"function": str(record["function"]), "file": file, "line": _number(record["line"])}


def _finding(record: Record) -> Record:
    calls = [
        {"frames": list(map(_location, cycle["frames"])), "times": int(cycle["times"])}
        for cycle in record["calls"]
    ]
    words = {"rule": str(record["rule"])} | _location(record) | {"message": str(record["message"])}
    return words | {"variable": record["variable"], "count": int(record["count"]), "calls": calls}


def _bytes(variables: tuple[Local, ...]) -> tuple[int, tuple[Local, ...]]:
    return sum(local.size for local in variables), variables
