"""A snapshot and its text, as in docs/snapshots.md. Two spaces part the fields of a line."""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import zip_longest

from tracer.analysis.snapshot.model import ROOT, Callee, Edge, Frame, Function, Level, Series, Slot
from tracer.errors import TracerError
from tracer.version import __version__

FORMAT = 2

_DEEPEST = 24
"""A deeper branch of the call tree continues under a heading of its own."""
_MAGIC = re.compile(r"tracer snapshot ([1-9][0-9]{0,8})")
_ABOVE, _BELOW, _ABSENT = "(see above)", "(see below)", "-"


class DamagedSnapshot(TracerError):
    def __init__(self, name: object, problem: str) -> None:
        super().__init__(
            f"{name} is damaged, or is no snapshot: {problem}",
            "Restore it from version control, or write it anew by updating.",
        )


@dataclass(frozen=True)
class Snapshot:
    """`str()` gives its text."""

    level: Level
    arch: str
    compiler: str
    flags: str
    calls: Mapping[Callee, tuple[Edge, ...]]
    functions: Mapping[str, Function]
    status: int | None = None
    """What the program exited with. Format 1 does not say."""
    peak: int | None = None
    """That of the user's frames alone. Format 1 does not say this either."""

    def __str__(self) -> str:
        return dump(self)

    def at(self, level: Level) -> "Snapshot":
        """Without what a less strict level leaves out."""
        functions = {
            name: Function(f.frame, f.writes if level == Level.WRITES else (), f.order[:level])
            for name, f in self.functions.items()
        }
        calls = self.calls if level >= Level.CALLS else {}
        return replace(self, level=level, calls=calls, functions=functions)

    def behaves_as(self, other: "Snapshot") -> bool:
        """The compiler, flags and peak only explain a difference. The status is the verdict's."""
        one, two = ((s.level, s.arch, s.calls, s.compared_functions()) for s in (self, other))
        return one == two

    def compared_functions(self) -> Mapping[str, Function]:
        """Only the writes are known by the names of variables."""
        if self.level == Level.WRITES:
            return self.functions
        return {name: replace(f, frame=f.frame.nameless()) for name, f in self.functions.items()}


def dump(snapshot: Snapshot) -> str:
    lines = [
        f"tracer snapshot {1 if snapshot.status is None else FORMAT}",
        f"level     {snapshot.level}",
        f"arch      {snapshot.arch}",
        f"compiler  {snapshot.compiler or _ABSENT}",
        f"flags     {snapshot.flags or _ABSENT}",
        *([] if snapshot.status is None else [f"status    {snapshot.status}"]),
        *([f"peak      {snapshot.peak}"] if None not in (snapshot.status, snapshot.peak) else []),
        *_tree(snapshot),
    ]
    for name in sorted(snapshot.functions):
        lines += _function(name, snapshot.functions[name])
    return "\n".join([*lines, "", "end", ""])


def parse(text: str, name: object) -> Snapshot:
    """Read a snapshot. Whatever `dump` would not have written is refused, apart from spacing."""
    lines = [line.rstrip() for line in text.split("\n")]
    magic = _MAGIC.fullmatch(lines[0])
    if not magic:
        raise DamagedSnapshot(name, f"it does not begin with `tracer snapshot {FORMAT}`")
    if int(magic[1]) > FORMAT:
        raise TracerError(
            f"{name} is in snapshot format {magic[1]}, and tracer {__version__} reads up to "
            f"{FORMAT}",
            "Upgrade tracer, or write the snapshot anew with this release.",
        )
    numbered = [(number, line) for number, line in enumerate(lines, 1) if line]
    reader = _Reader()
    for number, line in numbered[1:]:
        try:
            reader.read(len(line) - len(line.lstrip(" ")), _fields(line))
        except (ValueError, LookupError, TypeError):
            raise DamagedSnapshot(name, f"line {number} is unreadable") from None
    if numbered[-1][1] != "end":
        raise DamagedSnapshot(name, "it is cut short")
    snapshot = reader.snapshot()
    expected = filter(None, dump(snapshot).split("\n"))
    for (number, line), again in zip_longest(numbered, expected, fillvalue=(len(lines), "")):
        if not isinstance(again, str) or _fields(line) != _fields(again):
            raise DamagedSnapshot(name, f"line {number} does not fit the rest")
    return snapshot


def _fields(line: str) -> list[str]:
    return re.split("  +", line.strip(" "))


def _times(number: int) -> list[str]:
    return [f"×{number:,}"] if number != 1 else []


