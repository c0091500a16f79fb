"""Holds the frame sizes that need no run to the compiler's -fstack-usage."""

import re
from collections import Counter
from typing import NamedTuple

from tracer.binary.elf import load_image
from tracer.code.graph.module import Module
from tracer.code.module import Code


class Figure(NamedTuple):
    size: int
    qualifiers: str


def compilers_sizes(path, symbols):
    """Each function in the reports beside a program, with its figure."""
    reports = (report.read_text() for report in path.parent.glob("*.su"))
    rows = [line.split("\t") for report in reports for line in report.splitlines()]
    names = [where.rpartition(":")[2] for where, _, _ in rows]
    figures = {
        name: Figure(int(size), qualifiers)
        for name, (_, size, qualifiers) in zip(names, rows, strict=True)
        if names.count(name) == 1
    }
    for function in symbols.functions():
        # gcc leaves a clone's number out of its name.
        name = function.name if function.name in figures else re.sub(r"\.\d+$", "", function.name)
        if name in figures:
            yield function, figures[name]


def check_frame_sizes(path, is_clang):
    """Returns counts by verdict. Each cause predicts the difference to the byte."""
    image, counts = load_image(path), Counter()
    module, code = Module(image), Code.of(image)
    for function, figure in compilers_sizes(path, module.symbols):
        summary, model = module.summary(function.start), code.function(function.start)
        if figure.qualifiers == "dynamic":
            verdict = "dynamic, so the compiler has no figure"
        else:
            assert not summary.allocations, f"{function.name} is static, and tracer says dynamic"
            causes = _clangs_causes if is_clang else _gccs_causes
            expected = ("equal", figure.size), *causes(model, figure.size)
            verdict = next((cause for cause, size in expected if size == summary.size), None)
            assert verdict, f"{function.name}: {summary.size} bytes, and the compiler has {figure}"
        counts[verdict] += 1
    return counts


def _gccs_causes(model, size):
    """Each difference that the code allows for, with the size that it would give."""
    moves = [each for each in model.instructions if model.arch.sp in each.writes]
    if model.arch.name == "Cortex-M":
        spilled = 0
        for move in moves:
            if move.reads.keys() - {"sp", "r0", "r1", "r2", "r3"}:
                break
            spilled -= move.adds_to("sp") or 0
            if 0 < spilled <= 16:
                yield (
                    "gcc leaves out the argument registers that it spills first",
                    size + spilled,
                )
    if model.arch.name == "RV32" and size == 16 and not moves:
        yield "gcc drops -msave-restore's frame after it has counted it", 0
    if model.alignment:
        pushed = -model.realignment.start
        yield (
            "gcc counts what is pushed before realigning as part of the gap",
            size + pushed - model.arch.word,
        )


def _clangs_causes(model, size):
    word = model.arch.word
    if model.code.symbols.label(model.start).startswith("OUTLINED_FUNCTION"):
        yield "clang gives 0 for code that it has outlined", -model.lowest_sp
    if model.arch.runs:
        yield "clang leaves out the return address", size + word
        if model.resting_sp == -size - word:
            yield "clang leaves out the return address and later pushes", -model.lowest_sp
    if model.alignment:
        yield "clang leaves out the gap from realigning", -model.lowest_sp + model.alignment - word
