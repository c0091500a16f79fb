"""The code of one ELF file, with a model of each of its functions."""

from collections.abc import Callable
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING

from tracer.binary.elf import Image
from tracer.binary.symbols import Symbols
from tracer.code.instructions import Instructions

if TYPE_CHECKING:
    from tracer.code.function import FunctionModel

_MODELS_KEPT = 1024


class Code(Instructions):
    @classmethod
    def of(cls, image: Image) -> "Code":
        """That of a file that is not loaded."""
        from tracer.binary.dwarf.info import DebugInfo

        return cls(image.arch, image.read, Symbols(image), cache(lambda: DebugInfo(image)))

    def function(self, start: int, end: int = 0) -> "FunctionModel":
        """The model of the function that is entered at `start`. Symbols tell `end` by default."""
        return self._model(start, end or self.extent(start).stop)

    def function_holding(self, pc: int) -> "FunctionModel":
        span = self.extent(pc)
        return self._model(span.start, span.stop)

    @cached_property
    def _model(self) -> "Callable[[int, int], FunctionModel]":
        from tracer.code.function import FunctionModel

        return lru_cache(_MODELS_KEPT)(lambda start, end: FunctionModel(self, range(start, end)))
