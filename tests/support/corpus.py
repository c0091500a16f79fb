"""Programs that others wrote: gcc's torture tests and csmith's random programs.

Each is built and run natively on first use, then kept in ~/.cache/tracer-tests. Entries appear by
rename, so any number of processes may share the cache. `python -m tests.support.corpus` fills it.
"""

import fcntl
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

from tests.support.programs import BITS, LEVELS, run_native

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tracer-tests")
CSMITH_SEEDS = 620
"""About one csmith program in eight does not end, so this leaves more than 500."""
CSMITH_SEEDS_AT_ALL_LEVELS = 240

_TORTURE_DIRECTORY = "gcc/testsuite/gcc.c-torture/execute"
_DG_OPTIONS = re.compile(r'\{ *dg-(?:additional-)?options +\{? *"([^"]*)"(.*)')
_NATIVE_SECONDS = {"torture": 5, "csmith": 0.25}


@dataclass(frozen=True)
class Program:
    """A build that passes natively."""

    name: str
    source: Path
    flags: tuple[str, ...]
    path: Path
    stdout: bytes

    @property
    def stack_usage(self):
        """gcc's -fstack-usage report: function name -> (bytes, qualifiers)."""
        lines = (self.path.parent / "stack-usage").read_text().splitlines()
        rows = (line.split("\t") for line in lines)
        return {where.rpartition(":")[2]: (int(size), kind) for where, size, kind in rows}


@dataclass(frozen=True)
class Case:
    """One program at one bitness and optimisation level. Making a Case costs nothing."""

    suite: str
    name: str
    bits: str
    level: str

    def __str__(self):
        return f"{self.suite}-{self.name}{self.bits}{self.level}"

    @property
    def source(self):
        if self.suite == "csmith":
            return _csmith_source(self.name)
        return _torture_sources() / f"{self.name}.c"

    @property
    def flags(self):
        extra = ["-I/usr/include/csmith"] if self.suite == "csmith" else self._dg_options()
        return (self.bits, self.level, "-g", "-w", *extra, "-lm")

    def build(self):
        """The built Program, or None if it does not compile, fails natively or runs too long."""
        directory = CACHE / self.suite / f"{self.name}{self.bits}{self.level}"
        if not directory.exists():
            with appearing(directory) as draft:
                (draft / "native.json").write_text(json.dumps(self._build_and_run(draft)))
        native = json.loads((directory / "native.json").read_text())
        if native["status"] != 0:
            return None
        stdout = native["stdout"].encode("latin-1")
        return Program(str(self), self.source, self.flags, directory / "program", stdout)

    def _build_and_run(self, directory):
        command = ["gcc", "-fstack-usage", "-pipe", str(self.source), *self.flags, "-o", "program"]
        if subprocess.run(command, cwd=directory, capture_output=True).returncode:
            return {"status": "does not compile"}
        next(directory.glob("*.su")).rename(directory / "stack-usage")
        try:
            timeout = _NATIVE_SECONDS[self.suite]
            result = run_native(directory / "program", cwd=directory, timeout=timeout)
        except subprocess.TimeoutExpired:
            return {"status": "runs too long"}
        return {"status": result.returncode, "stdout": result.stdout.decode("latin-1")}

    def _dg_options(self):
        options = []
        for words, target in _DG_OPTIONS.findall(self.source.read_text("latin-1")):
            applies = "target" not in target or re.search(r"i\?86|x86_64|target fpic", target)
            if applies and (self.bits == "-m32" or "ia32" not in target):
                options += words.split()
        return options


def torture_cases():
    """gcc.c-torture/execute/*.c at both bitnesses and three levels."""
    names = sorted(path.stem for path in _torture_sources().glob("*.c"))
    return [Case("torture", *choice) for choice in product(names, BITS, LEVELS)]


def csmith_cases():
    """Each seed at one bitness: the first seeds at every level, the others at one."""
    return [
        Case("csmith", str(seed), BITS[seed % 2], level)
        for seed in range(1, CSMITH_SEEDS + 1)
        for level in (LEVELS if seed <= CSMITH_SEEDS_AT_ALL_LEVELS else [LEVELS[seed % 3]])
    ]


def seeded_slice(cases, count, seed=0):
    """`count` Programs that pass natively, the same ones each time."""
    shuffled = random.Random(seed).sample(cases, len(cases))
    programs = filter(None, (case.build() for case in shuffled))
    return [next(programs) for _ in range(count)]


def _torture_sources():
    return gcc_sources("torture", _TORTURE_DIRECTORY, depth=5)


@cache
def gcc_sources(name, pattern, depth):
    """Some directories of gcc's archive, without the first `depth` parts of their paths."""
    directory = CACHE / f"{name}-sources"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "unpack.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not directory.exists():
            archives = sorted(Path("/usr/src").glob("gcc-*/gcc-*.tar.xz"))
            assert archives, "gcc's sources are missing: apt install gcc-12-source"
            with appearing(directory) as draft:
                members = ["--wildcards", f"*/{pattern}/*", f"--strip-components={depth}"]
                subprocess.run(["tar", "-xf", archives[0], "-C", draft, *members], check=True)
    return directory


def _csmith_source(seed):
    directory = CACHE / "csmith-sources" / seed
    if not directory.exists():
        with appearing(directory) as draft:
            # csmith also leaves a platform.info in its working directory.
            subprocess.run(["csmith", "--seed", seed, "-o", "random.c"], cwd=draft, check=True)
    return directory / "random.c"


@contextmanager
def appearing(directory):
    """Yields a draft directory that becomes `directory`, unless another process is first."""
    directory.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=".draft-", dir=directory.parent))
    try:
        yield draft
        with suppress(OSError):
            draft.rename(directory)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


if __name__ == "__main__":
    suites = {"torture": torture_cases, "csmith": csmith_cases}
    for suite in sys.argv[1:] or suites:
        passing = sum(case.build() is not None for case in suites[suite]())
        print(f"{suite}: {passing} builds pass natively")
