"""Builds sources into a program, outside the user's directory and always to the same bytes."""

import codecs
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, takewhile
from pathlib import Path
from typing import Literal, NamedTuple

from tracer.build.firmware import Firmware
from tracer.build.flags import (
    ASSEMBLY_SUFFIXES,
    CXX_SUFFIXES,
    LINKER_OPTIONS,
    NASM_SUFFIXES,
    NEXT_TARGET,
    Flag,
    effective_flags,
    is_link_input,
    is_shared_library,
    is_source,
    object_width,
    spell,
)
from tracer.build.paths import (
    SourceNames,
    argument,
    hide_profile_directory,
    normalised,
    prerequisites,
)
from tracer.build.toolchain import X86, CompileError, cxx_driver, machine_of, run_compiler
from tracer.errors import TracerError
from tracer.text import decode

_LANGUAGES = {"c": ".c", "c++": ".cc", "assembler": ".s", "assembler-with-cpp": ".S"}
_UNDEFINED = re.compile("undefined (reference|symbol)")
_NO_MAIN = re.compile(r"undefined (reference to [`']main'|symbol: main\n)")
# In a dynamic program that exports its names, a call of an undefined function keeps its name.
_LENIENT = "-no-pie", "-Wl,--unresolved-symbols=ignore-all,--export-dynamic,--no-as-needed"
# Every function is kept, as in a shared library. That itself would take code compiled with -fPIC.
_AS_LIBRARY = [
    "-nostartfiles",
    "-Wl,--entry=0,--export-dynamic,--no-gc-sections,--defsym=__dso_handle=0",
]
_NO_START = "cannot find entry symbol _start"
_SYSTEM_LIBRARIES = re.compile(r"/(usr/)?lib(32|64)?/")
# Lets the C runtime start when there is no main. tracer turns to the entry function from here.
_SPARE_MAIN = """\
    .text
    .weak main
    .type main, @function
main:
    xorl %eax, %eax
    ret
    .size main, . - main
    .section .note.GNU-stack, "", @progbits
"""
# Taking its address keeps a static function, and keeps its calling convention the standard one.
_KEEP_FUNCTION = """\
#pragma GCC system_header
static void __tracer_entry(void) __attribute__((weakref("{}")));
static void (*const __tracer_keep)(void) __attribute__((used)) = __tracer_entry;
"""

Partial = Literal["never", "without main", "always"]


@dataclass(frozen=True)
class Recipe:
    """What to build, and how."""

    sources: tuple[Path, ...]
    """Source files, and any objects, archives and shared libraries to link with them."""
    flags: tuple[str, ...] = ()
    compiler: str = "gcc"
    entry: str | None = None
    """The name of the function to start at. With one, the program needs no `main`."""
    partial: Partial = "never"
    """When to link although names are undefined, for code that is read and not run."""


@dataclass(frozen=True)
class Built:
    """A program in a temporary directory."""

    path: Path
    compiler: str
    """The compiler's version line."""
    flags: tuple[str, ...]
    """The flags in effect, free of host paths."""
    sources: dict[str, Path]
    """The user's sources and headers: the name in debug information, and the path as typed."""
    diagnostics: str
    libraries: tuple[Path, ...] = ()
    """The user's shared libraries. The program asks the loader for each by its file name."""
    is_partial: bool = False
    """It lacks `main` or other names, and cannot run."""


@contextmanager
def built(recipe: Recipe) -> Iterator[Built]:
    """Build the program; it exists until the block ends."""
    with tempfile.TemporaryDirectory(prefix="tracer-") as scratch:
        yield _Build(recipe, Path(scratch).absolute()).run()


class _Input(NamedTuple):
    path: Path
    language: str
    """What the last `-x` before it names."""

    @property
    def is_compiled(self) -> bool:
        return is_source(self.path) or (self.language != "none" and not is_link_input(self.path))

    @property
    def suffix(self) -> str:
        """The one that files in its language usually have."""
        return _LANGUAGES.get(self.language, self.path.suffix)


def _in_order(flags: list[Flag], targets: tuple[Path, ...]) -> list[Flag | _Input]:
    """The command line as it was typed, with each `-x` folded into the files after it."""
    marks = [index for index, flag in enumerate(flags) if flag.option == NEXT_TARGET]
    # Targets that have no mark follow the last one that has.
    cut, missing = marks[-1] + 1 if marks else 0, len(targets) - len(marks)
    flags = flags[:cut] + [Flag(NEXT_TARGET)] * missing + flags[cut:]
    waiting, ordered = iter(targets), list[Flag | _Input]()
    # An `-x` that no file follows can only be meant for those before it.
    trailing = takewhile(lambda flag: not flag.is_file, reversed(flags))
    language = next((flag.value for flag in trailing if flag.option == "-x"), None) or "none"
    for flag in flags:
        if flag.option == "-x":
            language = flag.value or "none"
        elif not flag.is_file:
            ordered.append(flag)
        elif path := next(waiting, None) if flag.option == NEXT_TARGET else Path(flag.option):
            ordered.append(_Input(path, language))
    return ordered


