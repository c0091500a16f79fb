"""gcc's command line: which words are flags, which files are sources, and the defaults."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tracer.errors import TracerError, UsageError

CXX_SUFFIXES = frozenset({".cc", ".cpp", ".cxx", ".c++", ".cp", ".C", ".CPP", ".ii"})
_SOURCE_SUFFIXES = CXX_SUFFIXES | {".c", ".i", ".s", ".S", ".sx"}
_SHARED_LIBRARY = re.compile(r"\.so(\.\d+)*$")

INCLUDE_DIRECTORIES = ("-I", "-iquote", "-isystem", "-idirafter")
INCLUDE_FILES = ("-include", "-imacros")
_JOINABLE = (*INCLUDE_DIRECTORIES, "-L", "-l", "-D", "-U", "-x", "-B")
_SEPARATE = frozenset(
    {*_JOINABLE, *INCLUDE_FILES, "-isysroot", "-iprefix", "-MF", "-MT", "-MQ", "-T", "-e", "-u"}
    | {"-z", "-Xlinker", "-Xassembler", "-Xpreprocessor", "--param", "--sysroot"}
)
_LONG = ("--param", "--sysroot", "--std=", "--coverage")
_DEFAULTS = {
    "-m64": re.compile(r"-m(32|64)$"),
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
    def words(self) -> tuple[str, ...]:
        if self.value is None:
            return (self.option,)
        joined = self.option in _JOINABLE and len(self.option) == 2 and self.value
        return (self.option + self.value,) if joined else (self.option, self.value)


def is_source(path: Path) -> bool:
    """Whether gcc compiles or assembles this kind of file."""
    return path.suffix in _SOURCE_SUFFIXES


def is_shared_library(path: Path) -> bool:
    return bool(_SHARED_LIBRARY.search(path.name))


def is_link_input(path: Path) -> bool:
    """Whether this kind of file goes straight to the linker."""
    return path.suffix in (".o", ".a") or is_shared_library(path)


def split_flags(argv: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
    """Take gcc's flags out of a command line. `--` and all that follows stay in the rest."""
    flags: list[str] = []
    rest: list[str] = []
    words = iter(argv)
    for word in words:
        if word == "--":
            rest += [word, *words]
        elif word in _SEPARATE:
            flags += [word, _value_of(word, words)]
        elif word == "-o":
            rest += [word, _value_of(word, words)]
        elif _is_file_with_a_dash(word):
            rest.append(f"./{word}")
        else:
            (flags if _is_gcc_flag(word) else rest).append(word)
    return tuple(flags), rest


def effective_flags(words: Iterable[str]) -> list[Flag]:
    """The user's flags, after the defaults that they do not override."""
    flags = list(_parse(iter(words)))
    for flag in flags:
        for pattern, reason in _REFUSED.items():
            if re.fullmatch(pattern, flag.option):
                raise TracerError(f"{flag.option} {reason}", f"Leave out {flag.option}.")
    defaults = [
        Flag(default)
        for default, override in _DEFAULTS.items()
        if not any(override.match(flag.option) for flag in flags)
    ]
    return defaults + flags


def spell(flags: Iterable[Flag]) -> list[str]:
    """Flags as command-line words."""
    return [word for flag in flags for word in flag.words]


def _parse(words: Iterator[str]) -> Iterator[Flag]:
    for word in words:
        if word in _SEPARATE:
            yield Flag(word, _value_of(word, words))
        elif option := next(filter(word.startswith, _JOINABLE), None):
            yield Flag(option, word.removeprefix(option))
        else:
            yield Flag(word)


def _is_gcc_flag(word: str) -> bool:
    if word.startswith("--"):
        return word.startswith(_LONG)
    return bool(re.match(r"-[^\do]", word)) and word != "-h"


def _is_file_with_a_dash(word: str) -> bool:
    return word.startswith("-") and "." in word and os.path.isfile(word)


def _value_of(option: str, words: Iterator[str]) -> str:
    value = next(words, None)
    if value is None:
        raise UsageError(f"{option} needs a value", f"Write it after {option}.")
    return value
