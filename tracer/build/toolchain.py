"""Runs the compiler, and says how to install what is missing."""

import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from tracer.errors import TracerError

WORKING_DIRECTORY = "/proc/self/cwd"
"""What the compiler is told that its directory is called, so that the real name stays out."""

X86 = r"x86_64|i\d86"
"""Matches the start of a machine's name."""

_INSTALLERS = (
    "Debian, Ubuntu: sudo apt install",
    "Fedora: sudo dnf install",
    "Arch: sudo pacman -S",
)
_PACKAGES = {
    "c": ("gcc libc6-dev", "gcc glibc-devel", "gcc"),
    "c++": ("g++", "gcc-c++", "gcc"),
    "32-bit": (
        "gcc-multilib g++-multilib",
        "glibc-devel.i686 libgcc.i686 libstdc++-devel.i686",
        "lib32-glibc lib32-gcc-libs",
    ),
    "arm": (
        "gcc-arm-none-eabi libnewlib-arm-none-eabi",
        "arm-none-eabi-gcc-cs arm-none-eabi-newlib",
        "arm-none-eabi-gcc arm-none-eabi-newlib",
    ),
    "riscv": (
        "gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf",
        "gcc-riscv64-linux-gnu",
        "riscv64-elf-gcc riscv64-elf-newlib",
    ),
    "nasm": ("nasm",) * 3,
    "static": ("libc6-dev", "glibc-static libstdc++-static", "glibc"),
}
_NO_RUNTIME = re.compile(
    r"(bits/(libc-header-start|wordsize|c\+\+config)|gnu/stubs-32|asm/\w+|sys/cdefs)\.h: No such"
    r"|cannot find (\w*crt\w+\.o|-l(gcc|gcc_s|c|m|stdc\+\+)\b(?!\S*\w))"
)
_NO_C_LIBRARY = re.compile(r"\b(std(int|io|lib)|string|assert|math)\.h(: No such|' file not found)")
# These would put a host path into the program, or write a file beside the sources.
_DROPPED_VARIABLES = ("LD_RUN_PATH", "DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES")


class CompileError(TracerError):
    """The compiler or the linker refused the program."""

    def __init__(self, diagnostics: str, fix: str = "") -> None:
        super().__init__("the program did not build", fix or "Fix the errors above.")
        self.diagnostics = diagnostics
        """What the compiler wrote, unchanged."""

    def __str__(self) -> str:
        return f"{self.diagnostics}{super().__str__()}"


def install_lines(part: str) -> str:
    """How to install `c`, `c++`, `32-bit`, `static`, `nasm`, `arm` or `riscv` support."""
    lines = zip(_INSTALLERS, _PACKAGES[part], strict=True)
    return "\n".join(f"  {installer} {packages}" for installer, packages in lines)


def cxx_driver(compiler: str) -> str:
    """The C++ driver that belongs to a C compiler: `gcc-12` gives `g++-12`."""
    directory, name = os.path.split(compiler)
    if "++" not in name:
        drivers = {"gcc": "g++", "clang": "clang++", "cc": "c++"}
        name = re.sub(r"\b(gcc|clang|cc)\b", lambda match: drivers[match[0]], name)
    return os.path.join(directory, name)


def machine_of(compiler: str, flags: Sequence[str]) -> str:
    """What a compiler builds for, as in `arm-none-eabi`."""
    named = re.findall(r"(?:^|\0)(?:--target=|-target\0)([^\0]*)", "\0".join(flags))
    return "x86_64" if compiler == "gcc" else named[-1] if named else _own_machine(compiler)


@cache
def _own_machine(compiler: str) -> str:
    return run_compiler([compiler, "-dumpmachine"], Path(tempfile.gettempdir())).strip()


def run_compiler(command: Sequence[str], scratch: Path, directory: Path | None = None) -> str:
    """Run one step of a build and return its diagnostics."""
    environment = {k: v for k, v in os.environ.items() if k not in _DROPPED_VARIABLES}
    environment |= {
        "PWD": WORKING_DIRECTORY,
        "TMPDIR": str(scratch),
        "SOURCE_DATE_EPOCH": "0",
        "LANGUAGE": "en",
    }
    try:
        result = subprocess.run(
            command,
            cwd=directory,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
    except OSError as error:
        if command[0] == "nasm":
            fix = f"Install it:\n{install_lines('nasm')}"
            raise TracerError(f"cannot run nasm: {error.strerror}", fix) from error
        cross = re.match("arm|riscv", os.path.basename(command[0]))
        part = cross[0] if cross else "c++" if "++" in command[0] else "c"
        raise TracerError(
            f"cannot run the compiler {command[0]}: {error.strerror}",
            f"Name another with --cc, or install gcc:\n{install_lines(part)}",
        ) from error
    output = result.stdout.decode(errors="backslashreplace")
    if result.returncode:
        raise CompileError(output, _advice(output, command))
    return output


def _advice(output: str, command: Sequence[str]) -> str:
    if _NO_RUNTIME.search(output):
        static = "-static" in command or "-static-pie" in command
        part = "32-bit" if "-m32" in command else "static" if static else "c"
        return f"The compiler's {part} libraries are missing. Install them:\n{install_lines(part)}"
    if _NO_C_LIBRARY.search(output):
        return (
            "The compiler finds no C library. For firmware, install newlib or picolibc, name one "
            "with --sysroot, or add -ffreestanding if the code needs none."
        )
    if "undefined reference to `main'" in output:
        return "There is no main. Name the function to start at: --entry 'add(3, 5)'."
    if "multiple definition of `_start'" in output:
        return "A program with its own _start needs -nostdlib."
    return ""
