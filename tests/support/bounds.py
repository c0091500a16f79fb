"""Holds `tracer bound` against runs, and against gcc's own call graph."""

import re
import subprocess
import tempfile
from collections import Counter
from functools import cache
from pathlib import Path

import tracer
from tests.support.totals import skipped, unchanged
from tracer.binary.elf import load_image
from tracer.code.module import Code

_NODE = re.compile(r'node: \{ title: "([^"]+)" label: "[^"]*?(?:(\d+) bytes \(([a-z,]+)\)[^"]*)?"')
_EDGE = re.compile(r'edge: \{ sourcename: "([^"]+)" targetname: "([^"]+)"')


def beside_a_run(path, **options):
    """The report on a program, once a run is known to stay within every bound in it."""
    trace = unchanged(tracer.run(path, detail="frames"))
    report = tracer.bound(path, trace, **options)
    assert not report.contradictions, report.contradictions
    # The same again, without the comparison that is under test.
    if all(root.bound is not None for root in report.roots) and not report.bounds.is_partial:
        assert tracer.usage(trace).peak <= max(root.bound for root in report.roots)
    return report


def gcc_sums(source, flags):
    """By function, the deepest sum of frames in -fcallgraph-info, where that graph is complete."""
    with tempfile.TemporaryDirectory() as directory:
        command = ["gcc", "-S", "-fcallgraph-info=su", str(source), *flags, "-o", "out.s"]
        subprocess.run(command, cwd=directory, check=True, capture_output=True)
        text = next(Path(directory).glob("*.ci")).read_text("latin-1")
    sizes = {
        name: int(size) for name, size, kind in _NODE.findall(text) if size and kind != "dynamic"
    }
    edges, open_now = _EDGE.findall(text), set()

    @cache
    def total(name):
        if name not in sizes or name in open_now:
            return None
        open_now.add(name)
        below = [total(callee) for caller, callee in edges if caller == name]
        open_now.remove(name)
        return None if None in below else sizes[name] + max(below, default=0)

    return {name.rpartition(":")[2]: total(name) for name in sizes if total(name) is not None}


def check_against_gcc(program):
    """gcc leaves out the red zone, and on i386 the call that reads the program counter."""
    if "__builtin_apply" in program.source.read_text("latin-1"):
        return skipped("gcc's graph lacks the call that __builtin_apply makes")
    sums, counts = gcc_sums(program.source, program.flags), Counter()
    below, word = (128, 8) if "-m64" in program.flags else (4, 4)
    code = Code.of(load_image(program.path))
    for each in tracer.bound(program.path, root="*").functions:
        if each.name not in sums:
            continue
        assert each.bound is not None, f"{each.name} has no bound, and gcc gives {sums[each.name]}"
        excess, model = each.bound - sums[each.name], code.function(each.node.function.address)
        if excess <= 0:
            counts["functions no looser than gcc"] += 1
        elif excess <= below:
            counts["functions looser by what they use below the stack pointer"] += 1
        else:
            pushed = -model.realignment.start - word if model.alignment else 0
            assert excess <= below + pushed, (each.name, each.bound, sums[each.name])
            counts["functions looser by what they push before they realign"] += 1
    return counts
