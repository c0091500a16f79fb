"""The compilers and processors of each target, and torture programs built for them."""

import os
import random
import shlex
import subprocess
from contextlib import suppress
from typing import NamedTuple

from tests.support.corpus import CACHE, appearing, torture_cases
from tests.support.programs import ROOT

PROGRAMS = ROOT / "tests/firmware/programs"
C_LIBRARIES = "libnewlib-arm-none-eabi", "picolibc-riscv64-unknown-elf"
"""They take 1.4 GB, so only the sweeps install them."""
LEVELS = "-O0", "-O2", "-Os"

_ARM, _RISCV = "arm-none-eabi-gcc", "riscv64-unknown-elf-gcc"
_RV32 = "-march=rv32imac -mabi=ilp32"


class Machine(NamedTuple):
    name: str
    gcc: str
    """The command, with its flags. It also links what clang compiles."""
    clang: str = ""

    def __str__(self):
        return self.name

    def build(self, output, sources, *flags, link=()):
        """Each source leaves its object and its -fstack-usage report beside the output."""
        # Only at -Oz does clang outline.
        own = ["-Oz" if self.clang and flag == "-Os" else flag for flag in flags]
        compiler = shlex.split(self.clang or self.gcc)
        objects = [f"{source.stem}.o" for source in sources]
        for command in (
            [*compiler, "-g", "-w", "-fstack-usage", "-c", *own, *sources],
            [*shlex.split(self.gcc), *objects, *link, "-o", output],
        ):
            subprocess.run(command, cwd=output.parent, capture_output=True, check=True)
        return output

    def build_alone(self, output, sources, *flags, link=()):
        """With libgcc, and no C library."""
        link = "-nostdlib", "-Wl,--entry=main", *link, "-lgcc"
        return self.build(output, sources, "-ffreestanding", *flags, link=link)


def _arm(name, flags, triple=""):
    clang = triple and f"clang --target={triple} {flags} -isystem /usr/include/newlib"
    return Machine(name, f"{_ARM} {flags}", clang)


def _riscv(name, flags="", clang=""):
    headers = "-isystem /usr/lib/picolibc/riscv64-unknown-elf/include"
    command = clang and f"clang --target=riscv32-unknown-elf {_RV32} {flags} {headers} {clang}"
    return Machine(name, f"{_RISCV} {_RV32} {flags} {headers}", command)


CORTEX_M = (
    _arm("m0", "-mcpu=cortex-m0"),
    _arm("m0-pure", "-mcpu=cortex-m0 -mpure-code"),
    _arm("m3", "-mcpu=cortex-m3"),
    _arm("m4f", "-mcpu=cortex-m4 -mfloat-abi=hard"),
    _arm("m7f", "-mcpu=cortex-m7 -mfloat-abi=hard"),
    _arm("m23", "-mcpu=cortex-m23"),
    _arm("m33f", "-mcpu=cortex-m33 -mfloat-abi=hard"),
    _arm("m0-clang", "-mcpu=cortex-m0", "thumbv6m-none-eabi"),
    _arm("m4f-clang", "-mcpu=cortex-m4 -mfloat-abi=hard", "thumbv7em-none-eabihf"),
)
RV32 = (
    _riscv("rv32"),
    _riscv("rv32-millicode", "-msave-restore"),
    _riscv("rv32-far", "-mcmodel=medany -mno-relax -msave-restore"),
    # With both at once, clang 14 overwrites the register through which both return.
    _riscv("rv32-clang", clang="-mllvm -enable-machine-outliner"),
    _riscv("rv32-clang-millicode", clang="-msave-restore"),
)
I386, X86_64 = (
    (Machine(name, gcc), Machine(name, gcc), Machine(f"{name}-clang", gcc, f"clang {bits}"))
    for name, bits, gcc in (("i386", "-m32", "gcc -m32"), ("x86-64", "-m64", "gcc -m64"))
)
MACHINES = {machine.name: machine for machine in (*CORTEX_M, *RV32, *I386, *X86_64)}
TARGETS = {"Cortex-M": CORTEX_M, "RV32": RV32, "i386": I386, "x86-64": X86_64}


class Build(NamedTuple):
    """A torture program for one machine, at one level."""

    target: str
    machine: Machine
    level: str
    source: os.PathLike

    def __str__(self):
        return f"{self.source.stem}-{self.machine}{self.level}"

    def path(self):
        """That of the program, or None if it does not build for the machine."""
        directory = CACHE / "machines" / str(self)
        if not directory.exists():
            is_hosted = self.machine in (*I386, *X86_64)
            link = ("-no-pie", "-lm") if is_hosted else bare_link_flags(self.machine)
            with appearing(directory) as draft, suppress(subprocess.CalledProcessError):
                self.machine.build(draft / "program", [self.source], self.level, link=link)
        return directory / "program" if (directory / "program").exists() else None


def install_c_libraries():
    subprocess.run([ROOT / "scripts/apt-install", *C_LIBRARIES], check=True)


def bare_link_flags(machine):
    """The C library, and in place of start-up code and a system, `bare.c`."""
    directory = CACHE / "machines" / f"bare-{machine}"
    if not directory.exists():
        with appearing(directory) as draft:
            command = [*shlex.split(machine.gcc), "-O2", "-w", "-c", PROGRAMS / "bare.c"]
            subprocess.run(command, cwd=draft, check=True)
    library = "-specs=picolibc.specs", "-Wl,--defsym=__flash_size=16M,--defsym=__ram_size=64M"
    own = library if machine in RV32 else ()
    return *own, "-nostartfiles", "-Wl,--entry=main,-u,exit", directory / "bare.o", "-lm"


def torture_builds(target, count):
    """The same programs for each target. They take its machines and the levels in turn."""
    install_c_libraries()
    sources = sorted({case.source for case in torture_cases()})
    choices = [(machine, level) for machine in TARGETS[target] for level in LEVELS]
    return [
        Build(target, *choices[number % len(choices)], source)
        for number, source in enumerate(random.Random(0).sample(sources, len(sources))[:count])
    ]
