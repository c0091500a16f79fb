"""What a run would do to each frame if it took every path, as the models alone tell it."""

from collections.abc import Iterator

from tracer.analysis.layout.sites import Act, Motion, Shape, Site, Tally
from tracer.binary.names import demangle, plain_name
from tracer.binary.usercode import UserCode, UserRules
from tracer.code.dataflow import Drift
from tracer.code.function import FunctionModel
from tracer.errors import TracerError
from tracer.record.recording import Function
from tracer.trace.program import Program

_UNKNOWN_CALLEE = Function("", 0, 0, None, False)


class Prediction:
    """Stands in for the `Survey` of a run, with every function that the user's files hold."""

    predicted = True

    def __init__(self, program: Program, rules: UserRules) -> None:
        self._program = program
        self.functions = [_UNKNOWN_CALLEE, *_compiled(program, rules)]
        self._by_start = {function.start: n for n, function in enumerate(self.functions) if n}

    def called(self) -> list[Function]:
        return [function for function in self.functions if function.user]

    def sites(self, function: int) -> list[Site]:
        model, sp = self._program.model(self.functions[function]), self._program.arch.sp
        sites: list[Site] = []

        def add(act: Act, pc: int, low: int, high: int, after: int, other: int = 0) -> None:
            sites.append(
                Site(function, act, pc, other, pc, low, high, after, Motion.FIXED, False, 0)
            )

        for access in model.accesses:
            if access.kind in ("push", "store") and access.offset < 0:
                pushes, end = access.kind == "push", access.offset + access.size
                after = access.offset if pushes else model.steady_sp(access.pc) or 0
                if access.offset >= after - model.arch.red_zone:
                    add(Act.PUSH if pushes else Act.STORE, access.pc, access.offset, end, after)
        for instruction in model.instructions:
            pc, before = instruction.address, model.steady_sp(instruction.address) or 0
            if model.is_call_site(instruction):
                add(Act.CALL, pc, 0, 0, before, self._callee(instruction.target))
            elif (
                sp in instruction.writes and not instruction.pushes and not instruction.destination
            ):
                after = model.flow.after(instruction).registers[sp].offset
                add(Act.MOVE, pc, after, before, after)
        return sorted(sites, key=lambda site: site.pc)

    def tally(self, function: int) -> Tally:
        """A frame that realigns the stack is given the widest gap that a caller can cause."""
        model = self._program.model(self.functions[function])
        if not (realignment := model.realignment):
            return Tally(0, 0, Shape(-model.lowest_sp))
        # The gap is widest when rounding begins as far above a boundary as the ABI allows.
        step = min(model.target.call_alignment, realignment.alignment)
        gap = realignment.alignment - step + realignment.start % step
        return Tally(0, 0, Shape(gap - model.lowest_sp, realignment.top, gap))

    def _callee(self, address: int | None) -> int:
        if address is None:
            return 0
        if address not in self._by_start:
            name = (self._program.name_at(address) or "").removesuffix("@plt")
            self._by_start[address] = len(self.functions)
            self.functions.append(Function(name, address, address, None, False))
        return self._by_start[address]


def grows_at_run_time(model: FunctionModel) -> bool:
    """Whether it has `alloca`, an array of run-time size or a loop that pushes."""
    pointers = (state.registers[model.arch.sp] for state in model.flow.states.values())
    drift = max((sp.drift for sp in pointers), default=Drift.NONE)
    if drift < Drift.DYNAMIC:
        return False
    return bool(model.allocation_sites) or (drift == Drift.VARIES and not model.probes)


def _compiled(program: Program, rules: UserRules) -> Iterator[Function]:
    for index, module in enumerate(program.modules):
        if not (symbols := program.symbols(module)):
            continue
        if symbols.stripped and not program.arch.runs:
            raise TracerError(
                f"{module.name} is stripped, so nothing tells where its functions lie",
                "Give the ELF file as the linker wrote it. It needs no debug information.",
            )
        code = UserCode(symbols)
        for symbol in symbols.functions():
            name = demangle(symbol.name)
            user = rules.verdict(name, module.name, default=code.owns(symbol))
            extent = symbol.start + module.bias, symbol.end + module.bias
            yield Function(name if user else plain_name(name), *extent, index, user)
