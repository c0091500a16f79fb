"""Replays a trace's writes with none of tracer's code, and compares the emulator's own memory."""

from contextlib import contextmanager
from unittest import mock

from tracer.machine.memory import Memory

_PAGE = 4096


@contextmanager
def final_memory():
    """Yields a list that gets the guest's memory as each run ends, which keeps it open."""
    memories = []
    with mock.patch.object(Memory, "close", lambda memory: memories.append(memory)):
        yield memories


def compare_replay(events, memory):
    """Check each write's `old`, then every byte of every stack. Returns the number of writes."""
    stacks, writes = _Stacks(), 0
    for event in events:
        if event.kind == "stack":
            stacks.add(event.addr, (event.data or b"").rjust(event.length, b"\0"))
        elif event.kind == "write":
            old = stacks.exchange(event.addr, event.value.to_bytes(event.size, "little"))
            assert int.from_bytes(old, "little") == event.old, f"{old.hex()} was under {event}"
            writes += 1
    for start, size in stacks.ranges:
        for page, low, high in _pieces(start, size):
            held = memory.peek(page + low, high - low)
            assert stacks.pages[page][low:high] == held, f"the page at {page:#x} differs at the end"
    return writes


class _Stacks:
    def __init__(self):
        self.pages, self.ranges = {}, set()

    def add(self, address, data):
        self.ranges.add((address, len(data)))
        for page, _, _ in _pieces(address, len(data)):
            self.pages.setdefault(page, bytearray(_PAGE))
        self.exchange(address, data)

    def exchange(self, address, data):
        old = []
        for page, low, high in _pieces(address, len(data)):
            old.append(self.pages[page][low:high])
            self.pages[page][low:high] = data[page + low - address : page + high - address]
        return b"".join(old)


def _pieces(address, size):
    for page in range(address & -_PAGE, address + size, _PAGE):
        yield page, max(address - page, 0), min(address + size - page, _PAGE)
