"""Times every interface at a usual size and at ten times that: `python -m benchmarks.scaling`."""

import contextlib
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from benchmarks.measure import TRACER, Timing, measure, table, tracer
from benchmarks.programs import Workload

_LEAF = "int leaf(int n) { int twice = 2 * n; return twice; }\n"


def _steps(size: int) -> str:
    loop = f"for (int i = 0; i < {size * 5_000}; i++) sum += leaf(i);"
    return f"{_LEAF}int main(void) {{ unsigned sum = 0; {loop} }}"


def _depth(size: int) -> str:
    down = "int down(int n) { return n ? down(n - 1) + 1 : leaf(n); }"
    return f"{_LEAF}{down} int main(void) {{ down({size * 5_000}); }}"


def _threads(size: int) -> str:
    return f"""#include <pthread.h>
    {_LEAF}void *work(void *p) {{ for (int i = 0; i < 50; i++) leaf(i); return p; }}
    int main(void) {{
        pthread_t all[{size * 20}];
        for (int i = 0; i < {size * 20}; i++) pthread_create(all + i, 0, work, 0);
        for (int i = 0; i < {size * 20}; i++) pthread_join(all[i], 0);
    }}"""


def _functions(size: int, called: int | None = None) -> str:
    numbers = range(size * 100)
    each = "struct s# { int a; char b[#+1]; };\nint f#(int n) { struct s# v = {n}; return v.a; }\n"
    bodies = "".join(each.replace("#", str(number)) for number in numbers)
    calls = "".join(f"f{number}(1);" for number in numbers[:called])
    return f"{_LEAF}{bodies}int main(void) {{ {calls} leaf(1); }}"


SHAPES: dict[str, Callable[[int], str]] = {
    "100,000 steps": _steps,
    "5,000 deep": _depth,
    "20 threads": _threads,
    "100 functions": _functions,
    "DWARF of 300 functions": lambda size: _functions(3 * size, called=10),
}
_TEST = "def test(stack):\n    stack('program').assert_budget('8M')\n"
_SCRIPT = "import tracer; trace = tracer.run('program'); trace.tree; trace.table()"
_COMMANDS = (
    *("run", "run -o t.parquet", "run -o t.jsonl", "frames", "stack --at peak", "usage", "check"),
    *("diff --against program", "why --of twice", "snapshot --file s --update", "view -o p.html"),
    *("export -o e.pftrace", "export -o e.speedscope.json", "export -o e.tenet"),
)
INTERFACES = {
    **{f"`{w}`": [TRACER, w.split()[0], "program", *w.split()[1:]] for w in _COMMANDS},
    "Python API": [sys.executable, "-c", _SCRIPT],
    "pytest plugin": [sys.executable, "-m", "pytest", "-q", "test_program.py"],
}


def _rows(only: str) -> Iterator[Sequence[object]]:
    directories = {}
    for number, shape in enumerate(SHAPES):
        for size in (1, 10):
            directories[shape, size] = directory = Path(f"{number}-{size}").absolute()
            directory.mkdir()
            (directory / "program.c").write_text(SHAPES[shape](size))
            (directory / "test_program.py").write_text(_TEST)
            subprocess.run(["gcc", "-g", "program.c", "-o", "program"], cwd=directory, check=True)

    def cell(command: Sequence[object], shape: str) -> str:
        figures = []
        for size in (1, 10):
            with contextlib.chdir(directories[shape, size]):
                timing = measure(command)
            assert not timing.status, timing.output
            figures.append(f"{timing.processor_seconds:.1f}")
        return " → ".join(figures)

    for name, command in INTERFACES.items():
        if only in name:
            yield name, *(cell(command, shape) for shape in SHAPES)


def _long_run() -> Iterator[Sequence[object]]:
    readers = ["frames", "stack", "diff --against recursion64", "why --of fibonacci:n", "check"]
    runs = ("1.5 M", 2, ["check"]), ("10 M", 14, readers), ("100 M", 135, [])
    for writes, rounds, others in runs:
        program, size = Workload("recursion", 64, rounds).command()
        timing = tracer("run", program, "-o", "t.parquet", "--", size, repeats=1)
        stored = Path("t.parquet").stat().st_size / 1e6
        yield writes, "`run -o`", *_cost(timing), f"{stored:.0f} MB"
        for name, *words in map(str.split, others):
            timing = tracer(name, program, *words, "--", size, repeats=1)
            yield writes, f"`{name}`", *_cost(timing), ""


def _cost(timing: Timing) -> tuple[str, str]:
    return f"{timing.seconds:.1f} s", f"{timing.megabytes:.0f} MB"


def main(only: str = "") -> None:
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory, contextlib.chdir(directory):
        table("CPU seconds at a size, and at ten times that", ("", *SHAPES), _rows(only))
        if only in "long":
            table("A long run", ("Writes", "Command", "Time", "Memory", "File"), _long_run())


if __name__ == "__main__":
    main(*sys.argv[1:])
