"""gcc's command line: which words are flags, which files are sources, and the defaults."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

from tracer.build.spelling import expanded, short_form, takes_separate_value, value_of
from tracer.build.toolchain import X86, machine_of
from tracer.errors import TracerError

CXX_SUFFIXES = frozenset({".cc", ".cpp", ".cxx", ".c++", ".cp", ".C", ".CPP", ".ii"})
NASM_SUFFIXES = frozenset({".asm", ".nasm"})
ASSEMBLY_SUFFIXES = (".s", ".S", ".sx", *NASM_SUFFIXES)
_SOURCE_SUFFIXES = CXX_SUFFIXES | {".c", ".i", *ASSEMBLY_SUFFIXES}
_SHARED_LIBRARY = re.compile(r"\.so(\.\d+)*$")
# An ELF header's magic number and class, then ET_REL and the machine.
_OBJECTS = {b"\x7fELF\1\1\0\3\0": "-m32", b"\x7fELF\2\1\0\x3e\0": "-m64"}

INCLUDE_DIRECTORIES = ("-I", "-iquote", "-isystem", "-idirafter")
INCLUDE_FILES = ("-include", "-imacros")
_JOINABLE = (*INCLUDE_DIRECTORIES, "-L", "-l", "-D", "-U", "-x", "-B")
_SEPARATE = frozenset(
    {*_JOINABLE, *INCLUDE_FILES, "-isysroot", "-iprefix", "-MF", "-MT", "-MQ", "-T", "-e", "-u"}
    | {"-z", "-Xlinker", "-Xassembler", "-Xpreprocessor", "--param", "--sysroot", "-A", "-F"}
    | {"-iwithprefix", "-iwithprefixbefore", "-imultilib", "-imultiarch", "-aux-info", "-specs"}
    | {"-dumpbase", "-dumpbase-ext", "-dumpdir", "-wrapper", "-Ttext", "-Tdata", "-Tbss"}
    | {"-Xclang", "-mllvm", "-target", "-rpath", "-include-pch", "-MJ"}
)
LINKER_OPTIONS = ("-l", "-L", "-Wl,", "-Xlinker")
NEXT_TARGET = "<target>"
"""Stands among the flags where a file was typed. Without it, the files come first."""
# Left alone, gcc's cross compilers build for the ARM7TDMI and for RV64.
_MACHINES = {
    X86: {"-m64": re.compile(r"-m(32|64)$")},
    "(arm|thumb)(v4t)?-": {
        "-mcpu=cortex-m4": re.compile(r"-m(cpu|arch)="),
        "-mthumb": re.compile(r"-m(thumb|arm)$"),
    },
    "riscv": {
        "-march=rv32imac": re.compile(r"-m(cpu|arch)=|-mabi=lp64"),
        "-mabi=ilp32": re.compile(r"-m(abi=|cpu=|arch=rv(64|32e))"),
    },
}
_DEFAULTS = {
    "-O0": re.compile(r"-O"),
    "-g": re.compile(r"-g(gdb|dwarf(-\d)?)?\d?$"),
}
_REFUSED = {
    r"-[cSErM]|-MM|-shared|-fsyntax-only|-###": "makes no program to run",
    r"-m(x32|16)": "builds for neither i386 nor x86-64",
    r"-fsanitize=(.*,)?(\w*address|thread|leak|memory)(,.*)?": (
        "needs a runtime that cannot run in the emulator (`tracer check` finds stack bugs)"
    ),
}


class Flag(NamedTuple):
    """An option, with its value if it takes one."""

    option: str
    value: str | None = None

    @property
    def is_file(self) -> bool:
        return not self.option.startswith("-")

    @property
    def words(self) -> tuple[str, ...]:
        if self.value is None:
            return (self.option,)
        joined = self.option in _JOINABLE and len(self.option) == 2 and self.value
        return (self.option + self.value,) if joined else (self.option, self.value)


def is_source(path: Path) -> bool:
    """Whether tracer compiles or assembles this kind of file."""
    return path.suffix in _SOURCE_SUFFIXES


def is_built_from(targets: Sequence[Path], flags: Sequence[str]) -> bool:
    """Whether the targets are the parts of a program, and not one that is whole."""
    return (
        len(targets) != 1
        or is_source(targets[0])
        or "-x" in flags
        or bool(object_width(targets[0]))
    )


def object_width(path: Path) -> str:
    """`-m32` or `-m64` for an object file of x86 code. Some people name a whole program `a.o`."""
    with suppress(OSError):
        if path.suffix == ".o" and path.is_file():
            with path.open("rb") as file:
                header = file.read(20)
            return _OBJECTS.get(header[:5] + header[16:], "")
    return ""


def is_shared_library(path: Path) -> bool:
    return bool(_SHARED_LIBRARY.search(path.name))


def is_link_input(path: Path) -> bool:
    """Whether this kind of file goes straight to the linker."""
    return path.suffix in (".o", ".a") or is_shared_library(path)


def takes_value(word: str) -> bool:
    """Whether the word after this option of gcc's belongs to it."""
    return word in _SEPARATE or takes_separate_value(word)


