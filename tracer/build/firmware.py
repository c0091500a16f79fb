"""Links sources for a machine that tracer only reads. The result has to be whole, not to boot."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from tracer.build import MISSING_SECTION
from tracer.build.flags import Flag, spell
from tracer.build.toolchain import CompileError, run_compiler

_PICOLIBC = "picolibc.specs"
_OWN_LIBRARY = re.compile(r"-specs|-nostd(lib|inc)$|--sysroot")
_OWN_LAYOUT = re.compile(r"-T(?!text|data|bss)|-Wl,(.*,)?(-T(?!text|data|bss)|--script)")
_UNDEFINED = re.compile(r"undefined (?:reference to `|(?:hidden )?symbol: )([\w.$]+)")
_NO_ENTRY = "cannot find entry symbol"
_NO_LIBRARY = re.compile(r"(?:cannot find|unable to find library) -l(?:[cgm]|gloss|clang_rt\S*)\b")
# With INSERT, a script adds to the linker's own and does not replace it.
_EMPTY_SCRIPT = "SECTIONS { .tracer.empty : { } } INSERT AFTER .text;\n"
_MISSING = '.globl "{0}"\n.type "{0}", %function\n"{0}": .space 8\n.size "{0}", 8\n'


class Firmware:
    def __init__(self, compiler: str, flags: Sequence[Flag], scratch: Path) -> None:
        self._compiler, self._flags, self._scratch = compiler, flags, scratch

    @cached_property
    def library_flags(self) -> list[str]:
        """Debian's compiler for RISC-V has no C library unless it is told of picolibc."""
        if self._has(_OWN_LIBRARY) or self._finds("libc.a") or not self._finds(_PICOLIBC):
            return []
        return [f"-specs={_PICOLIBC}"]

    def link(self, command: Sequence[str]) -> str:
        """Runs the linker, and returns its diagnostics.

        What no file defines gets a name and no code, so that a bound says what it lacks.
        """
        command = [command[0], *self._defaults(), *command[1:]]
        for remedy in self._without_library, self._with_missing_names:
            try:
                output = self._run(*command)
                break
            except CompileError as error:
                command = remedy(command, error.diagnostics)
        else:
            output = self._run(*command)
        # Left alone, ld would take the first function for the entry.
        return self._run(*command, "-Wl,--entry=0") if _NO_ENTRY in output else output

    def _without_library(self, command: list[str], problem: str) -> list[str]:
        if not _NO_LIBRARY.search(problem):
            return command
        helpers = ["-lgcc"] if self._finds("libgcc.a") and not self._is_clang else []
        return [*(word for word in command if word != "-lm"), "-nostdlib", *helpers]

    def _with_missing_names(self, command: list[str], problem: str) -> list[str]:
        if not _UNDEFINED.search(problem):
            return command
        try:
            # Only now are the names asked for in full, so that other errors stay readable.
            self._run(*command, "-Wl,--no-demangle", *["-Wl,--error-limit=0"] * self._is_clang)
        except CompileError as error:
            problem = error.diagnostics
        names = sorted(set(_UNDEFINED.findall(problem)))
        source, output = self._scratch / "missing.s", self._scratch / "missing.o"
        section = f'.section {MISSING_SECTION}, "aw", %progbits\n.balign 8\n'
        source.write_text(section + "".join(map(_MISSING.format, names)))
        machine = (f for f in self._flags if f.option.startswith(("-m", "--target", "-target")))
        self._run(self._compiler, *spell(machine), "-c", str(source), "-o", str(output))
        return [*command, str(output)]

    def _defaults(self) -> list[str]:
        """With no linker script there is no start-up code either, and every function is kept."""
        if self._has(_OWN_LAYOUT):
            return self.library_flags
        flags = [] if self._is_clang else ["-nostartfiles"]
        if self.library_flags:
            # picolibc's own script makes up sizes for the memory and the stack.
            script = self._scratch / "empty.ld"
            script.write_text(_EMPTY_SCRIPT)
            flags += [*self.library_flags, "-T", str(script), "-Wl,--no-gc-sections"]
        return flags

    @cached_property
    def _is_clang(self) -> bool:
        return "clang" in self._run(self._compiler, "--version")

    def _has(self, pattern: re.Pattern[str]) -> bool:
        return any(pattern.match(flag.option) for flag in self._flags)

    def _finds(self, name: str) -> bool:
        return self._run(self._compiler, f"-print-file-name={name}").strip() != name

    def _run(self, *command: str) -> str:
        return run_compiler(command, self._scratch)