def _tree(snapshot: Snapshot) -> Iterator[str]:
    """Each function's callees stand under its first mention, so recursion folds."""
    roots = deque([Callee(ROOT)] if snapshot.calls else [])
    expanded: set[Callee] = set()

    def branch(caller: Callee, depth: int) -> Iterator[str]:
        for callee, via, times in snapshot.calls.get(caller, ()):
            words = [callee.name, *_times(times), *["library"] * callee.library]
            words += [via] if via != "call" else []
            unfolds = callee in snapshot.calls and callee not in expanded
            if unfolds and depth == _DEEPEST:
                roots.append(callee)
                words.append(_BELOW)
            elif callee in expanded:
                words.append(_BELOW if callee in roots else _ABOVE)
            yield "  " * depth + "  ".join(words)
            if unfolds:
                expanded.add(callee)
                yield from branch(callee, depth + 1) if depth < _DEEPEST else ()

    while roots:
        root = roots.popleft()
        yield from ("", "  ".join(filter(None, ["calls", root.name, "library" * root.library])))
        yield from branch(root, 1)


def _function(name: str, function: Function) -> Iterator[str]:
    frame = function.frame
    heading = ["function", name, f"{frame.size} bytes"]
    heading += [f"red zone {frame.red_zone}"] * bool(frame.red_zone)
    yield from ("", "  ".join(heading + ["frame pointer"] * frame.frame_pointer))
    for slot in frame.slots:
        named = f"{slot.name or _ABSENT}  {slot.type}" if slot.type else slot.name or ""
        yield f"  slot   {slot.offset:+5}  {slot.size:4}  {slot.role:14}  {named}".rstrip()
    for series in function.writes:
        words = [series.target, *_times(series.times)]
        words += ["←", *series.values] if series.values else []
        words += [f"…{series.digest}"] if series.digest else []
        yield f"  write  {series.offset:+5}  {'  '.join(words)}"
    if function.order:
        yield f"  order  {'  '.join(function.order)}"


class _Reader:
    """Takes a line at a time. It is lenient: `parse` checks its result against the text."""

    def __init__(self) -> None:
        self._header = dict.fromkeys(("arch", "compiler", "flags"), "")
        self._level = Level.WRITES
        self._status: int | None = None
        self._peak: int | None = None
        self._calls: dict[Callee, list[Edge]] = {}
        self._callers: list[Callee] = []
        self._frames: dict[str, tuple[int, int, bool]] = {}
        self._slots: dict[str, list[Slot]] = {}
        self._writes: dict[str, list[Series]] = {}
        self._orders: dict[str, tuple[str, ...]] = {}
        self._name = ""

    def read(self, indent: int, fields: list[str]) -> None:
        if indent and self._callers:
            self._edge(indent // 2, *fields)
            return
        match fields:
            case ["level", level]:
                self._level = Level[level.upper()]
            case ["arch" | "compiler" | "flags" as key, value]:
                self._header[key] = "" if value == _ABSENT else value
            case ["status", status] if 0 <= int(status) < 256:
                self._status = int(status)
            case ["peak", peak] if int(peak) >= 0:
                self._peak = int(peak)
            case ["calls", *root]:
                self._callers = [Callee(root[0] if root else ROOT, len(root) > 1)]
            case ["function", name, size, *more]:
                red_zone = sum(int(word.split()[-1]) for word in more if word.startswith("red"))
                self._name, self._callers = name, []
                self._frames[name] = int(size.split()[0]), red_zone, "frame pointer" in more
                self._slots[name], self._writes[name] = [], []
            case ["slot", offset, size, role, *named]:
                known = (None if word == _ABSENT else word for word in named)
                self._slots[self._name].append(Slot(int(offset), int(size), role, *known))
            case ["write", offset, target, *more]:
                self._writes[self._name].append(_series(int(offset), target, more))
            case ["order", *digests]:
                self._orders[self._name] = tuple(digests)
            case _ if fields != ["end"]:
                raise ValueError(fields)

    def snapshot(self) -> Snapshot:
        functions = {
            name: Function(
                Frame(*frame, tuple(self._slots[name])),
                tuple(self._writes[name]),
                self._orders.get(name, ()),
            )
            for name, frame in self._frames.items()
        }
        calls = {caller: tuple(edges) for caller, edges in self._calls.items()}
        arch, compiler, flags = self._header.values()
        whole = Snapshot(self._level, arch, compiler, flags, calls, functions, self._status)
        return replace(whole, peak=self._peak).at(self._level)

    def _edge(self, depth: int, name: str, *more: str) -> None:
        callee, caller = Callee(name, "library" in more), self._callers[depth - 1]
        via = next((word for word in more if word in ("tail call", "signal")), "call")
        self._calls.setdefault(caller, []).append(Edge(callee, via, _read_times(more[:1])))
        self._callers[depth:] = [callee]


def _series(offset: int, target: str, more: list[str]) -> Series:
    values = more[more.index("←") + 1 :] if "←" in more else []
    digest = values.pop()[1:] if values and values[-1].startswith("…") else ""
    return Series(offset, target, _read_times(tuple(more[:1])), tuple(values), digest)


def _read_times(words: tuple[str, ...]) -> int:
    return int(words[0][1:].replace(",", "")) if words and words[0].startswith("×") else 1
