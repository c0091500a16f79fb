"""Seeded programs that fork, exec, pipe and signal, against the native run and Lackey."""

import contextlib
import random
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from tests.support.lackey import LACKEY, comparable, logged_stores
from tests.support.programs import BITS, LEVELS, compile_text, run_native
from tests.support.runs import Code
from tracer.binary.elf import load_image
from tracer.linux.world import Console, World
from tracer.record.events import Kind, Store
from tracer.record.recording import Catalog
from tracer.record.run import Settings
from tracer.record.session import Job, record

WAYS = (
    *("by_pipe", "by_socket", "by_two_at_once", "by_handler", "by_death", "by_stopping"),
    *("by_exec32", "by_exec64", "by_spawn"),
)


class Recorded(NamedTuple):
    stdout: bytes
    recording: object
    executions: list
    batches: list


def record_tree(program, **world):
    """A run as the recorder hands it on."""
    output, executions, batches = bytearray(), [], []
    console = Console(lambda _: True, lambda _: b"", lambda _, data: output.extend(data))

    job = Job(load_image(program), World(**world), console, Settings())
    recording = record(
        job, Catalog(), lambda b: batches.append(b.copy()), lambda _: None, executions
    )
    return Recorded(bytes(output), recording, executions, batches)


def source(chance, ways):
    """A node for each way, called by an earlier one from under a few frames of its own."""
    calls = defaultdict(list)
    for node, way in enumerate(ways, 1):
        calls[chance.randrange(node)].append(f"{way}({node}, value)")
    text = f'#include "{Path(__file__).with_suffix(".h")}"\n'
    for node in range(len(ways) + 1):
        kind, size = chance.choice(("char", "short", "int", "long long")), chance.randint(1, 40)
        churn = f"for (int n = 0; n < {size}; n++) value += cells[n] += value >> n % 9;"
        steps = "".join(f"value = value * 3 + {call}; {churn}\n" for call in calls[node])
        text += f"""
            static unsigned deep{node}(unsigned value, int depth) {{
                volatile unsigned {kind} cells[{size}] = {{depth}};
                {churn}
                if (depth) return deep{node}(value, depth - 1) + cells[0];
                {steps} return value;
            }}
            static unsigned node{node}(unsigned value) {{
                return deep{node}(value, {chance.randrange(4)});
            }}"""
    names = ", ".join(f"node{node}" for node in range(len(ways) + 1))
    return f"{text}\nunsigned (*const nodes[])(unsigned) = {{{names}}};\n"


def check_tree(seed, ways=None, flags=None):
    chance = random.Random(seed)
    text = source(chance, ways or chance.choices(WAYS, k=chance.randint(2, 8)))
    flags = flags or (chance.choice(LEVELS), chance.choice(("-static", "-pie", "-no-pie")))
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        built = (compile_text(".", text, bits, "-w", *flags, name=f"{bits[1:]}.c") for bits in BITS)
        codes = {path.name: Code(path) for path in built}
        first = Path(BITS[seed % 2][1:]).absolute()
        native, run = run_native(first), record_tree(first, seed=seed)
        assert (run.stdout, run.recording.outcome.status) == (native.stdout, native.returncode)
        assert not run.recording.notices
        ours, theirs = _ours(run, codes), _lackeys(first, codes, native)
    assert list(map(len, ours)) == list(map(len, theirs))
    assert ours == theirs
    return {"programs": 1, "executions": len(ours), "stores": sum(map(len, ours))}


def _ours(run, codes):
    stores = defaultdict(list)
    for batch in run.batches:
        execution = run.executions[batch.execution]
        bias = execution.catalog.modules[0].bias
        rows = zip(batch.kind, batch.flag, batch.pc, batch.addr, batch.size, strict=True)
        stores[execution] += (
            (pc - bias, address, size)
            for kind, by, pc, address, size in rows
            if kind == Kind.WRITE and by != Store.KERNEL
        )
    return _in_order((codes[each.program], made) for each, made in stores.items())


def _lackeys(first, codes, native):
    options = "--trace-children=yes", "--log-file=lackey.%q{PART}.%p"
    result = subprocess.run([*LACKEY, *options, first], capture_output=True, env=_first_part(first))
    assert result.stdout == native.stdout, result.stderr
    logs = ((codes[log.name.split(".")[1]], log) for log in Path().glob("lackey.*"))
    return _in_order((code, logged_stores(code, log)) for code, log in logs)


def _first_part(first):
    return {"PART": first.name, "PATH": "/usr/bin"}


def _in_order(executions):
    """Sorted, since the two number their processes differently.

    Valgrind's signal frame has another size than Linux's, so a handler's stores have no offset.
    """
    found = []
    for code, stores in executions:
        handlers = [f for f in code.user_functions if f.name == "on_signal"]
        inside = {hex(pc) for handler in handlers for pc in range(handler.start, handler.end)}
        found.append([(pc, at * (pc not in inside), n) for pc, at, n in comparable(code, stores)])
    return sorted(filter(None, found))
