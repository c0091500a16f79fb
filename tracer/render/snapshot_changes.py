"""Says in words how a run differs from a snapshot."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from tracer.analysis.snapshot.capture import SHOWN_VALUES, Capture, SeriesKey
from tracer.analysis.snapshot.digest import Digest
from tracer.analysis.snapshot.model import Callee, Edge, Frame, Level, Series
from tracer.analysis.snapshot.text import Snapshot
from tracer.render.diff.reasons import reasons, size_change
from tracer.text import counted


@dataclass(frozen=True)
class _Parting:
    """Where a series first differs from the snapshot's."""

    key: SeriesKey
    old: Series | None
    new: Series
    indices: range
    """The first write that differs is one of these."""
    alone: bool = False
    """Whether no other write of the series differs."""


def build_changes(old: Snapshot, new: Snapshot) -> list[str]:
    """What may explain everything else."""
    changes = []
    if old.compiler != new.compiler:
        was, now = (compiler or "an unknown one" for compiler in (old.compiler, new.compiler))
        changes.append(f"The compiler differs: the snapshot is from {was}, this run from {now}.")
    if old.flags != new.flags:
        changes.append(f"The flags differ: the snapshot has `{old.flags}`, this run `{new.flags}`.")
    if old.arch != new.arch:
        changes.append(f"The snapshot is of {old.arch} code, and this run of {new.arch}.")
    return changes


def changes(old: Snapshot, new: Snapshot, capture: Capture) -> list[str]:
    """The peak if it grew, then frames by their growth, then calls, then writes.

    `capture` is what `new` was made from.
    """
    frames = [text for _, text in sorted(_frames(old, new), key=lambda pair: -pair[0])]
    found = [*frames, *_calls(old, new), *_writes(old, new, capture)]
    found = found or list(_orders(old, new))
    found = found or ["the C runtime or a library calls the same functions, but in another order"]
    if old.peak is not None and new.peak is not None and (growth := new.peak - old.peak):
        change = f"{'grew' if growth > 0 else 'fell'} by {abs(growth):,} bytes"
        span = f"from {old.peak:,} to {new.peak:,}, in `{capture.peak[1]}`"
        found.insert(0 if growth > 0 else len(frames), f"the peak of user frames {change}, {span}")
    return found


def _frames(old: Snapshot, new: Snapshot) -> Iterator[tuple[int, str]]:
    """Each change with its growth."""
    compared = old.compared_functions(), new.compared_functions()
    for name in sorted(old.functions.keys() & new.functions.keys()):
        was, now = old.functions[name].frame, new.functions[name].frame
        if compared[0][name].frame != compared[1][name].frame:
            was = was if new.level == Level.WRITES else _renamed(was, now)
            before = {slot.name: slot.offset for slot in was.slots if slot.name}
            moves = (
                f"`{slot.name}` moved from {before[slot.name]:+} to {slot.offset:+}"
                for slot in now.slots
                if slot.name in before and before[slot.name] != slot.offset
            )
            why = reasons(was, now) or [next(moves, "its slots moved")]
            growth = now.size + now.red_zone - was.size - was.red_zone
            yield growth, f"`{name}` {size_change(was, now)}: {', '.join(why)}"
    for name in sorted(new.functions.keys() - old.functions.keys()):
        size = new.functions[name].frame.size
        yield size, f"`{name}` now runs, with a frame of {size:,} bytes"
    for name in sorted(old.functions.keys() - new.functions.keys()):
        yield -old.functions[name].frame.size, f"`{name}` no longer runs, or is inlined"


def _renamed(was: Frame, now: Frame) -> Frame:
    """Each variable that has gone takes the name of a new one of its type."""
    before, after = ({slot.name for slot in frame.slots} for frame in (was, now))
    fresh = defaultdict(list)
    for slot in (slot for slot in now.slots if slot.type and slot.name not in before):
        fresh[slot.type].append(slot.name)
    slots = (
        s._replace(name=fresh[s.type].pop(0)) if s.name not in after and fresh[s.type] else s
        for s in was.slots
    )
    return was._replace(slots=tuple(slots))


def _calls(old: Snapshot, new: Snapshot) -> Iterator[str]:
    for caller in {**new.calls, **old.calls}:
        if all(caller.library or not caller.name or caller.name in s.functions for s in (old, new)):
            was, now = (_by_callee(snapshot.calls.get(caller, ())) for snapshot in (old, new))
            for callee in {**now, **was}:
                if was.get(callee) != now.get(callee):
                    yield _call_change(caller, callee, was.get(callee, {}), now.get(callee, {}))


def _by_callee(edges: tuple[Edge, ...]) -> dict[Callee, dict[str, int]]:
    grouped: dict[Callee, dict[str, int]] = {}
    for edge in edges:
        grouped.setdefault(edge.callee, {})[edge.via] = edge.times
    return grouped


