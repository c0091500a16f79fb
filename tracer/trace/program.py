"""The program behind a trace: its functions, code and sources, by the run's addresses."""

import re
from bisect import bisect_right
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from tracer.binary.debugfiles import unreadable
from tracer.binary.elf import Image
from tracer.binary.globals import global_at
from tracer.binary.names import demangle, origin, plain_name
from tracer.binary.symbols import Symbols
from tracer.code.inlining import SourceCall, source_calls
from tracer.code.mentions import Mention, mentions
from tracer.code.module import Code
from tracer.notices import Notice
from tracer.record.recording import Catalog, Function, Module
from tracer.targets import target_of
from tracer.targets.effects import Instruction
from tracer.targets.target import Syntax, Target
from tracer.trace.metadata import Header

if TYPE_CHECKING:
    from tracer.binary.dwarf.functions import Subprogram
    from tracer.binary.dwarf.info import DebugInfo
    from tracer.binary.dwarf.lines import Line
    from tracer.binary.dwarf.unwind import UnwindRow
    from tracer.code.function import FunctionModel


class Program:
    """While a run is being recorded, `functions` and `modules` grow ahead of its events."""

    def __init__(
        self,
        header: Header,
        catalog: Catalog,
        paths: Mapping[str, Path],
        inputs: tuple[Path, ...] = (),
    ) -> None:
        self.inputs = inputs
        """The host's files that the run was made from, which no output may change."""
        self.header = header
        self.arch = header.arch
        self.catalog = catalog
        self.functions = catalog.functions
        self.modules = catalog.modules
        self._paths = paths
        self._symbols: dict[Module, Symbols] = {}
        self._lines: dict[str, list[str]] = {}
        self._blocks: list[int] = []
        self._debug_info: dict[Module, DebugInfo] = {}
        self._code: dict[Module | None, Code] = {}
        self._by_start: list[Function] = []
        self._source_calls: dict[tuple[str, int], tuple[SourceCall, ...]] = {}

    @cached_property
    def target(self) -> Target:
        return target_of(self.arch)

    @property
    def notices(self) -> list[Notice]:
        """Of the debug information that analyses have asked for so far, and could not read."""
        opened = self._debug_info.items()
        return [unreadable(module.name, info.damage[0]) for module, info in opened if info.damage]

    def module_at(self, address: int) -> Module | None:
        return next((m for m in reversed(self.modules) if m.start <= address < m.end), None)

    def symbols(self, module: Module) -> Symbols | None:
        """Those of a user's module, whose `image` is the file. Libraries are not stored."""
        if module.data and module not in self._symbols:
            self._symbols[module] = Symbols(Image(module.data, module.name, module.debug_files))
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

    def code_at(self, address: int) -> Code:
        return self._code_of(self.module_at(address))

    def model(self, function: Function) -> "FunctionModel":
        """What a function does to its frame, as its code and debug information tell."""
        module = None if function.module is None else self.modules[function.module]
        return self._code_of(module).function(function.start, function.end)

    def instruction_at(self, pc: int) -> Instruction | None:
        return self.code_at(pc).instruction_at(pc)

    def mnemonic_at(self, pc: int) -> str:
        """For a message."""
        instruction = self.instruction_at(pc)
        return instruction.mnemonic if instruction else ""

    def instruction_text(self, pc: int, syntax: Syntax = "att") -> str:
        """An instruction as a disassembler shows it, with a branch's target or a global by name."""
        code = self.read(pc, self.target.longest_instruction)
        lines = self.target.disassemble(code, pc, syntax, 1)
        text = lines[0][2] if lines else "(bad)"
        instruction = self.instruction_at(pc)
        target = instruction and instruction.target
        if instruction and instruction.pushes and text.endswith(f"{instruction.end:#x}"):
            target = instruction.end
        name = target and self.name_at(target)
        if name:
            return f"{text.rpartition(' ')[0]} {name}"
        for mention in mentions(self.code_at(pc), instruction) if instruction else ():
            text = self._with_global(text, mention)
        return text

    def _with_global(self, text: str, mention: Mention) -> str:
        module = self.module_at(mention.address)
        symbols = module and self.symbols(module)
        found = module and symbols and global_at(symbols, mention.address - module.bias)
        if not module or not found:
            return text
        name = _offset_name(
            origin(demangle(found.name)), mention.address - module.bias - found.start
        )
        name += "@GOTOFF" * mention.by_got
        sign = "(- |-)" if mention.written < 0 else "(?<!-)(?<!- )()"
        number = rf"{sign}\b(0x{abs(mention.written):x}|{abs(mention.written)}(?=[(\]]))\b"
        return re.sub(number, lambda match: "+ " * (match[1] == "- ") + name, text, count=1)

    def name_at(self, address: int, within: int | None = None) -> str | None:
        """`add`, `main+0x1f`, `printf@plt` or a global's name. Of libraries, only what ran.

        The name is that of what holds `within`, if that is given.
        """
        within = address if within is None else within
        module = self.module_at(within)
        if module and (symbols := self.symbols(module)):
            linked = within - module.bias
            if imported := symbols.plt_target(linked):
                return f"{plain_name(demangle(imported))}@plt"
            symbol = symbols.locate(linked) or symbols.object_at(linked)
            # A cold part lies outside the function that it belongs to.
            start = symbol.start + module.bias if symbol else 0
            name = symbol and plain_name(demangle(symbol.name))
            return _offset_name(name, address - start) if name else None
        function = self.function_at(within)
        if module and function and self.short_name(function) == module.name:
            return _offset_name(module.name, address - module.bias)
        return _offset_name(function.name, address - function.start) if function else None

    def short_name(self, function: Function) -> str:
        """A function's name, or that of its library where it was stripped of one."""
        module = None if function.module is None else self.modules[function.module]
        nameless = module and not module.user and function.name.startswith("sub_")
        return module.name if module and nameless else function.name

    def function_at(self, address: int) -> Function | None:
        """The function that holds an address, if the run entered it."""
        if len(self._by_start) != len(self.functions):
            self._by_start = sorted(self.functions, key=_start)
        position = bisect_right(self._by_start, address, key=_start)
        function = self._by_start[position - 1] if position else None
        return function if function and address < max(function.end, function.start + 1) else None

    def bias(self, function: Function) -> int:
        """What to subtract from the function's addresses to get those of its DWARF."""
        return 0 if function.module is None else self.modules[function.module].bias

    def debug_info(self, module: Module | None) -> "DebugInfo | None":
        """That of a user's module. Its addresses are link-time."""
        if module is None:
            return None
        if module not in self._debug_info and (symbols := self.symbols(module)):
            from tracer.binary.dwarf.info import DebugInfo

            self._debug_info[module] = DebugInfo(symbols.image)
        return self._debug_info.get(module)

    def subprogram(self, function: Function) -> "Subprogram | None":
        """A function's signature and variables, if the compiler described them."""
        info = self._debug_info_of(function)
        return info.function_at(function.start - self.bias(function)) if info else None

    def unwind_rows(self, function: Function) -> "tuple[UnwindRow, ...]":
        info = self._debug_info_of(function)
        return info.unwind.rows(function.start - self.bias(function)) if info else ()

    def line_at(self, pc: int) -> "Line | None":
        module = self.module_at(pc)
        info = self.debug_info(module)
        return info.line_at(pc - module.bias) if module and info else None

    def source_calls(self, function: Function, pc: int) -> tuple[SourceCall, ...]:
        """A frame at `pc` as a backtrace lists it: inlined calls, innermost first, then itself."""
        key = function.name, pc
        if key not in self._source_calls:
            info = self._debug_info_of(function) if function.user else None
            name, address = self.short_name(function), pc - self.bias(function)
            self._source_calls[key] = source_calls(info, name, address)
        return self._source_calls[key]

    def addresses_of(self, file: str, line: int) -> list[int]:
        """Where the statements of a source line begin, in the modules loaded so far."""
        return [
            address + module.bias
            for module in self.modules
            if (info := self.debug_info(module))
            for address in info.addresses_of(file, line)
        ]

    def source_lines(self, name: str) -> list[str]:
        """A source file, by its name in the debug information; empty if it is not in the trace."""
        if name not in self._lines:
            lines = self.header.sources.get(name, b"").splitlines()
            self._lines[name] = [line.decode("utf-8-sig", "replace") for line in lines]
        return self._lines[name]

    def path(self, name: str) -> str:
        """A source file as the user typed it. A stored trace holds no paths, only the name."""
        return str(self._paths.get(name, name))

    def _code_of(self, module: Module | None) -> Code:
        if (code := self._code.get(module)) is None:
            symbols = self.symbols(module) if module else None
            info = partial(self.debug_info, module)
            code = Code(self.arch, self.read, symbols, info, module.bias if module else 0)
            self._code[module] = code
        return code

    def _debug_info_of(self, function: Function) -> "DebugInfo | None":
        return None if function.module is None else self.debug_info(self.modules[function.module])


def _start(function: Function) -> int:
    return function.start


def _offset_name(name: str, offset: int) -> str:
    return f"{name}{offset:+#x}" if offset else name
