"""The layouts of all the user functions of a run, or of a program that does not run."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from weakref import WeakKeyDictionary

from tracer.analysis.layout.claims import Claim
from tracer.analysis.layout.facts import Facts
from tracer.analysis.layout.labels import FittedLayout
from tracer.analysis.layout.model import Label, Layout
from tracer.analysis.layout.plan import Plan
from tracer.analysis.layout.predicted import Prediction
from tracer.analysis.layout.sites import Evidence, Shape, Survey, Tally
from tracer.binary.usercode import UserRules
from tracer.record.events import Batch, Detail
from tracer.record.recording import Function
from tracer.trace.program import Program
from tracer.trace.trace import Trace

_OF_TRACE: "WeakKeyDictionary[Trace, Layouts]" = WeakKeyDictionary()


class Layouts:
    """A fold. Ask for results once the whole run has been fed; each is built on first use.

    A function is given as itself or by its index. A `cfa` selects a particular call, which
    matters to a frame that realigns the stack.
    """

    def __init__(self, program: Program, evidence: Evidence | None = None) -> None:
        self.program = program
        self._survey = Survey(program)
        self._evidence = evidence or self._survey
        self.is_predicted = self._evidence.predicted
        self._indexes: dict[tuple[str, int], int] = {}
        self._for_any_cfa: dict[int | tuple[str, int], FittedLayout] = {}
        self._plan = cache(self._make_plan)
        self._fitted = lru_cache(4096)(self._fit)
        self._with_blocks = lru_cache(4096)(FittedLayout.with_blocks)
        self._label = lru_cache(1 << 16)(FittedLayout.label)

    @classmethod
    def predicted(cls, program: Program, rules: UserRules) -> "Layouts":
        """From the code alone, as if every function had been called and had taken every path."""
        return cls(program, Prediction(program, rules))

    @classmethod
    def of(cls, trace: Trace) -> "Layouts":
        with cls.alongside(trace) as (layouts, _):
            return layouts

    @classmethod
    @contextmanager
    def alongside(cls, trace: Trace) -> Iterator[tuple["Layouts", Trace]]:
        """Share the pass with another: the trace given may be read once, in whole or in part."""
        trace.require(Detail.WRITES, "laying out frames")
        if trace.origin:
            # A child's frames were partly built by its parent.
            whole, index = trace.origin
            yield cls.of(whole.of_program(whole.executions[index])), trace
            return
        if trace in _OF_TRACE:
            yield _OF_TRACE[trace], trace
            return
        layouts = cls(trace.program)

        def fed() -> Iterator[Batch]:
            for batch in trace.batches():
                layouts.feed(batch)
                yield batch

        batches = fed()
        yield layouts, Trace(trace.program, trace.recording, lambda: batches)
        for _ in batches:
            pass
        _OF_TRACE[trace] = layouts

    def feed(self, batch: Batch) -> None:
        self._survey.feed(batch)

    def called(self) -> list[Function]:
        """The user functions that were called, in the order of their first calls."""
        return self._evidence.called()

    def tally(self, function: Function) -> Tally:
        return self._evidence.tally(self._index(function))

    def footprint(self, function: Function) -> int:
        """Its largest frame with the red zone. Only a leaf has to be laid out for that."""
        if self.program.arch.red_zone and not self.program.model(function).calls:
            layout = self.layout(function)
            return layout.size + layout.red_zone
        return self.tally(function).largest.size

    def all(self) -> list[Layout]:
        return [self.layout(function) for function in self.called()]

    def layout(self, function: Function | int, cfa: int | None = None) -> Layout:
        return self.fitted(function, cfa).layout

    def label(
        self,
        function: Function | int,
        offset: int,
        size: int = 1,
        pc: int | None = None,
        cfa: int | None = None,
    ) -> Label:
        """What bytes of a function's frame hold while it is at `pc`."""
        return self._label(self.fitted(function, cfa), offset, size, pc)

    def extents(self, function: Function | int, cfa: int | None = None) -> list[Claim]:
        """Every place in the frame that a variable has at some time. They may overlap."""
        claims = self.fitted(function, cfa).claims
        return [claim for claim in claims if claim.variable and claim.role != "dynamic"]

    def fitted(self, function: Function | int, cfa: int | None = None) -> FittedLayout:
        key = function if isinstance(function, int) else (function.name, function.start)
        if found := self._for_any_cfa.get(key):
            return found
        plan = self._plan(self._index(function))
        fitted = self._fitted(plan, plan.shape(cfa))
        if not plan.facts.model.realignment:
            self._for_any_cfa[key] = fitted
        return fitted

    def fitted_at(
        self, function: Function, cfa: int, size: int, allocated: int, blocks: tuple[Claim, ...]
    ) -> FittedLayout:
        """A frame that is now `size` bytes, of which it has allocated some for `blocks`."""
        plan = self._plan(self._index(function))
        shape = plan.shape(cfa)
        if not blocks and not shape.dynamic_size and size <= shape.size:
            return self._fitted(plan, shape)
        shape = shape._replace(size=max(size, shape.size), dynamic_size=allocated)
        return self._with_blocks(self._fitted(plan, shape), blocks)

    def _index(self, function: Function | int) -> int:
        if isinstance(function, int):
            return function
        # A Function is replaced when the run ends, and so is no key itself.
        key = function.name, function.start
        if key not in self._indexes:
            self._indexes = {(f.name, f.start): n for n, f in enumerate(self._evidence.functions)}
        return self._indexes[key]

    def _make_plan(self, index: int) -> Plan:
        return Plan(Facts(self.program, self._evidence, index))

    def _fit(self, plan: Plan, shape: Shape) -> FittedLayout:
        return plan.fit(shape)
