"""Bounds as the table of figures that budgets and baselines are held against."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from tracer.analysis.bound.bounds import Bounds, FunctionBound, Row, folded
from tracer.analysis.report.builds import (
    LEAST_LOCAL,
    Definition,
    compiler_of,
    definition,
    large_locals,
)
from tracer.analysis.report.figures import Figure, FunctionId, Step, Table
from tracer.code.graph.linking import Pointer
from tracer.code.graph.module import Module

TOTAL = "total"
"""What a budget calls the sum for firmware's nested handlers."""


class Figures:
    def __init__(self, bounds: Bounds) -> None:
        self._bounds = bounds
        self._definition = cache(self._find_definition)

    def table(self, is_whole: bool, with_variables: bool) -> Table:
        """Unless it `is_whole`, it has only the roots."""
        bounds, image = self._bounds, self._bounds.linked.program.image
        exported = {root.node.function for root in bounds.roots}
        functions = [
            self._figure(each, each.node.function in exported, with_variables)
            for each in bounds.functions
            if is_whole
        ]
        outside = (nodes for nodes in bounds.nodes.values() if nodes[0].is_library and is_whole)
        library = [self._figure(bounds.function_bound(nodes)) for nodes in outside]
        if total := bounds.total:
            steps = tuple(Step(FunctionId(share.name), share.at_least) for share in total.shares)
            library.append(
                Figure(FunctionId(TOTAL), 0, total.at_least, steps, is_open=total.is_open)
            )
        roots = [
            replace(
                self._figure(bounds.function_bound([root.node]), True),
                peak=root.at_least,
                path=self._steps(root.path),
                is_open=bool(root.open),
            )
            for root in bounds.roots
        ]
        # A handler's figure is the same under its name as among the roots.
        by_id = {each.function: each for each in roots}
        functions = [
            replace(by_id[each.function], variables=each.variables)
            if each.public and each.function in by_id
            else each
            for each in functions
        ]
        unreached = [self.id_of(each) for each in (bounds.unreached if is_whole else ())]
        return Table(
            functions, roots, library, unreached, (), "bound", image.arch.name, compiler_of(image)
        )

    def id_of(self, function: Pointer, name: str = "") -> FunctionId:
        module, start = function[:2]
        found = module and not module.is_library(start) and self._definition(module, start)
        return FunctionId(name or function.label, found.file if found else "")

    def _find_definition(self, module: Module, start: int) -> Definition | None:
        symbol = module.symbols.locate(start)
        return symbol and definition(module.symbols, module.debug_info, symbol)

    def _figure(
        self, bound: FunctionBound, public: bool = False, with_variables: bool = False
    ) -> Figure:
        node, (module, start, *_) = bound.node, bound.node.function
        found = self._definition(module, start) if module and not node.is_library else None
        is_large = with_variables and module and bound.size + bound.red_zone >= LEAST_LOCAL
        described = module.debug_info.function_at(start) if module and is_large else None
        return Figure(
            self.id_of(node.function, bound.name),
            bound.size,
            bound.at_least,
            self._steps(self._bounds.path(node)),
            bound.red_zone,
            is_open=bound.is_open,
            is_dynamic=any(gap.kind in ("dynamic", "external") for gap in node.gaps),
            line=found.line if found else None,
            public=public,
            variables=large_locals(described, module.arch) if module and described else (),
        )

    def _steps(self, path: Iterable[Row]) -> tuple[Step, ...]:
        return tuple(
            Step(self.id_of(r.function, r.name), r.share, r.times, r.user) for r in folded(path)
        )
