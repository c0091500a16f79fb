"""The project's own buggy programs: tests/check/bugs/RULE/NAME.

`/* BUG */` marks the guilty line, and -DFIXED builds the twin that is free of the bug.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import tracer
from tests.support.programs import BITS, ROOT, compile_files
from tests.support.totals import unchanged

DIRECTORY = ROOT / "tests" / "check" / "bugs"
STDIN = b"A" * 100
MAX_STEPS = 3_000_000
"""An overrun may keep resetting its own loop counter."""


@dataclass(frozen=True)
class Bug:
    path: Path
    bits: str

    def __str__(self):
        return f"{self.rule}/{self.path.stem}{self.bits}"

    @property
    def rule(self):
        return self.path.parent.name

    @property
    def lines(self):
        lines = self.path.read_text().splitlines()
        return [number for number, text in enumerate(lines, 1) if text.endswith("/* BUG */")]

    def build(self, directory, *flags):
        flags = self.bits, "-w", *flags_of(self.path), *flags
        return compile_files(Path(directory, "program"), [self.path], *flags)

    def is_among(self, findings):
        """By its rule, on its line."""
        return any(f.rule == self.rule and f.line in self.lines for f in findings)


def findings_of(program, stdin=STDIN):
    return tracer.check(_traced(program, stdin))


def alarms_in(twin):
    """The findings in a program without a bug, whose silence counts only if it ran to its end."""
    trace = _traced(twin, STDIN)
    assert trace.outcome.reason == "exited", trace.outcome
    return tracer.check(trace)


def _traced(program, stdin):
    return unchanged(tracer.run(program, detail="steps", stdin=stdin, max_steps=MAX_STEPS))


def all_bugs():
    """Each program at each bitness that it suits."""
    return [
        Bug(path, bits)
        for path in sorted(DIRECTORY.glob("*/*"))
        for bits in [each for each in BITS if each in flags_of(path)] or BITS
    ]


def flags_of(path):
    match = re.search(r"/\* flags: (.*) \*/", path.read_text())
    return match[1].split() if match else []