def _call_change(caller: Callee, callee: Callee, was: dict[str, int], now: dict[str, int]) -> str:
    who = f"`{caller.name}`" if caller.name else "the C runtime"
    whom, before, after = f"`{callee.name}`", sum(was.values()), sum(now.values())
    tails = now.get("tail call", 0) - was.get("tail call", 0)
    if not was:
        lost = ", perhaps by a lost tail call" if caller == callee else ""
        return f"{who} now calls {'itself' if lost else whom} ({counted(after, 'time')}){lost}"
    if not now:
        return f"{who} no longer calls {whom}"
    if tails < 0 and now.get("call", 0) > was.get("call", 0):
        return f"{who} lost its tail call to {whom}: its frame now stays on the stack meanwhile"
    if tails > 0 and now.get("call", 0) < was.get("call", 0):
        return f"{who} now reaches {whom} by a tail call"
    if before == after:
        return f"{who} reaches {whom} by {' and '.join(now)}, not by {' and '.join(was)}"
    return f"{who} calls {whom} {counted(after, 'time')}, not {before:,}"


def _writes(old: Snapshot, new: Snapshot, capture: Capture) -> Iterator[str]:
    partings: list[_Parting] = []
    missing = []
    for name in sorted(old.functions.keys() & new.functions.keys()):
        was, now = (_by_target(snapshot.functions[name].writes) for snapshot in (old, new))
        for target in {**now, **was}:
            before, after = was.get(target), now.get(target)
            if after and (parting := _parting(name, before, after, capture)):
                partings.append(parting)
            elif before and (not after or after.times < before.times):
                verb = f"writes `{before.target}` {counted(after.times if after else 0, 'time')}"
                missing.append(f"`{name}` {verb}, not {before.times:,}")
    if partings:
        watched = {parting.key: parting.indices[0] for parting in partings}
        if max(watched.values()) >= SHOWN_VALUES:
            capture = Capture(capture.trace, Level.WRITES, watched)
        partings.sort(key=lambda p: capture.write(p.key, p.indices[0]).step)
        yield f"The first write that differs: {_describe(partings[0], capture)}"
        yield from (_describe(parting, capture) for parting in partings[1:])
    yield from missing


def _by_target(writes: tuple[Series, ...]) -> dict[tuple[str, int], Series]:
    """By name alone, so that a variable which moved is still compared with itself."""
    seen = Counter[str]()
    keyed = {}
    for series in writes:
        keyed[series.target, seen[series.target]] = series
        seen[series.target] += 1
    return keyed


def _parting(function: str, old: Series | None, new: Series, capture: Capture) -> _Parting | None:
    """None if the new series is the old one, or seems to be the start of it."""
    key = SeriesKey(function, new.offset, new.target)
    if old is None:
        return _Parting(key, old, new, range(1))
    if (old.times, old.values, old.digest) == (new.times, new.values, new.digest):
        return None
    if capture.is_shared(key):
        return _Parting(key, old, new, range(new.times))
    for index, (was, now) in enumerate(zip(old.values, new.values, strict=False)):
        if was != now:
            return _Parting(key, old, new, range(index, index + 1))
    before, after = Digest.parse(old.digest), Digest.parse(new.digest)
    shorter = min(old.times, new.times)
    if old.digest and new.digest and before and after:
        only = before.only_change(after, new.times) if old.times == new.times else None
        if only is not None:
            return _Parting(key, old, new, range(only, only + 1), alone=True)
        stretch = before.first_stretch(after) or range(shorter)
        if old.times == new.times or stretch.stop <= shorter:
            start = max(min(stretch.start, shorter - 1), 0)
            return _Parting(key, old, new, range(start, max(min(stretch.stop, shorter), start + 1)))
    if new.times > old.times and new.values:
        return _Parting(key, old, new, range(max(shorter, 0), max(shorter, 0) + 1))
    return _Parting(key, old, new, range(new.times)) if new.times > old.times else None


def _describe(parting: _Parting, capture: Capture) -> str:
    old, new, index = parting.old, parting.new, parting.indices[0]
    write = capture.write(parting.key, index)
    program = write.program
    line = program.line_at(write.pc)
    at = f" ({program.path(line.file)}:{line.line})" if line else ""
    who, what = f"`{parting.key.function}`", f"`{new.target}`"
    if old is None:
        return f"{who} now writes {f'{write.value} to ' if new.values else ''}{what}{at}"
    if old.times != new.times and (len(parting.indices) > 1 or index >= old.times):
        return f"{who} writes {what} {counted(new.times, 'time')}, not {old.times:,}{at}"
    if len(parting.indices) > 1:
        between = f"{index + 1:,} to {parting.indices[-1] + 1:,}"
        return (
            f"{who} writes other values to {what}, first in writes {between} of {new.times:,}{at}"
        )
    was = f", not {old.values[index]}" if index < len(old.values) else ""
    which = f", in write {index + 1:,} of {new.times:,}" if new.times > 1 else ""
    return f"{who} writes {write.value} to {what}{was}{which}{' alone' * parting.alone}{at}"


def _orders(old: Snapshot, new: Snapshot) -> Iterator[str]:
    for name in sorted(old.functions.keys() & new.functions.keys()):
        was, now = old.functions[name], new.functions[name]
        if was.order[:1] != now.order[:1]:
            yield f"`{name}` makes the same calls, but in another order, or returns another way"
        elif was != now:
            yield f"`{name}` makes the same writes, but in another order"
