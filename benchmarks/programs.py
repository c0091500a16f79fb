"""The workloads, and the sizes at which each makes a little over five million stack writes."""

import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).with_name("workloads")


@dataclass(frozen=True)
class Workload:
    name: str
    bits: int
    rounds: int
    level: str = "-O0"

    def __str__(self) -> str:
        return f"{self.name}, {self.bits}-bit"

    def command(self, *flags: str, rounds: int | None = None) -> list[str]:
        """Build the program in the current directory, and give the words that run it."""
        size = str(rounds or self.rounds)
        if self.name == "interpreter":
            return ["/usr/bin/lua5.4", shutil.copy(SOURCES / "interpreter.lua", "."), size]
        if self.name == "database":
            script = shutil.copy(SOURCES / "database.sql", ".")
            # Without -init it would look for the user's own settings.
            return ["/usr/bin/sqlite3", "-init", "/dev/null", ":memory:", f".read {script}"]
        program = Path(f"{self.name}{self.bits}{''.join(flags)}").absolute()
        if not program.exists():
            options = ["-g", self.level, f"-m{self.bits}", "-pthread", *flags]
            subprocess.run(["gcc", *options, SOURCES / f"{self.name}.c", "-o", program], check=True)
        return [str(program), size]


WORKLOADS = (
    *(Workload("recursion", 32, 6), Workload("recursion", 64, 7)),
    *(Workload("arrays", 32, 16), Workload("arrays", 64, 17)),
    *(Workload("heap", 32, 24, "-O2"), Workload("heap", 64, 47, "-O2")),
    # At 64 bits the tree makes one write in 120 instructions, and so only a million.
    *(Workload("tree", 32, 85, "-O2"), Workload("tree", 64, 100, "-O2")),
    *(Workload("libc", 32, 8), Workload("libc", 64, 14)),
    *(Workload("syscalls", 32, 48), Workload("syscalls", 64, 65)),
    *(Workload("threads", 32, 14), Workload("threads", 64, 19)),
    *(Workload("interpreter", 64, 14), Workload("database", 64, 1)),
)
CALL_HEAVY = (Workload("recursion", 64, 26), Workload("threads", 64, 50))
"""Over five million calls each, all of functions that `-pg` shows to uftrace."""
SMALL = (Workload("small", 32, 1), Workload("small", 64, 1))
