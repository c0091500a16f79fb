"""The disassembly and the source of the functions that a page shows."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from tracer.binary.dwarf.functions import Inlined
from tracer.binary.dwarf.lines import Line
from tracer.code.inlining import SourceCall, source_calls
from tracer.render.page._stores import Pool
from tracer.render.page.packing import NONE, Column, Table
from tracer.trace.program import Program


class Code:
    """Each function that holds one of `pcs` is listed whole."""

    def __init__(self, program: Program, pcs: Column, texts: Pool) -> None:
        self._program, self._texts = program, texts
        self._table = Table(
            "address", "function", "name", "offset", "att", "intel", "file", "line", "inlined"
        )
        self._inlined = Table("name", "file", "line", "parent")
        self._inlined_rows: dict[Inlined | None, int] = {None: NONE}
        self._files: dict[str, int] = {}
        self.listing: list[str] = []
        functions = defaultdict(set)
        for pc in np.unique(pcs[pcs > 0]).tolist():
            span = program.code_at(pc).extent(pc)
            functions[span.start, span.stop].add(pc)
        for number, ((start, end), ran) in enumerate(functions.items()):
            listed = program.code_at(start).addresses(range(start, end))
            # What ran may lie in a cold part, or past data that stopped the disassembler.
            for pc in sorted(ran.union(listed)):
                self._add(pc, number, start)
        self.columns, self.inlined = self._table.columns(), self._inlined.columns()
        self.files = {
            "name": np.array([texts[name] for name in self._files]),
            "text": np.array([texts[self._source(name)] for name in self._files]),
        }

    def rows_of(self, pcs: Column) -> Column:
        """NONE for an address that is not listed."""
        addresses = self.columns["address"]
        order = np.argsort(addresses)
        rows = order[np.searchsorted(addresses, pcs, sorter=order) % len(order)]
        return np.where(addresses[rows] == pcs, rows, NONE).astype(np.int32)

    def lines(self) -> Column:
        """A number for each row's line, and last NONE. Code without lines has one a function."""
        code = self.columns
        lines = np.where(code["line"], code["file"] << 32 | code["line"], -2 - code["function"])
        return np.append(np.unique(lines, return_inverse=True)[1], NONE).astype(np.int32)

    def _add(self, pc: int, function: int, start: int) -> None:
        program, module = self._program, self._program.module_at(pc)
        calls = source_calls(program.debug_info(module), "", pc - (module.bias if module else 0))
        name, offset = program.name_at(start) or "", f"{pc - start:+#x}" if start else f"{pc:x}"
        texts = name, offset, program.instruction_text(pc), program.instruction_text(pc, "intel")
        self.listing.append(texts[2])
        numbers = (self._texts[text] for text in texts)
        self._table.add([pc, function, *numbers, *self._where(calls[0].line), self._row_of(calls)])

    def _row_of(self, calls: Sequence[SourceCall]) -> int:
        """That of the innermost of some inlined calls, which end with their host."""
        for caller, call in pairwise(reversed(calls)):
            if call.inlined not in self._inlined_rows:
                self._inlined_rows[call.inlined] = len(self._inlined)
                parent = self._inlined_rows[caller.inlined]
                self._inlined.add([self._texts[call.name], *self._where(caller.line), parent])
        return self._inlined_rows[calls[0].inlined]

    def _where(self, line: Line | None) -> tuple[int, int]:
        if line is None:
            return NONE, 0
        return self._files.setdefault(line.file, len(self._files)), line.line

    def _source(self, name: str) -> str:
        return "\n".join(self._program.source_lines(name))
