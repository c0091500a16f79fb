"""The writes alone rebuild the emulator's stacks."""

from pathlib import Path

import pytest

import tracer
from tests.support.programs import BITS, ROOT, SAMPLES
from tests.support.replay import compare_replay, final_memory

HERE = Path(__file__).parent
PROGRAMS = [
    HERE / "stores.c",
    HERE / "kernel_writes.c",
    ROOT / "tests/flow/programs/contexts.c",
    ROOT / "tests/flow/programs/trampolines.c",
    SAMPLES / "buffer_overrun.c",
]


def record(source, bits, **options):
    with final_memory() as memories:
        trace = tracer.run(source, flags=[bits, "-lm"], stdin=b"x" * 30, **options)
    return trace, list(trace.events("stack", "write")), *memories


@pytest.mark.parametrize("bits", BITS)
@pytest.mark.parametrize("source", PROGRAMS, ids=lambda path: path.name)
def test_replay(source, bits):
    trace, events, memory = record(source, bits)
    assert trace.status == (139 if source.name == "buffer_overrun.c" else 0)
    assert compare_replay(events, memory) > 5000


@pytest.mark.parametrize("bits", BITS)
def test_memory_that_is_mapped_anew_becomes_a_stack_anew(bits):
    _, events, _ = record(HERE / "kernel_writes.c", bits)
    first, second = (event for event in events if event.push and event.value == 77)
    assert (first.addr, first.old % 256) == (second.addr, second.old % 256) == (first.addr, 3)


def test_replay_of_a_stored_trace_of_steps(tmp_path):
    _, events, memory = record(PROGRAMS[0], "-m32", detail="steps", output=tmp_path / "t.parquet")
    assert compare_replay(events, memory) > 5000


@pytest.mark.parametrize(("place", "symptom"), [(0, "was under"), (-1, "differs at the end")])
def test_one_dropped_write_is_noticed(place, symptom):
    _, events, memory = record(PROGRAMS[0], "-m64")
    busiest = events[-1].addr
    events.remove([e for e in events if e.addr == busiest and e.value != e.old][place])
    with pytest.raises(AssertionError, match=symptom):
        compare_replay(events, memory)
