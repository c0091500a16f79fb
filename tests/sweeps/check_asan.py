"""`check` on gcc's own tests of AddressSanitizer, built at -O0 without the sanitizer.

Each test's DejaGnu comments say which report it expects. docs/check-results.md has the totals.
"""

import re
import subprocess
import tempfile
from itertools import product
from pathlib import Path
from typing import NamedTuple

import tracer
from tests.support.corpus import gcc_sources
from tests.support.programs import BITS
from tests.support.totals import skipped, unchanged
from tests.sweeps.sweep import sweep

MAX_STEPS = 20_000_000
_RULES = {
    r"stack-use-after-scope": "out-of-scope",
    r"stack-use-after-return|use-after-return-1": "dead-frame",
    r"stack-buffer-|is located in stack": "out-of-bounds",
}
_OPTIONS = re.compile(r'dg-(?:additional-)?options +"([^"]*)" *\}')
_ONLY_FOR_THE_TEST = re.compile(r"sanitize|asan|-fdump|--param|lto")

MISSES = {"use-after-scope-3.C"}
"""It points to a temporary, which the debug information does not describe."""
BY_NAME = {
    # These two recover from an overrun of `x`, and those two read past `t.b`.
    "halt_on_error-1.c": "out-of-bounds",
    "halt_on_error-2.c": "out-of-bounds",
    "misalign-1.c": "out-of-bounds",
    "misalign-2.c": "out-of-bounds",
    # Its write is both after the scope and past the end.
    "use-after-scope-3.c": "out-of-bounds",
}
"""The tests that expect a stack report, but whose expected output does not tell the rule."""
UNREPORTED = {
    "asan-stack-small.c": "out-of-bounds",  # writes 32 bytes past a `char`, over the guard zone
    "nosanitize-and-inline.c": "out-of-bounds",  # scans the stack, under no_sanitize_address
    "use-after-scope-4.c": "out-of-bounds",  # writes past `my_char`, under no_sanitize
    "use-after-scope-5.C": "uninitialized-read",  # passes `a`, which it never set
    "use-after-scope-6.c": "out-of-scope",  # built with asan-stack=0
    "use-after-scope-7.c": "out-of-scope",  # built with -fno-sanitize-address-use-after-scope
}
"""The tests that commit a stack bug, to show that the sanitizer does not report it."""
REFUSED = {"clone-test-1.c", "rlimit-mmap-test-1.c"}
"""tracer refuses their flags to `clone`, and does not enforce their limit on memory."""


class Case(NamedTuple):
    path: Path
    bits: str

    def __str__(self):
        return f"{self.path.name}{self.bits}"

    @property
    def text(self):
        return self.path.read_text("latin-1")

    @property
    def expected_rule(self):
        if self.path.name in BY_NAME:
            return BY_NAME[self.path.name]
        wanted = "\n".join([self.path.name, *re.findall(r"dg-output.*", self.text)])
        return next((rule for said, rule in _RULES.items() if re.search(said, wanted)), None)

    def build(self, directory):
        words = " ".join(_OPTIONS.findall(self.text)).split()
        flags = [word for word in words if not _ONLY_FOR_THE_TEST.search(word)]
        driver, program = "g++" if self.path.suffix == ".C" else "gcc", Path(directory, "program")
        command = [driver, self.path, *flags, self.bits, "-O0", "-g", "-w", "-o", program]
        return None if subprocess.run(command, capture_output=True).returncode else program


def check(case):
    name, expected = case.path.name, case.expected_rule
    if name in REFUSED:
        return skipped("need what tracer refuses")
    with tempfile.TemporaryDirectory() as directory:
        if not (program := case.build(directory)):
            assert not expected, "it does not build"
            return skipped("need the sanitizer's own functions, or other files")
        trace = unchanged(tracer.run(program, detail="steps", max_steps=MAX_STEPS))
        findings = tracer.check(trace)
    rules, told = {finding.rule for finding in findings}, [*map(str, findings)]
    if name in UNREPORTED:
        assert UNREPORTED[name] in rules, told
        outcome = "a real bug is found"
    elif expected and name not in MISSES:
        assert expected in rules, told
        outcome = "found"
    else:
        assert not rules, told
        outcome = "missed" if expected else "silent"
    return {f"{case.bits}, expect {expected or 'no stack report'}: {outcome}": 1}


def cases():
    root = gcc_sources("asan", "gcc/testsuite/*/asan", depth=3)
    paths = sorted(path for path in root.glob("*/asan/*") if path.suffix in (".c", ".C"))
    every = (Case(*choice) for choice in product(paths, BITS))
    return [case for case in every if re.search(r"dg-do +run", case.text)]


if __name__ == "__main__":
    sweep(check, cases())
