"""Call frame information: how to find the CFA and the saved registers at each instruction."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from elftools.dwarf.callframe import FDE, CallFrameInfo
from elftools.dwarf.dwarf_expr import DWARFExprParser

from tracer.binary.dwarf.entries import tolerating_damage
from tracer.binary.dwarf.locations import CFA
from tracer.binary.elf import Image
from tracer.binary.extents import unwind_records

_ARGS_SIZE = 0x2E
"""DW_CFA_GNU_args_size, which marks the arguments pushed for a call that may throw."""


@dataclass(frozen=True)
class UnwindRow:
    """The rules that hold before each instruction in `start <= pc < end`."""

    start: int
    end: int
    cfa: tuple[str, int] | None
    """A register and what to add to it; None where the CFA is loaded from a realigned frame."""
    saved: dict[str, tuple[str, int]]
    """Where the caller's registers are: CFA or a register, and an offset."""


class UnwindTable:
    """Decodes one FDE at a time: a static program has over a thousand."""

    def __init__(self, image: Image, dwarf: Any) -> None:
        self._image = image
        self._dwarf = dwarf
        self._decoded: dict[int, tuple[UnwindRow, ...]] = {}

    def rows(self, address: int) -> tuple[UnwindRow, ...]:
        """All the rows of the FDE that covers `address`."""
        start = self._start_before(address)
        if start is None:
            return ()
        if start not in self._decoded:
            self._decoded[start] = ()
            with tolerating_damage():
                self._decoded[start] = self._decode(self._entry(start))
        rows = self._decoded[start]
        return rows if rows and address < rows[-1].end else ()

    def at(self, address: int) -> UnwindRow | None:
        return next((row for row in self.rows(address) if row.start <= address < row.end), None)

    def has_landing_pads(self, address: int) -> bool:
        """Whether an exception may stop in the function that holds `address`."""
        start = self._start_before(address)
        return start is not None and bool(self.rows(address) and self._entry(start).lsda_pointer)

    def _start_before(self, address: int) -> int | None:
        """In a damaged file, the index and the FDE itself may give different starts."""
        position = bisect_right(self._starts, address)
        return self._starts[position - 1] if position else None

    @cached_property
    def _records(self) -> dict[int, int]:
        return unwind_records(self._image)

    @cached_property
    def _debug_frame(self) -> dict[int, Any]:
        """-fno-asynchronous-unwind-tables moves the user's FDEs to .debug_frame."""
        with tolerating_damage():
            entries = self._dwarf.CFI_entries() if self._dwarf.has_CFI() else []
            found = {e["initial_location"]: e for e in entries if isinstance(e, FDE)}
            # The linker leaves those of the functions that it drops at address 0.
            return {start: entry for start, entry in found.items() if start}
        return {}

    @cached_property
    def _starts(self) -> list[int]:
        return sorted({*self._records, *self._debug_frame})

    @cached_property
    def _eh_frame(self) -> Any:
        section = self._dwarf.eh_frame_sec
        return CallFrameInfo(
            section.stream, section.size, section.address, self._dwarf.structs, for_eh_frame=True
        )

    def _entry(self, start: int) -> Any:
        if start not in self._records:
            return self._debug_frame[start]
        # pyelftools has no public way to read a single entry.
        return self._eh_frame._parse_entry_at(self._records[start] - self._eh_frame.address)

    def _decode(self, entry: Any) -> tuple[UnwindRow, ...]:
        # It changes no rule, and pyelftools reads it but then refuses to decode it.
        entry.instructions = [each for each in entry.instructions if each.opcode != _ARGS_SIZE]
        table = entry.get_decoded().table
        ends = [line["pc"] for line in table[1:]]
        ends.append(entry["initial_location"] + entry["address_range"])
        return tuple(self._row(line, end) for line, end in zip(table, ends, strict=True))

    def _row(self, line: dict[Any, Any], end: int) -> UnwindRow:
        names, rule = self._image.arch.dwarf_registers, line["cfa"]
        saved = {
            names[number]: place
            for number in line
            if isinstance(number, int) and number < len(names)
            if names[number] != self._image.arch.pc and (place := self._place(line[number]))
        }
        known = rule.reg is not None and rule.offset is not None
        return UnwindRow(line["pc"], end, (names[rule.reg], rule.offset) if known else None, saved)

    def _place(self, rule: Any) -> tuple[str, int] | None:
        if rule.type == "OFFSET":
            return CFA, rule.arg
        if rule.type == "EXPRESSION":
            first, *rest = DWARFExprParser(self._dwarf.structs).parse_expr(rule.arg)
            number = first.op_name.removeprefix("DW_OP_breg")
            if number.isdigit() and not rest:
                offset: Any = first.args[0]
                return self._image.arch.dwarf_registers[int(number)], offset
        return None
