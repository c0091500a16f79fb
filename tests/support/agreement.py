"""Checks that every command names the stores of a generated program as its source does."""

import random
import re
from collections import Counter, defaultdict
from types import SimpleNamespace

import tracer
from tests.export.test_profiles import read_perfetto
from tests.support.browser import opened
from tests.support.programs import write_source
from tests.support.tours import assert_matches_stack, tour
from tracer.analysis.selection import Selection
from tracer.render.listing.entries import Acted
from tracer.render.listing.lister import entries_of
from tracer.render.why import history_json

_MOST_STEPS = 400_000
_GO_TO = """(step) => {
  history.replaceState(null, "", `#step=${step}`);
  dispatchEvent(new Event("hashchange"));
}"""


def check_agreement(program, directory, browser, samples):
    """Every store is checked in the listing, and some in each other command. Returns counts."""
    source = write_source(directory, program.text)
    trace = tracer.run(source, flags=program.flags, detail="steps", max_steps=_MOST_STEPS)
    assert trace.status == 0, trace.outcome
    writes = _stores(trace, program)
    _check_listing(trace, writes)
    tracer.view(trace).save(directory / "page.html")
    sampled = random.Random(program.seed).sample(writes, min(samples, len(writes)))
    with opened(browser, directory / "page.html") as tab:
        for write, store in sampled:
            _check_stack(trace, write, store)
            _check_why(trace, write, store)
            _check_page(trace, tab, write, store)
    found = _check_finding(trace, program)
    _check_depths(trace, directory)
    return Counter(programs=1, stores=len(writes), moments=len(sampled), findings=found)


def _stores(trace, program):
    """The writes that the source makes, which a spill or a conversion may precede on their line."""
    table = trace.table("write").select(["pc", "step", "addr", "size"])
    runs = []
    for write in (SimpleNamespace(**row) for row in table.to_pylist()):
        line, instruction = trace.program.line_at(write.pc), trace.program.instruction_at(write.pc)
        if line and line.line in program.stores and not (instruction.pushes or instruction.is_call):
            runs.append((line.line, write))
    last = {}
    for line, write in runs:
        last[line] = max(write.pc, last.get(line, 0))
    return [(write, program.stores[line]) for line, write in runs if write.pc == last[line]]


def _names(text, store):
    """Whether some words name a store's target. A bit-field that stays the same has company."""
    if store.variable is None:
        return "allocated at run time" in text
    field = store.part.removeprefix(".")
    together = re.search(rf"\b{store.variable}\.\{{[^}}]*\b{field}\b", text)
    return bool(
        together or re.search(rf"\b{re.escape(store.variable + store.part)}(?!\.?[\w[])", text)
    )


def _check_listing(trace, writes):
    listed = defaultdict(list)
    for entry in entries_of(trace, Selection()):
        if isinstance(entry, Acted) and entry.line:
            listed[entry.line.line, entry.instruction].append(entry.reason.text)
    for write, store in writes:
        key = trace.program.line_at(write.pc).line, trace.program.instruction_text(write.pc)
        assert listed[key] and all(_names(text, store) for text in listed[key]), (
            store,
            listed[key],
        )


def _check_stack(trace, write, store):
    """Just before the store, which is when the frame stands at it."""
    frames = tracer.stack(trace, at=write.step - 1, depth=0).to_json()["frames"]
    assert frames[-1]["name"] == store.function, (store, [frame["name"] for frame in frames])
    cells = (cell for frame in frames for cell in frame["cells"])
    [cell] = (c for c in cells if c["address"] <= write.addr < c["address"] + c["size"])
    variable = cell["name"] and re.match(r"\w+", cell["name"])[0]
    assert variable == store.variable and not cell["idle"], (store, cell)
    assert variable or cell["role"] == "dynamic", (store, cell)


def _check_why(trace, write, store):
    at = f"step:{write.step - 1}"
    described = history_json(tracer.why(trace, f"{write.addr:#x}:{write.size}", at=at))["of"]
    assert re.search(rf"\b{store.variable or 'allocated'}\b", described), (store, described)
    if store.variable:
        subject = tracer.why(trace, f"{store.function}:{store.variable}{store.part}", at=at).subject
        assert subject.address < write.addr + write.size, (store, subject)
        assert write.addr < subject.address + subject.size, (store, subject)


def _check_page(trace, tab, write, store):
    tab.evaluate(_GO_TO, write.step)
    [view] = tour(tab)
    assert view["step"] == write.step and _names(view["sentence"], store), (store, view["sentence"])
    assert_matches_stack(trace, view)


def _check_finding(trace, program):
    """`check` promises to find the bug only without optimisation, and never to find another."""
    findings = tracer.check(trace)
    if not findings and "-O0" not in program.flags:
        return 0
    [finding] = findings
    assert (finding.rule, finding.function) == ("out-of-bounds", "overrun"), finding.message
    assert "`volatile int last[4]`" in finding.message
    cells = tracer.stack(trace, at=finding.step).to_json()["frames"][-1]["cells"]
    [last] = (cell for cell in cells if cell["name"] == "last[3]")
    assert last["address"] + last["size"] == finding.address
    return 1


def _check_depths(trace, directory):
    tracer.export(trace, output=directory / "run.pftrace")
    depths = read_perfetto(directory / "run.pftrace").depths
    for thread in tracer.usage(trace).threads:
        assert max(depth for _, depth in depths[f"thread {thread.thread}"]) == thread.peak
