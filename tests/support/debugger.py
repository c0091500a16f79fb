"""Compares a trace with a native run under gdb: its frames, and its stack byte by byte."""

import json
import random
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from tests.support.programs import ROOT
from tracer.binary.names import demangle

_SETTINGS = (
    "set debuginfod enabled off",
    "set startup-with-shell off",
    "set backtrace past-main on",
    "set breakpoint always-inserted on",
    "set print demangle off",
    "set print asm-demangle off",
    "unset environment",
    "handle SIGUSR1 nostop noprint pass",
)
_INSTRUCTION = re.compile(r"^ *(\w+):\t(?:(?:repz|bnd|notrack|addr32|addr16) )?(\w+)", re.M)
_POISON = 0xA5
_BELOW = 512
"""How far under the stack pointer is compared: past the red zone, into frames just torn down."""
_LATEST_HIT = 40
# These save mangled pointers and process state, which no two runs share.
_PRIVATE = re.compile(r"setjmp|context|^(__)?sig|pthread")


def compare_frames(run, count, seed=0):
    """Check the open frames at up to `count` calls and pushes. Returns how many were checked."""
    candidates = dict(_open_frames(run))
    chosen = random.Random(seed).sample(sorted(candidates), min(count, len(candidates)))
    addresses = sorted({address for address, _ in chosen})
    stops = probe(run, addresses=addresses, hits=chosen, limit=len(chosen)) if chosen else []
    assert len(stops) == len(chosen), "the native run did not reach every stop"
    names = {demangle(function.name) for function in run.user_functions}
    for stop in stops:
        ours = _user_chain(candidates[stop["at"], stop["hit"]], names)
        native = _user_chain(stop["frames"], names)
        assert ours == native, f"hit {stop['hit']} of {stop['at']:#x}: {ours} but gdb has {native}"
    return len(stops)


def compare_stack(run, limit=300):
    """Check the stack at the first `limit` calls and returns of user code, from main's entry on.

    Returns the number of stops, and of bytes compared that the program wrote.
    """
    main = next(function.start for function in run.user_functions if function.name == "main")
    sites = _instructions(run, ("call", "ret")) - {main}
    request = {"registers": run.arch.registers, "below": _BELOW, "limit": limit}
    stops = probe(run, "set auto-solib-add off", addresses=[main, *sites], **request)
    start = next(n for n, e in enumerate(run.events) if e.kind == "enter" and e.function == "main")
    replay = _Replay(run, start, stops[0])
    pending = iter(stops[1:])
    for event in run.events[start + 1 :]:
        at_site = event.pc - run.bias in sites
        if at_site and (event.push or event.via == "ret"):
            stop = next(pending, None)
            if stop is None:
                assert len(stops) == limit, "the trace has a call or return that gdb did not see"
                break
            assert stop["at"] == event.pc - run.bias, f"gdb stopped next at {stop['at']:#x}"
            replay.compare(stop)
        if event.kind == "leave" and event.frame == run.events[start].frame and event.via != "tail":
            break
        replay.apply(event)
    return len(stops), replay.compared


