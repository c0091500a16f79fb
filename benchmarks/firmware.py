"""Sets `tracer bound` beside puncover on three libraries for Cortex-M4: `make bench-firmware`."""

import argparse
import json
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import tracer as api
from benchmarks.measure import in_turns, measure, table, tracer
from tests.support.bare_runs import run_bare
from tests.support.corpus import CACHE, appearing
from tests.support.debian_sources import debian_sources
from tests.support.machines import MACHINES, bare_link_flags, install_c_libraries
from tracer.binary.elf import load_image
from tracer.binary.symbols import Symbols

DRIVERS = Path(__file__).with_name("libraries").absolute()
PUNCOVER = Path(__file__).with_name("puncover_figures.py")
MACHINE = MACHINES["m4f"]
MOST_STEPS = 5_000_000


class Figure(NamedTuple):
    """puncover's worst case for a function, and whether anything on its path casts doubt on it."""

    size: int
    is_marked: bool


@dataclass(frozen=True)
class Library:
    name: str
    package: str
    sources: tuple[str, ...]
    flags: tuple[str, ...] = ()

    def program(self) -> Path:
        """All of it at -Os, with newlib and a `main` that makes a few ordinary calls."""
        directory = CACHE / "machines" / f"{self.package}-{MACHINE}"
        if not directory.exists():
            install_c_libraries()
            (root,) = debian_sources(self.package)
            sources = [path for pattern in self.sources for path in sorted(root.glob(pattern))]
            flags = "-Os", f"-I{root}", f"-I{root}/include", f"-I{DRIVERS}", *self.flags
            with appearing(directory) as draft:
                sources.append(DRIVERS / f"use_{self.package}.c")
                MACHINE.build(draft / "program", sources, *flags, link=bare_link_flags(MACHINE))
        return Path(directory, "program")

    def exported(self) -> set[str]:
        objects = [each for each in self.program().parent.glob("*.o") if "use_" not in each.name]
        listing = subprocess.check_output(["arm-none-eabi-nm", "-P", *objects], text=True)
        return {row[0] for row in map(str.split, listing.splitlines()) if row[1:2] == ["T"]}


LIBRARIES = (
    Library("cJSON", "cjson", ("cJSON*.c",)),
    Library("zlib", "zlib", ("[!g]*.c",)),
    Library("Mbed TLS", "mbedtls", ("library/*.c",), ('-DMBEDTLS_USER_CONFIG_FILE="mbedtls.h"',)),
)


def figures(library: Library, python: Path) -> Sequence[object]:
    program = library.program()
    symbols = Symbols(load_image(program))
    exported = {symbols.table.value(name) for name in library.exported()}
    roots = {r.node.function.address: r for r in api.bound(program, root="*").roots}
    bounds = {at: roots[at].bound for at in exported}
    bounded = {at: bound for at, bound in bounds.items() if bound is not None}
    output = subprocess.run([python, PUNCOVER, program], capture_output=True, check=True).stdout
    peer = {at: Figure(size, is_marked) for at, size, is_marked in json.loads(output)}
    run = run_bare(program, MOST_STEPS)
    if run.status != 0:
        raise SystemExit(f"the calls of {library.name} ended with {run.status}")
    peaks = {at: peak for at, peak in run.peaks.items() if at in exported}
    return (
        *(library.name, len(bounds), len(bounded), len(bounds) - len(bounded)),
        sum(peer[at].size < bound for at, bound in bounded.items()),
        sum(peer[at].size > bound for at, bound in bounded.items()),
        sum(not peer[at].is_marked for at in bounds.keys() - bounded.keys()),
        len(peaks),
        sum(peak > peer[at].size for at, peak in peaks.items()),
        sum(peak > bounded.get(at, peak) for at, peak in peaks.items()),
    )


def times(python: Path, rounds: int) -> Iterator[Sequence[object]]:
    for library in LIBRARIES:
        program = library.program()
        own, peer = in_turns(
            partial(tracer, "bound", program, "--root", "*", "--json", repeats=1),
            partial(measure, [python, PUNCOVER, program]),
            rounds=rounds,
        )
        if peer.status:
            raise SystemExit(f"puncover failed on {library.name}")
        count = len(Symbols(load_image(program)).functions())
        seconds = own.processor_seconds, peer.processor_seconds
        ratio = f"{seconds[1] / seconds[0]:.1f}x"
        yield library.name, f"{count:,}", *(f"{each:.2f} s" for each in seconds), ratio


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=Path, help="a Python that has puncover")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    headings = (
        *("Library", "Roots", "Bounded", "Open", "Bounded, and puncover is lower", "or higher"),
        *(
            "Open, and puncover shows no warning",
            "Ran",
            "Deeper than puncover says",
            "than a bound",
        ),
    )
    table("Exported functions", headings, (figures(each, arguments.python) for each in LIBRARIES))
    headings = "Library", "Functions", "`bound`", "puncover", "Faster by"
    table("Processor time for every function", headings, times(arguments.python, arguments.rounds))


if __name__ == "__main__":
    main()
