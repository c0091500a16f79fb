"""Tells a firmware image's own functions from those of the C library and the compiler.

Linker scripts order the code as they like, so each function is judged alone.
"""

import re

from tracer.binary.dwarf.info import DebugInfo
from tracer.binary.symbols import Symbol, Symbols

_RUNTIME_SOURCE = re.compile(
    r"(newlib|picolibc[^/]*)/lib[cm]/|/(libgcc|libgloss|picocrt|libstdc\+\+-v3|compiler-rt)/"
)
_GENERATED = re.compile(r"OUTLINED_FUNCTION_\d+|__.*_veneer|__Thumb\w+Thunk_.*")
# Reserved names, newlib's reentrant forms, and the functions that compilers and most programs use.
_RUNTIME_NAME = re.compile(
    r"__.*|_\w+_r|_(init|fini|start|mainCRTStartup)|frame_dummy|(de)?register_tm_clones"
    r"|mem(cpy|move|set|cmp|r?chr)|strn?(cpy|cat|cmp|len|dup)|str(r?chr|str|c?spn|to[a-z]+)"
    r"|v?(f|s|sn|as)?i?(printf|scanf)|f?put(s|c|char)|(m|c|re)alloc|free|abort|exit|atexit"
)


class FirmwareCode:
    def __init__(self, symbols: Symbols) -> None:
        self._symbols, self._info = symbols, DebugInfo(symbols.image)

    def owns(self, symbol: Symbol) -> bool:
        """By the source that it was compiled from, or with no debug information by its name."""
        if _GENERATED.fullmatch(symbol.name) or self._symbols.in_plt(symbol.start):
            return False
        if source := self._info.source_of_unit(symbol.start):
            return not _RUNTIME_SOURCE.search(source)
        return not _RUNTIME_NAME.fullmatch(symbol.name)
