"""Generated programs keep the trace's invariants, and every format gives the same events back."""

import json
import tempfile
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracer
from tests.support.programs import BITS, LEVELS, compile_text, run_native
from tests.support.replay import compare_replay, final_memory
from tracer.trace.completeness import require_whole

HEAD = """
#include <alloca.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
static jmp_buf *escape;
static unsigned total;
static void handler(int number) { volatile int copy = number; total += copy; }
"""
# `NEXT` is a function that is defined earlier, so every program ends.
STATEMENTS = (
    "total += NEXT(n + 1);",
    "for (int i = 0; i < 3; i++) total ^= NEXT(i);",
    "if (n % 3 == 1) return NEXT(n / 2);",
    "{ volatile char bytes[SIZE]; bytes[n % SIZE] = n; total += bytes[n % SIZE]; }",
    "{ char *room = alloca(n % 50 + SIZE); memset(room, n, SIZE); total += room[0]; }",
    "{ volatile long double wide = n; total += wide * 2; }",
    '{ char text[24]; total += snprintf(text, sizeof text, "%u", total); }',
    "{ jmp_buf here, *old = escape; escape = &here; if (!setjmp(here)) NEXT(n); escape = old; }",
    "if (escape && total % 3) longjmp(*escape, 1);",
    "raise(SIGUSR1);",
)
bodies = st.lists(st.tuples(st.sampled_from(STATEMENTS), st.integers(1, 5000)), max_size=4)


def source_of(functions):
    text = HEAD + "static unsigned f0(unsigned n) { return n; }\n"
    for number, body in enumerate(functions, 1):
        code = " ".join(statement.replace("SIZE", str(size)) for statement, size in body)
        code = code.replace("NEXT", f"f{number - 1}")
        text += (
            f"__attribute__((noipa)) unsigned f{number}(unsigned n) {{ {code} return total; }}\n"
        )
    main = f'signal(SIGUSR1, handler); printf("%u", f{len(functions)}(4));'
    return f"{text}int main(void) {{ {main} }}"


def assert_frames_nest(events, word):
    """Frames open and close in order, and every other event is in the running one."""
    chain, seen, step = [], set(), 0
    for event in events:
        assert event.step >= step
        step = event.step
        if event.kind == "enter":
            assert event.frame not in seen
            assert event.parent == (chain[-1].frame if chain else None)
            assert not chain or event.cfa <= chain[-1].cfa
            chain.append(event)
            seen.add(event.frame)
            continue
        assert event.frame == (chain[-1].frame if chain else 0)
        if event.kind == "leave":
            entered = chain.pop()
            assert event.cfa == entered.cfa
            assert word <= event.length
    assert not chain


def without_registers(trace, *kinds):
    return [event._replace(registers=None) for event in trace.events(*kinds)]


@settings(max_examples=12, derandomize=True, deadline=None, database=None)
@given(st.lists(bodies, min_size=2, max_size=4), st.sampled_from(BITS), st.sampled_from(LEVELS))
def test_generated_programs(functions, bits, level):
    with tempfile.TemporaryDirectory() as directory:
        program = compile_text(directory, source_of(functions), bits, level, "-static")
        with final_memory() as memories:
            trace = tracer.run(program)
        assert (trace.status, trace.stdout) == (0, run_native(program).stdout)
        events = list(trace.events())
        assert compare_replay(events, memories[0])
        assert_frames_nest(events, trace.arch.word)

        # A level of detail changes what is recorded, never what happens.
        frames, steps = (tracer.run(program, detail=detail) for detail in ("frames", "steps"))
        assert without_registers(frames, "enter", "leave") == without_registers(
            trace, "enter", "leave"
        )
        assert list(steps.events("write", "sp")) == list(trace.events("write", "sp"))

        require_whole(steps)
        stored = steps
        for name in ("a.jsonl", "b.parquet", "c.jsonl"):
            stored.save(Path(directory, name))
            stored = tracer.load(Path(directory, name))
            assert stored.table() == steps.table()
            assert stored.recording == steps.recording
        assert Path(directory, "a.jsonl").read_bytes() == Path(directory, "c.jsonl").read_bytes()


EDGE = r"""
#include <signal.h>
#include <sys/mman.h>
#ifdef __i386__
#define BP "%%ebp"
#else
#define BP "%%rbp"
#endif
int main(void) {
    char *pages = mmap(0, 3 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaltstack(&(stack_t){.ss_sp = pages + 4096, .ss_size = 4096}, 0);
    char *edge = pages + 4096;
    asm volatile(
        "xchg %0," BP "; jmp 1f; 1:"
        "movl $0x01010101,-2(" BP "); movl $2,4(" BP "); movl $3,-64(" BP "); movb $4,8(" BP ");"
        "movl $0x05050505,4094(" BP "); addl $6,13(" BP "); movl $7,(%1); movl $8,20(" BP ");"
        "xchg %%eax,24(" BP "); movl $9,28(" BP "); xchg %0," BP
        : "+S"(edge) : "D"(pages), "a"(10) : "memory");
}
"""


@pytest.mark.parametrize("bits", BITS)
def test_stores_on_and_across_the_edge_of_a_stack_keep_their_instructions(tmp_path, bits):
    """With `steps` each PC comes from a hook; with `writes` most come from the plan."""
    program = compile_text(tmp_path, EDGE, bits)
    planned, hooked = (tracer.run(program, detail=detail) for detail in ("writes", "steps"))
    writes = list(planned.events("write"))
    assert writes == list(hooked.events("write"))
    edge = list(planned.events("stack"))[-1].addr
    inside = [write for write in writes if 0 <= write.addr - edge < 4096]
    assert [write.value for write in inside] == [1, 1, 2, 4, 0x505, 6, 8, 10, 9]
    assert len({write.pc for write in inside}) == 8


@pytest.fixture(scope="module")
def long_run(tmp_path_factory):
    """Both files of a run that fills more batches than the recorder has buffers."""
    directory = tmp_path_factory.mktemp("long")
    text = "int f(int n) { return n < 2 ? n : f(n - 1) + f(n - 2); } int main() { return f(24); }"
    program = compile_text(directory, text)
    for name in ("run.parquet", "run.jsonl"):
        tracer.run(program, output=directory / name)
    return directory, tracer.run(program)


def test_a_long_parquet_file_is_one_plain_table(long_run):
    directory, trace = long_run
    assert pq.read_metadata(directory / "run.parquet").num_row_groups > 6
    stored = pq.read_table(directory / "run.parquet")
    plain = trace.table().drop_columns("registers")
    assert stored.select(plain.column_names).equals(plain)
    assert tracer.load(directory / "run.parquet").table() == trace.table()


def test_each_json_line_is_its_row(long_run):
    directory, trace = long_run
    with (directory / "run.jsonl").open() as file:
        _header, *lines, _program, _exit = file
    table = trace.table()
    assert len(lines) == len(table)
    for row in range(0, len(table), 997):
        (cells,) = table.slice(row, 1).drop_columns(["data", "registers"]).to_pylist()
        record = json.loads(lines[row])
        record |= {name: int(record[name], 16) for name in ("value", "old") if name in record}
        assert cells == {name: record.get(name) for name in cells}
