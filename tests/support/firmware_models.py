"""Holds the model of firmware to a run of it, and to the compiler's unwind tables."""

from collections import Counter
from itertools import filterfalse


def check_against_run(code, run):
    """The model's stack pointer is the run's before each instruction at which it claims one."""
    counts = Counter()
    for start, pc, offset in run.depths:
        model = code.function(start)
        if pc in model.span:
            place = f"{code.symbols.label(start)}+{pc - start:#x}"
            assert code.instruction_at(pc), f"{place} ran, and is no instruction"
            stated = model.sp_at(pc, 0) if not model.alignment else None
            assert stated in (None, offset), f"{place}: CFA{stated:+}, and the run has {offset:+}"
            counts[
                f"instructions that ran{' with no stated stack pointer' * (stated is None)}"
            ] += 1
    return counts


def check_against_unwind_tables(code, starts):
    """Only at calls, since gcc describes no epilogue for Thumb-1. libgcc's assembly has errors."""
    counts = Counter()
    for start in starts:
        model = code.function(start)
        # clang leaves a prologue that it has outlined out of the table.
        is_described = len(model.unwind_rows) > 1
        for call in model.calls if is_described else ():
            row, sp = code.debug_info().unwind.at(call.address), model.value_in(call.address, "sp")
            if row and row.cfa and row.cfa[0] == "sp" and not sp.drift:
                place = f"{code.symbols.label(start)}+{call.address - start:#x}"
                assert -sp.offset == row.cfa[1], f"{place}: {-sp.offset}, not {row.cfa[1]}"
                counts["calls as deep as .debug_frame says"] += 1
    return counts


def check_bounds(report, run):
    """No call went deeper than its function's bound, and none ran that the call graph lacks."""
    counts, bounds = Counter(), report.bounds
    for function, nodes in bounds.nodes.items():
        peak, each = run.peaks.get(function.address), bounds.function_bound(nodes)
        if peak is not None and each.bound is not None:
            assert peak <= each.bound, f"{each.name} took {peak}, and its bound is {each.bound}"
            counts["functions that ran within a bound"] += 1
    if not any(root.open for root in report.roots):
        code = bounds.linked.program.code
        # One function of libgcc may lie within another.
        spans = [code.extent(each.address) for each in bounds.nodes]
        others = (at for at in run.peaks if not any(at in span for span in spans))
        missed = list(filterfalse(code.target.is_part_of_callers, map(code.symbols.label, others)))
        assert not missed, f"{missed} ran, and no root leads there"
    return counts