class _Replay:
    """The stack that the trace's writes build, as it should look in the native process.

    A byte has several readings, since a word may be a number, a pointer that needs relocating, or
    what a library left in a register. Bytes that libraries used as scratch are unknown: glibc
    picks its routines by the CPU.
    """

    def __init__(self, run, start, first_stop):
        main, self.word = run.events[start], run.arch.word
        self.sp = self.top = main.cfa - self.word
        self.shift = first_stop["sp"] - self.sp
        self.registers, self.native_registers = defaultdict(int), first_stop["registers"]
        for event in run.events[: start + 1]:
            self.registers |= event.registers or {}
        self.leftovers = {}
        """The registers that differed at a call: their values here and natively."""
        self._pair_registers()
        self.shifts = [(range(self.top - (8 << 20), self.top + 4096), self.shift)]
        for module in run.modules:
            if start := first_stop["modules"].get(module.name):
                self.shifts.append((range(module.start, module.end + 1), start - module.start))
        self.known = {}
        self.library = None
        """The open library frame that user code called."""
        self.compared = 0
        self._poison()

    def apply(self, event):
        self.registers |= event.registers or {}
        if event.kind == "enter":
            self.sp = event.cfa - self.word
            if event.user and event.via == "call" and not self.library:
                self._pair_registers()
            if not event.user and self.library is None and "pc_thunk" not in event.function:
                self.library = event
        elif event.kind == "leave":
            if self.library and event.frame == self.library.frame:
                self.known = {a: pair for a, pair in self.known.items() if a >= event.cfa}
                self.library = None
            self.sp = event.cfa if event.via == "ret" else self.sp
        elif event.kind == "sp":
            self.sp = event.sp
        elif event.kind == "write":
            self.sp = event.addr if event.push else self.sp
            self._write(event)

    def compare(self, stop):
        where = f"at {stop['at']:#x}"
        assert stop["sp"] == self.sp + self.shift, f"the stack pointer differs {where}"
        for address, byte in enumerate(bytes.fromhex(stop["bytes"]), self.sp - _BELOW):
            readings = self.known.get(address)
            if readings:
                assert byte in readings, f"[sp{address - self.sp:+}] is natively {byte:#x} {where}"
                self.compared += readings != (_POISON,)
        self.native_registers = stop["registers"]
        self._poison()

    def _pair_registers(self):
        for name, native in self.native_registers.items():
            if native != self.registers[name]:
                self.leftovers[name] = self.registers[name], native

    def _poison(self):
        if self.library is None:
            self.known |= dict.fromkeys(range(self.sp - _BELOW, self.sp), (_POISON,))

    def _write(self, event):
        addresses = range(event.addr, event.addr + event.size)
        library = self.library
        if library and (event.addr < library.cfa or _PRIVATE.search(library.function)):
            for address in addresses:
                self.known.pop(address, None)
            return
        for offset in range(0, event.size, self.word):
            size = min(self.word, event.size - offset)
            value = event.value >> 8 * offset & (1 << 8 * size) - 1
            readings = [reading.to_bytes(8, "little")[:size] for reading in self._readings(value)]
            # Pushing a struct or a long double also copies the poison in its padding.
            readings += [bytes([_POISON]) * size] * event.push
            self.known |= zip(addresses[offset:], zip(*readings, strict=True), strict=False)

    def _readings(self, value):
        shift = next((shift for region, shift in self.shifts if value in region), 0)
        leftovers = (native for ours, native in self.leftovers.values() if ours == value)
        return value, value + shift, *leftovers


def _open_frames(run):
    """((address, how many times it has run), frames from the innermost) for calls and pushes."""
    sites, frames, hits = _instructions(run, ("call", "push")), {}, Counter()
    for event in run.events:
        if event.kind == "enter":
            frames[event.frame] = event
        elif event.kind == "write" and event.by == "cpu" and event.pc - run.bias in sites:
            hits[event.pc] += 1
            if hits[event.pc] <= _LATEST_HIT:
                yield (event.pc - run.bias, hits[event.pc]), list(_chain(frames, event.frame))


def _chain(frames, innermost):
    while innermost:
        frame = frames[innermost]
        yield frame.function, frame.cfa
        # A handler that made a tail call has passed its place on to a sibling.
        if any(f.via == "signal" and f.cfa == frame.cfa for f in frames.values() if f.user):
            yield "<signal>", None
        innermost = frame.parent


def _user_chain(frames, names):
    """The user's frames, each with its CFA counted from the outermost one.

    The count starts afresh at a signal frame, whose size depends on the CPU.
    """
    chain, base = [], None
    for name, cfa in reversed(frames):
        name = demangle(name.removesuffix(".cold"))
        if name == "<signal>":
            base = None
        elif name in names:
            base = base or cfa
            # gdb gives _start no caller, and so no CFA.
            chain.append((name, cfa and base - cfa))
    return chain


def _instructions(run, mnemonics):
    """The link-time addresses of such instructions in user code, according to objdump."""
    command = ["objdump", "--disassemble", "--no-show-raw-insn", run.path]
    found = _INSTRUCTION.findall(subprocess.check_output(command, text=True))
    addresses = (int(address, 16) for address, name in found if name.startswith(mnemonics))
    return set(filter(run.is_user_code, addresses))


def probe(run, *settings, script="tests/support/gdb_probe.py", **request):
    with tempfile.TemporaryDirectory() as directory:
        exchange = Path(directory, "probe.json")
        exchange.write_text(json.dumps({"entry": run.image.entry, **request}))
        commands = (*_SETTINGS, *settings, f'set $probe = "{exchange}"')
        command = ["gdb", "-nx", "-batch", *(word for c in commands for word in ("-iex", c))]
        command += ["-x", ROOT / script, run.path]
        result = subprocess.run(
            command, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True, timeout=300
        )
        stops = json.loads(exchange.read_text())
    assert isinstance(stops, list), result.stderr.decode(errors="replace")
    return stops
