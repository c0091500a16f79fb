"""Has the compiler read a prototype, by building a function that is declared so."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tracer.build.flags import INCLUDE_DIRECTORIES, flags_in, spell
from tracer.build.toolchain import CompileError, run_compiler
from tracer.errors import UsageError

_SOURCE = """\
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#line 1 "--prototype"
{} {{}}
"""
_FLAGS = "-O0", "-g", "-w", "-fno-builtin", "-fno-pie", "-fno-stack-protector", "-iquote", "."
_LINK = "-nostdlib", "-static", "-Wl,--entry=0", "-fkeep-static-functions"


@contextmanager
def built_prototype(text: str, bits: int, flags: Sequence[str]) -> Iterator[Path]:
    """An ELF file whose debug information has the types. `flags` are those of the program."""
    kept = (flag for flag in flags_in(flags) if flag.option in (*INCLUDE_DIRECTORIES, "-D", "-U"))
    with tempfile.TemporaryDirectory(prefix="tracer-") as name:
        source, output = Path(name, "prototype.c"), Path(name, "--prototype")
        source.write_text(_SOURCE.format(text.rstrip("; \n")), errors="surrogateescape")
        words = f"-m{bits}", *_FLAGS, *_LINK, *spell(kept), str(source), "-o", str(output)
        try:
            run_compiler(["gcc", *words], Path(name))
        except CompileError as error:
            problem = next((n for n in error.diagnostics.splitlines() if "error: " in n), "")
            raise UsageError(
                f"cannot read --prototype: {problem.partition('error: ')[2]}",
                "Give a declaration in C, as in 'int sum(const int *a, int n)'.",
            ) from None
        yield output
