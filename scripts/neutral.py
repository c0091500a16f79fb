"""Fails if code/, analysis/ or render/ names a register or a mnemonic. Those belong in targets/."""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from capstone import x86_const

from tracer.arch import ARCHES
from tracer.targets import target_of

PACKAGES = "tracer/code", "tracer/analysis", "tracer/render"
OF_ONE_TARGET = "capstone", "tracer.targets.x86"
# Mnemonics that are also plain words, or tracer's own names for events and operations.
WORDS = {"add", "and", "or", "not", "in", "out", "call", "ret", "enter", "leave", "push", "pop"}
WORDS |= {"test", "int", "lock", "loop", "str", "sub", "wait", "into", "bound", "data16"}

MNEMONICS = {name[8:].lower() for name in vars(x86_const) if name.startswith("X86_INS_")} - WORDS
REGISTERS = {
    target_of(arch).register_part(name, size)
    for arch in ARCHES.values()
    for name in arch.dwarf_registers
    for size in (4, 8)
    if name
}
REGISTER = re.compile(rf"\b({'|'.join(sorted(REGISTERS))}|xmm)\b", re.IGNORECASE)


def faults(source: str) -> Iterator[tuple[int, str]]:
    nodes = list(ast.walk(ast.parse(source)))
    # Docstrings may give examples.
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        match node:
            case _ if node in docstrings:
                continue
            case ast.Constant(str() as text) if text in MNEMONICS or REGISTER.search(text):
                yield node.lineno, repr(text)
            case ast.ImportFrom(str() as name) | ast.alias(name) if name.startswith(OF_ONE_TARGET):
                yield node.lineno, name
            case ast.Name(name) | ast.Attribute(_, name):
                if name == "mnemonic" or REGISTER.fullmatch(name):
                    yield node.lineno, name


def main() -> int:
    paths = [path for package in PACKAGES for path in sorted(Path(package).rglob("*.py"))]
    found = [f"{path}:{n}: {what}" for path in paths for n, what in faults(path.read_text())]
    print(*found, f"{len(found)} registers and mnemonics in {len(paths)} files", sep="\n")
    return 1 if found or not paths else 0


if __name__ == "__main__":
    sys.exit(main())