def _implied_flags(recipe: Recipe) -> Iterator[str]:
    """NASM's code mostly has absolute addresses. A lone object may too, and it has a width."""
    sources, flags = recipe.sources, set(recipe.flags)
    width = object_width(sources[0]) if len(sources) == 1 else ""
    if width and not flags & {"-m32", "-m64"}:
        yield width
    may_be_absolute = width or any(path.suffix in NASM_SUFFIXES for path in sources)
    if may_be_absolute and not flags & {"-pie", "-static-pie"}:
        yield "-no-pie"


class _Build:
    def __init__(self, recipe: Recipe, scratch: Path) -> None:
        self.recipe = recipe
        self.scratch = scratch
        given = *_implied_flags(recipe), *recipe.flags
        typed = [normalised(flag) for flag in effective_flags(given, recipe.compiler)]
        self.flags = [flag for flag in typed if not flag.is_file]
        is_hosted = re.match(X86, machine_of(recipe.compiler, spell(self.flags)))
        self.firmware = None if is_hosted else Firmware(recipe.compiler, self.flags, scratch)
        self.ordered = _in_order(typed, recipe.sources)
        self.inputs = [item for item in self.ordered if isinstance(item, _Input)]
        self.sources = [item.path for item in self.inputs if item.is_compiled]
        self.names = SourceNames(self.sources, self.flags, recipe.compiler)
        self.files: dict[str, Path] = {}
        self.diagnostics, self.is_partial = "", False
        cxx = any(item.suffix in CXX_SUFFIXES for item in self.inputs)
        self.linker = cxx_driver(recipe.compiler) if cxx else recipe.compiler

    def run(self) -> Built:
        for path, _ in self.inputs:
            if not path.is_file():
                problem = "it is not a regular file" if path.exists() else "no such file"
                raise TracerError(f"cannot read {path}: {problem}", "Check the path.")
        program = self._link([self._linked(*pair) for pair in enumerate(self.ordered)])
        hide_profile_directory(program, self.scratch)
        version = run_compiler([self.recipe.compiler, "--version"], self.scratch)
        return Built(
            path=program,
            compiler=version.partition("\n")[0],
            flags=tuple(spell(map(self.names.portable, self.flags))),
            sources=self.files,
            diagnostics=self.diagnostics,
            libraries=tuple(map(self._under_soname, self._shared_libraries())),
            is_partial=self.is_partial,
        )

    def _linked(self, number: int, item: Flag | _Input) -> list[str]:
        """What the linker is given for a flag, or for one of the user's files."""
        if isinstance(item, Flag):
            return list(item.words)
        if is_shared_library(path := item.path):
            # Given by its path, a library with no soname would be asked for by that path.
            return [f"-L{path.parent}", f"-l:{path.name}"]
        return [str(self._compile(number, item)) if item.is_compiled else argument(path)]

    def _compile(self, number: int, item: _Input) -> Path:
        source, directory = item.path, self.scratch / str(number)
        directory.mkdir()
        # The linker copies the name of an assembly file's object into the symbol table.
        output = directory / (re.sub(r"[^\w.]", "_", source.name[-100:]) + ".o")
        if item.suffix in NASM_SUFFIXES:
            return self._assemble(source, output)
        rule = directory / "rule.d"
        readable = self._without_bom(source, directory)
        self._run(
            self.recipe.compiler,
            *spell(f for f in self.flags if not f.option.startswith(("-x", "-T", *LINKER_OPTIONS))),
            *self._reproducible(),
            *(self.firmware.library_flags if self.firmware else ()),
            *(self.names.assembler_flags(readable) if item.suffix in ASSEMBLY_SUFFIXES else []),
            *self._keep_entry(item),
            *(["-MMD", "-MF", str(rule)] if item.suffix != ".s" else []),
            *("-c", "-x", item.language, argument(readable), "-o", str(output)),
        )
        for path in (source, *map(Path, prerequisites(rule))):
            if path.parent not in (self.scratch, directory):
                # Spelled as it will be when it is read back from the debug information.
                name = decode(os.fsencode(self.names.name(argument(path))))
                self.files.setdefault(name, path)
        return output

    def _assemble(self, source: Path, output: Path) -> Path:
        from tracer.build.nasm import assemble

        root = Path(self.names.root)
        diagnostics, names = assemble(source, root, self.flags, output)
        self.diagnostics += diagnostics
        for name in names:
            path = source if root / name == source.absolute() else os.path.relpath(root / name)
            self.files.setdefault(decode(os.fsencode(name)), Path(path))
        return output

    def _without_bom(self, source: Path, directory: Path) -> Path:
        """The preprocessor skips a byte-order mark, but the assembler does not."""
        text = source.read_bytes() if source.suffix == ".s" else b""
        if not text.startswith(codecs.BOM_UTF8):
            return source
        self.names.alias(directory, source.parent)
        copy = directory / source.name
        copy.write_bytes(text.removeprefix(codecs.BOM_UTF8))
        return copy

    def _reproducible(self) -> list[str]:
        seed = ["-frandom-seed=0"] if any(f.option.startswith("-flto") for f in self.flags) else []
        # The code is the same, and the program would name its .dwo files by their temporary paths.
        split = any(flag.option.startswith("-gsplit-dwarf") for flag in self.flags)
        return self.names.compiler_flags() + seed + ["-gno-split-dwarf"] * split

    def _keep_entry(self, source: _Input) -> list[str]:
        entry = self.recipe.entry
        if entry is None or entry == "main":
            return []
        if source.suffix in CXX_SUFFIXES:
            return ["-fkeep-static-functions"]
        if source.suffix != ".c" or not entry.isidentifier():
            return []
        header = self.scratch / "entry.h"
        header.write_text(_KEEP_FUNCTION.format(entry))
        return ["-include", str(header), f"-fdebug-prefix-map={self.scratch}/="]

    def _link(self, parts: list[list[str]]) -> Path:
        directory = self.scratch / "program"
        directory.mkdir()
        program = directory / (self.sources or self.recipe.sources)[0].stem
        files = [index for index, item in enumerate(self.ordered) if isinstance(item, _Input)]
        parts[files[-1]] += self._spare_main()
        command = [self.linker, *chain(*parts), *self._reproducible(), "-o", str(program)]
        if self.firmware:
            self.diagnostics += self.firmware.link(command)
            return program
        before = self.diagnostics
        try:
            output = self._run(*command)
        except CompileError as error:
            early = [part for part in parts[: files[-1]] if part[0].startswith("-l")]
            problem = error.diagnostics.removeprefix(before)
            wanted = {"without main": _NO_MAIN, "always": _UNDEFINED}.get(self.recipe.partial)
            self.is_partial = bool(wanted and wanted.search(problem))
            if not self.is_partial and not (early and _UNDEFINED.search(problem)):
                raise
            # `-lm main.c` is a slip with one meaning: a library serves only the files before it.
            command += [*chain(*early), *(_LENIENT if self.is_partial else ())]
            if self.is_partial and _NO_MAIN.search(problem):
                command = [w for w in command if w not in ("-static", "-static-pie")] + _AS_LIBRARY
            output = self._run(*command)
        if _NO_START in output:
            self.diagnostics = before
            self._run(*command, "-Wl,--entry=main,--require-defined=main")
        if not program.is_file():
            raise CompileError(self.diagnostics, "These flags make no program.")
        return program

    def _spare_main(self) -> list[str]:
        if self.recipe.entry in (None, "main") or self.firmware:
            return []
        source, output = self.scratch / "main.s", self.scratch / "main.s.o"
        source.write_text(_SPARE_MAIN)
        bits = [flag.option for flag in self.flags if flag.option in ("-m32", "-m64")]
        self._run(self.recipe.compiler, *bits, "-c", str(source), "-o", str(output))
        return [str(output)]

    def _shared_libraries(self) -> Iterator[Path]:
        yield from filter(is_shared_library, (item.path for item in self.inputs))
        directories = [
            Path(flag.value) for flag in self.flags if flag.option == "-L" and flag.value
        ]
        for name in (flag.value for flag in self.flags if flag.option == "-l" and flag.value):
            file = name[1:] if name.startswith(":") else f"lib{name}.so"
            found = next((d / file for d in directories if (d / file).is_file()), None)
            if found and is_shared_library(found) and not _SYSTEM_LIBRARIES.match(str(found)):
                yield found

    def _under_soname(self, library: Path) -> Path:
        """The library under the name that the program asks for."""
        from elftools.elf.dynamic import DynamicSegment
        from elftools.elf.elffile import ELFFile

        with library.open("rb") as file:
            # The linker has accepted it, so it is a whole ELF file or a linker script.
            segments = ELFFile(file).iter_segments() if file.read(4) == b"\x7fELF" else ()
            sonames = [
                Path(vars(tag)["soname"]).name
                for segment in segments
                if isinstance(segment, DynamicSegment)
                for tag in segment.iter_tags("DT_SONAME")
            ]
        if sonames in ([], [library.name]):
            return library
        if (beside := library.with_name(sonames[0])).is_file() and beside.samefile(library):
            return beside
        return Path(shutil.copy(library, self.scratch / sonames[0]))

    def _run(self, *command: str) -> str:
        try:
            output = run_compiler(command, self.scratch)
        except CompileError as error:
            raise CompileError(self.diagnostics + error.diagnostics, error.fix) from None
        self.diagnostics += output
        return output
