"""A trace that lacks events is refused, and a whole one never is."""

import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tracer
from tests.support.programs import write_source
from tracer.cli.main import main
from tracer.trace.completeness import require_whole
from tracer.trace.metadata import DamagedTrace

STORED = Path(__file__).with_name("formats")
ENDINGS = """
#include <pthread.h>
#include <signal.h>
#include <ucontext.h>
#include <unistd.h>
static ucontext_t home, away;
static char stack[65536];
static void *wait_for_ever(void *unused) { for (;;) pause(); }
static void yield(void) { swapcontext(&away, &home); }
static void handle(int number) {}
int main(int argc, char **argv) {
    pthread_t thread;
    signal(SIGUSR1, handle);
    raise(SIGUSR1);
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    makecontext(&away, yield, 0);
    swapcontext(&home, &away);
    pthread_create(&thread, 0, wait_for_ever, 0);
    if (*argv[1] == 'c') *(volatile int *)0 = 1;
    if (*argv[1] == 'd') pthread_join(thread, 0);
    if (*argv[1] == 'p') pthread_exit(0);
    while (*argv[1] == 'l') {}
}
"""


@pytest.fixture(params=["1.jsonl", "1.parquet", "1-packed.parquet", "new.jsonl", "new.parquet"])
def whole(request, tmp_path):
    if request.param.startswith("1"):
        return STORED / request.param
    tracer.load(STORED / "1.jsonl").save(tmp_path / request.param)
    return tmp_path / request.param


def without(whole, start, stop, directory):
    path = directory / f"cut{whole.suffix}"
    if whole.suffix == ".parquet":
        table = pq.read_table(whole)
        pq.write_table(pa.concat_tables([table[:start], table[stop:]]), path)
    else:
        header, *rest = whole.read_bytes().splitlines(keepends=True)
        path.write_bytes(b"".join([header, *rest[:start], *rest[stop:]]))
    return path


def test_a_cut_at_either_end_or_in_the_middle_is_refused(whole, tmp_path):
    kinds = tracer.load(whole).table()["kind"].to_pylist()
    rows = len(kinds)
    assert len(tracer.load(without(whole, 0, 0, tmp_path)).table()) == rows
    cuts = [(0, n) for n in range(1, rows + 1)] + [(n, rows) for n in range(rows)]
    for row, kind in enumerate(kinds):
        # Format 1 cannot show that nothing but a store, a load or a lone step is missing.
        if kind in ("enter", "leave") or whole.stem == "new":
            cuts.append((row, row + 1))
    steps = [row for row, kind in enumerate(kinds) if kind == "step"]
    for start, stop in [*cuts, (steps[1], steps[3])]:
        with pytest.raises(DamagedTrace, match=r"cut\.\w+ is damaged or incomplete"):
            tracer.load(without(whole, start, stop, tmp_path))


@pytest.mark.parametrize("command", ["run", "check", "usage", "stack --at step:1", "view -o v"])
def test_a_command_refuses_before_it_prints(whole, command, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    rows = len(tracer.load(whole).table())
    assert main([*command.split(), str(without(whole, rows - 1, rows, tmp_path))]) == 125
    assert not capfd.readouterr().out


def test_format_2_must_state_its_count(tmp_path):
    path = tmp_path / "new.jsonl"
    tracer.load(STORED / "1.jsonl").save(path)
    *records, end = path.read_text().splitlines()
    path.write_text("\n".join([*records, json.dumps(json.loads(end) | {"events": None})]))
    with pytest.raises(DamagedTrace, match="states None"):
        tracer.load(path)


@pytest.mark.parametrize(
    ("ending", "reason", "flags", "detail"),
    [
        ("exit", "exited", "-m32", "steps"),
        ("crash", "signal", "-m64", "steps"),
        ("deadlock", "limit", "-m32", "frames"),
        ("pthread_exit", "limit", "-m64", "writes"),
        ("loop", "limit", "-m64", "steps"),
    ],
)
def test_the_rules_for_format_1_pass_however_a_run_ends(ending, reason, flags, detail, tmp_path):
    source = write_source(tmp_path, ENDINGS)
    trace = tracer.run(source, flags=flags, args=[ending], detail=detail, max_steps=600_000)
    assert trace.outcome.reason == reason
    require_whole(trace)


@pytest.mark.parametrize("max_steps", [0, 1, 1000])
def test_they_pass_an_outermost_frame_that_returns(max_steps, tmp_path):
    source = write_source(tmp_path, ".globl _start\n_start: nop\nret\n", "bare.s")
    trace = tracer.run(source, flags="-nostdlib -static", detail="steps", max_steps=max_steps)
    assert trace.outcome.reason == ("signal" if max_steps > 1 else "limit")
    require_whole(trace)