def split_flags(argv: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
    """Take gcc's flags out of a command line. `--` and all that follows stay in the rest.

    Where a file's place among the flags matters, they have NEXT_TARGET for each file.
    """
    cut = argv.index("--") if "--" in argv else len(argv)
    flags: list[str] = []
    rest: list[str] = []
    for word, *values in _grouped(expanded(argv[:cut], [])):
        if _is_file_with_a_dash(word):
            word = f"./{word}"
        if _is_gcc_flag(word):
            flags += [word, *values]
            continue
        rest += [word, *values]
        if not any(earlier.startswith("-") for earlier in rest):
            flags.append(NEXT_TARGET)
    before_a_file = dropwhile(NEXT_TARGET.__ne__, reversed(flags))
    if not any(word.startswith(("-x", *LINKER_OPTIONS)) for word in before_a_file):
        flags = [word for word in flags if word != NEXT_TARGET]
    return tuple(flags), [*rest, *argv[cut:]]


def plain_words(words: Iterable[str], read: list[Path]) -> tuple[str, ...]:
    """Flags without long options or response files. The files are added to `read`."""
    return tuple(word for group in _grouped(expanded(words, read)) for word in group)


def flags_in(words: Iterable[str]) -> list[Flag]:
    return [_flag(*group) for group in _grouped(expanded(words, []))]


def effective_flags(words: Iterable[str], compiler: str = "gcc") -> list[Flag]:
    """The user's flags, after the defaults that they do not override."""
    flags = flags_in(words)
    for flag in flags:
        for pattern, reason in _REFUSED.items():
            if re.fullmatch(pattern, flag.option):
                raise TracerError(f"{flag.option} {reason}", f"Leave out {flag.option}.")
    machine = machine_of(compiler, spell(flags))
    own = next((each for name, each in _MACHINES.items() if re.match(name, machine)), {})
    defaults = [
        Flag(default)
        for default, override in (own | _DEFAULTS).items()
        if not any(override.match(flag.option) for flag in flags)
    ]
    return defaults + flags


def spell(flags: Iterable[Flag]) -> list[str]:
    """Flags as command-line words."""
    return [word for flag in flags for word in flag.words]


def _grouped(words: Iterator[str]) -> Iterator[list[str]]:
    """Each option with its value."""
    for word in words:
        if word.startswith("--") and (short := short_form(word, words)):
            yield short
        elif word in _SEPARATE or word == "-o":
            yield [word, value_of(word, words)]
        elif word.startswith("-x") and not _is_file_with_a_dash(word):
            yield ["-x", word[2:]]
        else:
            yield [word]


def _flag(word: str, value: str | None = None) -> Flag:
    option = next(filter(word.startswith, _JOINABLE), None) if value is None else None
    return Flag(option, word.removeprefix(option)) if option else Flag(word, value)


def _is_gcc_flag(word: str) -> bool:
    if word.startswith("--"):
        return word in _SEPARATE or short_form(word, iter(())) is not None
    return bool(re.match(r"-[^\do]", word)) and word != "-h"


def _is_file_with_a_dash(word: str) -> bool:
    return word.startswith("-") and "." in word and os.path.isfile(word)
