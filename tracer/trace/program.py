"""The program behind a trace: its functions, code and sources, by the run's addresses."""

from bisect import bisect_right
from collections.abc import Mapping
from pathlib import Path

from tracer.binary.elf import Image
from tracer.binary.symbols import Symbols
from tracer.record.recording import Catalog, Module
from tracer.trace.metadata import Header


class Program:
    """While a run is being recorded, `functions` and `modules` grow ahead of its events."""

    def __init__(self, header: Header, catalog: Catalog, paths: Mapping[str, Path]) -> None:
        self.header = header
        self.arch = header.arch
        self.catalog = catalog
        self.functions = catalog.functions
        self.modules = catalog.modules
        self._paths = paths
        self._symbols: dict[Module, Symbols] = {}
        self._lines: dict[str, list[str]] = {}
        self._blocks: list[int] = []

    def module_at(self, address: int) -> Module | None:
        return next((m for m in reversed(self.modules) if m.start <= address < m.end), None)

    def symbols(self, module: Module) -> Symbols | None:
        """Those of a user's module, whose `image` is the file. Libraries are not stored."""
        if module.data and module not in self._symbols:
            self._symbols[module] = Symbols(Image(module.data, module.name))
        return self._symbols.get(module)

    def read(self, address: int, size: int) -> bytes:
        """Up to `size` bytes of code that ran, or of a user's file as it was before the run."""
        code = self.catalog.code
        if len(self._blocks) != len(code):
            self._blocks = sorted(code)
        position = bisect_right(self._blocks, address)
        # Blocks overlap, and the one that starts nearest may end first.
        for start in reversed(self._blocks[max(position - 4, 0) : position]):
            if found := code[start][address - start :][:size]:
                return found
        module = self.module_at(address)
        if module and (symbols := self.symbols(module)):
            return symbols.image.read(address - module.bias, size)
        return b""

    def source_lines(self, name: str) -> list[str]:
        """A source file, by its name in the debug information; empty if it is not in the trace."""
        if name not in self._lines:
            lines = self.header.sources.get(name, b"").splitlines()
            self._lines[name] = [line.decode("utf-8-sig", "replace") for line in lines]
        return self._lines[name]

    def path(self, name: str) -> str:
        """A source file as the user typed it. A stored trace holds no paths, only the name."""
        return str(self._paths.get(name, name))
