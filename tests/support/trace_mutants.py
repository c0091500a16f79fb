"""Damages a stored trace: its bytes, or one value in a file that is otherwise well formed."""

import json
import random
import tempfile
from contextlib import chdir, redirect_stdout
from functools import cache
from io import StringIO
from pathlib import Path

import tracer
from tests.support.mutants import survive
from tests.support.programs import SAMPLES
from tracer.cli.main import main

_COMMANDS = (
    *(("run",), ("frames",), ("usage",), ("check",), ("stack", "--at", "peak")),
    *(("snapshot", "--file", "s", "--update"), ("view", "-o", "page.html")),
    *(("export", "--to", to, "-o", f"to-{to}") for to in ("parquet", "perfetto", "tenet")),
)
_ODD_VALUES = (None, -1, 0, 1, 2**31, 2**47, 2**63, 2**64 - 1, 2**70, 0.5, "", "0x", "\x1b", [], {})


def check_trace_mutant(seed):
    chance = random.Random(seed)
    command, *options = chance.choice(_COMMANDS)
    name = chance.choice(("trace.parquet", "trace.jsonl", "trace.jsonl", "trace.jsonl"))
    data = _originals(chance.choice(("-m32", "-m64")))[name]
    # Parquet has checksums, so only JSON lets wrong values through to the analyses.
    damage = _with_odd_record if name.endswith("jsonl") and chance.random() < 0.8 else _with_noise
    return survive([command, name, *options], {name: damage(data, chance)})


@cache
def _originals(bits):
    trace = tracer.run(SAMPLES / "bare_start.c", flags=f"{bits} -nostdlib -static", detail="steps")
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, name) for name in ("trace.parquet", "trace.jsonl")]
        for path in paths:
            trace.save(path)
        # Each command also runs once on a whole file, which loads its modules before any fork.
        with chdir(directory), redirect_stdout(StringIO()):
            assert not any(main([name, "trace.jsonl", *options]) for name, *options in _COMMANDS)
        return {path.name: path.read_bytes() for path in paths}


def _with_noise(data, chance):
    data = bytearray(data)
    for _ in range(chance.choice((1, 1, 3, 20))):
        data[chance.randrange(len(data))] ^= 1 << chance.randrange(8)
    return data[: chance.randrange(len(data))] if chance.random() < 0.1 else data


def _with_odd_record(data, chance):
    records = [json.loads(line) for line in data.splitlines()]
    number = chance.choice((0, -1, -2, -2, *[chance.randrange(len(records))] * 6))
    holder, key = records, number
    while chance.random() < 0.9 and holder[key] and isinstance(holder[key], dict | list):
        holder = holder[key]
        key = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
    old, other = holder[key], json.loads(chance.choice(data.splitlines()))
    near = old + chance.choice((-8, -1, 1, 8, 1 << 20)) if type(old) is int else other
    borrowed = other.get(key) if isinstance(key, str) else other
    holder[key] = chance.choice((near, borrowed, chance.choice(_ODD_VALUES)))
    if chance.random() < 0.1:
        del holder[key]
    return "".join(json.dumps(record) + "\n" for record in records).encode()
