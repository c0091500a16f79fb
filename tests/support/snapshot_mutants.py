"""Seeded damage to snapshots and to [tool.tracer]: each gives a result or a clear refusal."""

import contextlib
import random
import re
import tempfile
from functools import cache
from pathlib import Path

import tracer
from tests.support.mutants import survive
from tests.support.programs import SAMPLES, compile_text, run_cli, write_source
from tracer.analysis.verdict import Expectation
from tracer.api.snapshot_gate import verify
from tracer.errors import TracerError
from tracer.render.snapshot import markdown, result_lines
from tracer.render.terminal import Terminal
from tracer.suite.config import read_cases
from tracer.suite.runner import run_case

PROGRAM = """#include <string.h>
struct p { int x; char name[9]; };
int down(struct p *p, int n) { p->x = n; return n ? down(p, n - 1) : strlen(p->name); }
int main(void) { struct p p = {1, "a  b"}; const char *s = "c,  d"; return down(&p, 40) + *s; }
"""
CONFIG = """[tool.tracer]
flags = "-O1 -DN=3"
level = "calls"
snapshots = "stacks"
max-steps = 2000000
env = { A = "b" }

[[tool.tracer.cases]]
name = "one"
sources = ["add.c"]
builds = ["-m32", "-m64 -O2"]
args = ["x", "y"]
stdin = "text"
budget = ["8K", "add=64", 9000]
stack-size = "64K"
entry = "add(1, 2)"
tty = false
seed = 3
expect-status = 0
expect-refused = ["socket*"]
user = "add"

[[tool.tracer.cases]]
each = "*.c"
"""
SETTINGS = """budget = ["8K", "add()=64"]
baseline = "stack.baseline"
tolerance = "5%"
omit = ["tests"]

[bound]
assume = ["recursion:down=50", "external:strlen=64", "dynamic:main=16", "signal-frame=4K"]
root = ["main", "d*"]
budget = "8K"
tolerance = 64
omit = ["vendor/*"]

[check]
ignore = ["stack-leak", { rule = ["out-of-bounds"], function = "m*", file = "v/*" }]
"""
_TOKEN = re.compile(rb'"[^"\n]*"|[\w.+-]+|\s+|.', re.S)
_STRANGERS = [
    *(
        b"0",
        b"-1",
        b"9" * 30,
        b"9" * 5000,
        b"1.5",
        b"true",
        b"[]",
        b"{}",
        b"[[1]]",
        b"{a=1}",
        b'""',
    ),
    *(b'"\\u0000"', b'"\\u001b[2J"', b'"\'"', b'"x=y"', b'"a/../b"', b"1979-05-27", b"\0", b"\xff"),
    *(b"\x1b[2J", b"\n", b"  ", b"\r", b"\t", b"end", b"calls", b"library", b"-"),
    *(word.encode() for word in ("×0", "×-1", "×", "←", "…", "…a", "…aaaaaaaa", "\u2028")),
]


def mutated(data, chance):
    """One to three changes to its bytes, words or lines."""
    for _ in range(chance.randint(1, 3)):
        split = chance.choice([_TOKEN.findall] * 3 + [lambda d: d.splitlines(True)] * 2 + [_bytes])
        pieces = split(data) or [b""]
        at, other = chance.randrange(len(pieces)), chance.choice(pieces)
        pieces[at:] = chance.choice(
            [
                [chance.choice(_STRANGERS), *pieces[at + 1 :]],
                [chance.choice(_STRANGERS), *pieces[at + 1 :]],
                [other, *pieces[at + 1 :]],
                [other, *pieces[at:]],
                pieces[at + 1 :],
                [] if chance.random() < 0.2 else [chance.randbytes(1), *pieces[at + 1 :]],
            ]
        )
        data = b"".join(pieces)
    return data


def check_snapshot(seed):
    trace, text = _original()
    data = mutated(text, random.Random(seed))
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "a.stack")
        file.write_bytes(data)
        try:
            result = verify(trace, file, None, False, Expectation())
        except TracerError as error:
            assert error.cause and error.fix
            return {"snapshots refused": 1}
    shown = "".join(result_lines(result, "accept", Terminal())) + markdown({"a": result}, [], "")
    assert "\x1b" not in shown
    assert result.passed == (_meaning(data) == _meaning(text)), data
    assert result.passed or result.changes or result.build or result.run.notices, data
    return {f"snapshots {result.status}": 1}


def check_config(seed):
    """One in five of the configurations that can be read is also run."""
    damage = mutated if seed % 3 == 1 else _with_another_value
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        write_source(directory, (SAMPLES / "add.c").read_text(), "add.c")
        Path("pyproject.toml").write_bytes(damage(CONFIG.encode(), random.Random(seed)))
        try:
            cases = read_cases(Path("pyproject.toml"))
        except TracerError as error:
            assert error.cause and error.fix
            return {"configurations refused": 1}
        if seed % 5:
            return {"configurations read": 1}
        assert run_case(False, cases[0]).status in (1, 2, 124, 125)
    return {"configurations run": 1}


def check_settings(seed):
    """The keys of tracer.toml that `bound`, `report` and `check` read."""
    damage, chance = mutated if seed % 2 else _with_another_value, random.Random(seed)
    files = {"tracer.toml": damage(SETTINGS.encode(), chance), "program": _program()}
    if (command := chance.choice(("bound", "check", "report"))) == "report":
        return survive(["report", "--data", "."], files | _data())
    return survive([command, "program"], files)


@cache
def _program():
    with tempfile.TemporaryDirectory() as directory:
        return compile_text(directory, PROGRAM).read_bytes()


@cache
def _data():
    with tempfile.TemporaryDirectory() as directory:
        run_cli("exec", "--data", f"{directory}/data", compile_text(directory, PROGRAM))
        return {path.name: path.read_bytes() for path in Path(directory, "data").iterdir()}


@cache
def _original():
    with tempfile.TemporaryDirectory() as directory:
        trace = tracer.run(write_source(directory, PROGRAM), flags="-m32")
    return trace, str(tracer.snapshot(trace)).encode()


def _with_another_value(config, chance):
    """Still TOML, as a rule, so that it gets past the parser."""
    values = list(re.finditer(rb"(?m)(?<== ).*$", config))
    old, new = chance.choice(values), chance.choice([*_STRANGERS[:18], *(v[0] for v in values)])
    new = chance.choice([new, new, b"[%s]" % new, b"{ k = %s }" % new])
    return config[: old.start()] + new + config[old.end() :]


def _bytes(data):
    return [bytes([byte]) for byte in data]


def _meaning(data):
    lines = (re.split("  +", line.strip()) for line in re.split("[\r\n]", data.decode()))
    return [words for words in lines if words[0] and words[0] not in ("compiler", "flags", "peak")]
