"""What is known of one user function, from its debug information, its code and the run."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cached_property

from tracer.analysis.abi.model import Signature
from tracer.analysis.layout.resting import PROBED_PAGE, is_probe
from tracer.analysis.layout.sites import Act, Motion, Site, Survey
from tracer.analysis.layout.walk import Walk
from tracer.binary.dwarf.functions import Subprogram
from tracer.record.recording import Function, is_thunk
from tracer.trace.program import Program


def described(program: Program, function: Function) -> Subprogram | None:
    """A function's debug information, unless it is of a kind that lists no variables."""
    subprogram = program.subprogram(function)
    return subprogram if subprogram and subprogram.lists_variables else None


class Facts:
    """Offsets are steady: see sites.py."""

    def __init__(
        self, program: Program, survey: Survey, index: int, signatures: Callable[[int], Signature]
    ) -> None:
        self.program, self.arch = program, program.arch
        self.function = program.functions[index]
        self.bias = program.bias(self.function)
        self.tally = survey.tally(index)
        self.signatures = signatures
        """Gives that of any function, by its index."""
        self.signature = signatures(index)
        self.subprogram = described(program, self.function)
        self.sites = [site for site in survey.sites(index) if self.is_own(site.pc)]
        self._moves = self.acts(Act.PUSH, Act.MOVE)
        realigns = any(site.motion == Motion.REALIGNS for site in self._moves)
        self._whole = realigns or self.subprogram is None
        self.walk = Walk(program, self.function, self.sites, self._whole)

    def acts(self, *acts: Act) -> list[Site]:
        return [site for site in self.sites if site.act in acts]

    @cached_property
    def calls(self) -> list[Site]:
        """In address order, without those to PIC thunks."""
        return [s for s in self.acts(Act.CALL) if not is_thunk(self.program.functions[s.other])]

    @cached_property
    def probes(self) -> set[int]:
        """The stores by which -fstack-clash-protection touches each page as it is reserved."""
        pages = (site for site in self.acts(Act.MOVE) if site.high - site.low == PROBED_PAGE)
        moves = filter(None, (self.program.instruction_at(site.pc) for site in pages))
        stores = filter(None, (self.program.instruction_at(move.end) for move in moves))
        return {store.address for store in stores if is_probe(store)}

    @cached_property
    def whole_walk(self) -> Walk:
        """`walk` may cover only the prologue."""
        return self.walk if self._whole else Walk(self.program, self.function, self.sites, True)

    @cached_property
    def fp_offset(self) -> int | None:
        """Where the frame pointer points, if the code that sets it ran."""
        rules = (row.cfa for row in self.program.unwind_rows(self.function) if row.cfa)
        stated = next((-offset for register, offset in rules if register == self.arch.fp), None)
        offset = stated if self.walk.fp_offset is None else self.walk.fp_offset
        return offset if offset is not None and offset >= -self.tally.largest.size else None

    def sp_at(self, pc: int) -> int:
        """The stack pointer before an instruction."""
        if (unwound := self.walk.unwound_sp(pc)) is not None:
            return unwound
        position = bisect_left(self.sites, pc, key=lambda site: site.pc)
        here = self.sites[position] if position < len(self.sites) else None
        if here and here.pc == pc:
            before = {Act.MOVE: here.high, Act.PUSH: here.sp + self.arch.word}
            return before.get(here.act, here.sp)
        return self.sites[position - 1].sp if position else -self.arch.word

    def is_own(self, pc: int) -> bool:
        """Not so for a PLT stub, a signal's restorer, or the `longjmp` that lands here."""
        if self.function.start <= pc < self.function.end:
            return True
        module = self.program.module_at(pc)
        symbols = module and self.program.symbols(module)
        symbol = symbols and symbols.locate(pc - self.bias)
        return bool(symbol and symbol.start + self.bias == self.function.start)
