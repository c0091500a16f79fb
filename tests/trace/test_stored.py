"""Stored traces: those of every released format open whole, and damaged ones are refused."""

import json
from pathlib import Path

import pytest

import tracer
from tests.support.trace_mutants import check_trace_mutant
from tracer.cli.main import main
from tracer.render.export.formats import FORMATS
from tracer.trace.schema import FORMAT

# Never remake one. Each is c_samples/bare_start.c with -m32 -nostdlib -static --detail steps,
# but 1-x86_64.parquet has -m64, and 2-family.* are of tests/processes/programs/bare.c.
STORED = Path(__file__).with_name("formats")


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_both_files_of_a_format_open_whole(version):
    trace, twin = (tracer.load(STORED / f"{version}.{kind}") for kind in ("parquet", "jsonl"))
    assert trace.table() == twin.table()
    (call,) = trace.calls("sum")
    assert (trace.status, call.parent.name, call.size) == (0, "_start", 24)
    assert trace.stack_at(call.entered, call.cfa, 8) == bytes([1, 0, 0, 0, 2, 0, 0, 0])
    assert "int total" in str(tracer.frames(trace))


@pytest.mark.parametrize("name", ["2-family.parquet", "2-family.jsonl"])
def test_a_fork_and_an_exec_open_whole(name):
    trace = tracer.load(STORED / name)
    ends = [(e.process, e.via, e.ending.outcome.reason) for e in trace.executions]
    assert ends == [(0, "start", "exited"), (1, "fork", "exec"), (1, "exec", "exited")]
    copies = [event.function for event in trace.events("enter") if event.inherited]
    assert copies == ["_start", "start", "call"]
    (call,) = trace.calls("sum")
    assert (trace.status, trace.process(1).status, call.process) == (0, 3, 1)
    assert trace.stack_at(call.entered, call.cfa, 8) == bytes([1, 0, 0, 0, 2, 0, 0, 0])


def test_the_first_release_s_trace_matches_its_snapshot():
    trace = tracer.load(STORED / "1-x86_64.parquet")
    tracer.assert_snapshot(trace, STORED.parents[1] / "snapshot/formats/1-x86_64.stack")
    (call,) = trace.calls("sum")
    state = trace.state_at(call.entered)
    assert (state.register("rdi"), state.register("rsi")) == (1, 2)


def test_packed_registers_open_whole():
    packed, plain = (tracer.load(STORED / name) for name in ("1-packed.parquet", "1.parquet"))
    assert packed.table() == plain.table()


@pytest.mark.parametrize("name", ["1.parquet", "1-packed.parquet", "1.jsonl"])
def test_an_old_trace_is_saved_in_the_present_format(name, tmp_path):
    old, path = tracer.load(STORED / name), tmp_path / "new.jsonl"
    old.save(path)
    header, *events, _, end = map(json.loads, path.read_text().splitlines())
    assert (header["format"], end["events"]) == (FORMAT, len(events))
    assert tracer.load(path).table() == old.table()


@pytest.mark.parametrize("path", sorted(STORED.iterdir()), ids=lambda path: path.name)
def test_every_command_takes_every_stored_file(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands = (
        *(
            "run {}",
            "frames {}",
            "stack {}",
            "check {}",
            "why {} --of total",
            "usage {} --budget 1K",
        ),
        *("diff {0} --against {0}", "snapshot {} --file a.stack --update", "view {} -o a.html"),
        *(f"export {{}} --to {to} -o {to}" for to in FORMATS),
    )
    for command in commands:
        assert main([word.format(path) for word in command.split()]) == 0, command


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_damaged_traces():
    # With gcc 12, the last are a column's type, its histogram, and a thread numbered below 0.
    seeds = *range(40), 1136, 1932, 1609
    endings = {ending for seed in seeds for ending in check_trace_mutant(seed)}
    assert endings == {"results", "refusals"}
