"""Times `tracer bound` beside gcc on SQLite, and on ever larger programs: `make bench-bound`."""

import argparse
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.measure import measure, table, tracer
from tests.support.corpus import CACHE, appearing
from tests.support.debian_sources import debian_sources

_CLIENT = """#include "sqlite3.h"
int main(int count, char **words) {
    sqlite3 *base;
    return sqlite3_open(":memory:", &base) || sqlite3_exec(base, words[1], 0, 0, 0);
}
"""
# It calls a neighbour, a function far away, and one through a table.
_FUNCTION = """int f{0}(int n) {{
    volatile int room[{0} % 13 + 1];
    room[0] = n;
    return n > 3 ? f{1}(n - 1) : n ? f{2}(room[0]) : leaves[room[0] & 1](n);
}}
"""


def amalgamation() -> Path:
    directory = CACHE / "sqlite-amalgamation"
    if not directory.exists():
        (root,) = debian_sources("sqlite3")
        with appearing(directory) as draft:
            make = ["make", "-f", root / "Makefile.linux-gcc", f"TOP={root}", "sqlite3.c"]
            subprocess.run(make, cwd=draft, check=True, capture_output=True)
    return directory


def sqlite(levels: Sequence[str], work: Path) -> Iterator[Sequence[object]]:
    sources, built = amalgamation(), work / "sqlite3.o"
    (work / "client.c").write_text(_CLIENT)
    for level in levels:
        flags = f"-O{level}", "-g", "-fPIC", "-w", f"-I{sources}"
        compiled = measure(["gcc", *flags, "-c", sources / "sqlite3.c", "-o", built])
        for form, rest in ("library", ["-shared"]), ("program", [work / "client.c"]):
            subprocess.run(["gcc", *flags, built, *rest, "-lm", "-o", work / form], check=True)
            own = tracer("bound", work / form, repeats=1)
            seconds = (f"{each.processor_seconds:.1f} s" for each in (own, compiled))
            yield f"`-O{level}`, as a {form}", *seconds, f"{own.megabytes:.0f} MB"


def growth(counts: Sequence[int], work: Path) -> Iterator[Sequence[object]]:
    for count in counts:
        text = "static int a(int n) { return n; } static int b(int n) { return -n; }\n"
        text += "static int (*const leaves[])(int) = {a, b};\nint f0(int n) { return n; }\n"
        text += "".join(_FUNCTION.format(n, n - 1, n // 2) for n in range(1, count))
        (work / "chain.c").write_text(f"{text}int main(int n) {{ return f{count - 1}(n); }}\n")
        subprocess.run(["gcc", "-g", "-w", work / "chain.c", "-o", work / "chain"], check=True)
        # With a budget, it fails unless the whole chain gets a bound.
        own = tracer("bound", work / "chain", "--budget", "1G", repeats=1)
        each = f"{1e3 * own.processor_seconds / count:.2f} ms"
        yield f"{count:,}", f"{own.processor_seconds:.1f} s", each, f"{own.megabytes:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--levels", nargs="*", default=["0", "2"])
    parser.add_argument("--counts", nargs="*", type=int, default=[500, 2000, 8000])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        headings = "SQLite", "`bound`", "gcc", "Memory of `bound`"
        table("Processor time", headings, sqlite(arguments.levels, Path(directory)))
        headings = "Functions", "`bound`", "For each", "Memory"
        table("Growth", headings, growth(arguments.counts, Path(directory)))


if __name__ == "__main__":
    main()
