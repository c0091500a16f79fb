"""Assembles a source in NASM's language."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from tracer.build.flags import Flag
from tracer.build.paths import argument, prerequisites
from tracer.build.toolchain import CompileError, run_compiler

_NEEDS_32_BITS = re.compile("not supported in 64-bit mode")
_NEEDS_64_BITS = re.compile("not supported in 32-bit mode|impossible combination of address sizes")


def assemble(
    source: Path, root: Path, flags: Sequence[Flag], output: Path
) -> tuple[str, list[str]]:
    """The diagnostics, and the files that were read. All are named from `root`."""
    widths = [flag.option[2:] for flag in flags if flag.option in ("-m32", "-m64")]
    included = (Path(flag.value) for flag in flags if flag.option == "-I" and flag.value)
    searched = (
        os.path.relpath(directory, root) for directory in (source.parent, Path(), *included)
    )
    command = ["nasm", "-f", f"elf{widths[-1] if widths else 64}", "-o", str(output)]
    command += [f"-I{directory}/" for directory in searched if directory != "."]
    command += [word for flag in flags if flag.option in ("-D", "-U") for word in flag.words]
    command.append(argument(Path(os.path.relpath(source, root))))
    levels = [flag.option for flag in flags if re.fullmatch(r"-g\d?", flag.option)]
    debug = [] if levels[-1:] == ["-g0"] else ["-g", "-F", "dwarf"]
    try:
        diagnostics = run_compiler([*command, *debug], output.parent, root)
    except CompileError as error:
        raise CompileError(error.diagnostics, _advice(error.diagnostics)) from None
    _hide_directory(output, source.resolve().parent)
    # NASM 2.16's -MD leaves out the included files, so this takes a run of its own.
    rule = output.with_name("rule.d")
    run_compiler([*command, "-M", "-MF", str(rule)], output.parent, root)
    return diagnostics, prerequisites(rule)


def _hide_directory(output: Path, directory: Path) -> None:
    """NASM has no prefix map. The producer's name follows the directory, and takes up the slack."""
    stated = re.escape(os.fsencode(directory)) + rb"/?\0(NASM [^\0]*)"
    data = re.sub(stated, lambda old: (b".\0" + old[1]).ljust(len(old[0])), output.read_bytes())
    output.write_bytes(data)


def _advice(diagnostics: str) -> str:
    if _NEEDS_32_BITS.search(diagnostics):
        return "If this is 32-bit code, add -m32."
    return "If this is 64-bit code, leave out -m32." if _NEEDS_64_BITS.search(diagnostics) else ""
