"""Times a large program's short run beside its compiler: `python -m benchmarks.large`."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.measure import Timing, measure, table, tracer
from benchmarks.programs import SOURCES

_COMMANDS = "frames", "check", "snapshot --file s --update", "diff --against edited", "usage"
_BUILDS = (100, "-O0", "one"), (100, "-O2", "one"), (20, "-O0", "all")


def _rows() -> Iterator[Sequence[object]]:
    for count, level, used in _BUILDS:
        command = ["g++", "-g", level, f"-DCOUNT={count}", str(SOURCES / "templates.cc")]
        compiler = measure([*command, "-o", "program"])
        assert not compiler.status, compiler.output
        subprocess.run([*command, "-DEDITED", "-o", "edited"], check=True)
        arguments = ["--", "all"] * (used == "all")
        timings = (
            tracer(name, "program", *words, *arguments, repeats=1)
            for name, *words in map(str.split, _COMMANDS)
        )
        cells = [_cell(compiler, timing) for timing in timings]
        yield f"{count} at `{level}`, {used} run", f"{compiler.processor_seconds:.1f} s", *cells


def _cell(compiler: Timing, own: Timing) -> str:
    return f"{compiler.processor_seconds / own.processor_seconds:.1f}x, {own.megabytes:.0f} MB"


def _libraries(count: int) -> str:
    """`check` of a program that calls one function in each of many libraries of its own."""
    Path("each.c").write_text("int f(int n) { char room[32]; return room[n] = 0; }")
    subprocess.run(["gcc", "-g", "-fPIC", "-c", "each.c"], check=True)
    for n in range(count):
        subprocess.run(["objcopy", f"--redefine-sym=f=f{n}", "each.o", "one.o"], check=True)
        subprocess.run(["ld", "-shared", "one.o", "-o", f"lib{n}.so"], check=True)
    calls = "".join(f"int f{n}(int); f{n}(1);" for n in range(count))
    Path("main.c").write_text(f"int main(void) {{ {calls} }}")
    libraries = [f"-l{n}" for n in range(count)]
    subprocess.run(["gcc", "-g", "main.c", "-L.", *libraries, "-Wl,-rpath,$ORIGIN"], check=True)
    return f"{tracer('check', 'a.out', repeats=1).processor_seconds:.1f} s"


def main() -> None:
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        names = (f"`{command.split()[0]}`" for command in _COMMANDS)
        table("Times faster than g++, in CPU time", ("Instances", "g++", *names), _rows())
        table("Shared libraries", ("", "20", "200"), [("`check`", *map(_libraries, (20, 200)))])


if __name__ == "__main__":
    main()
