"""A stored trace is a plain table, which other tools can query and rewrite."""

import re
from codecs import BOM_UTF8
from contextlib import chdir
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tracer
from tests.support.programs import ROOT, compile_files, compile_text
from tracer.errors import TracerError
from tracer.trace import row_groups
from tracer.trace.metadata import DamagedTrace

STORED = Path(__file__).with_name("formats")
QUERIES = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/trace-format.md").read_text(), re.DOTALL)
CALLS = """
#include <stdlib.h>
#include <unistd.h>
#include <sys/wait.h>
__attribute__((noipa)) int f(int n) { return n; }
__attribute__((noipa)) void again(int n) { f(n); f(n); }
__attribute__((noipa)) void seed(int n) { srand(n); }
int main(void) {
    f(100), f(101), f(-5), again(500), f(7), seed(3), seed(3);
    if (!fork()) return f(300) - 300;
    wait(0);
    return f(2) - 2;
}
"""


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize(("bits", "query"), [("-m64", 0), ("-m32", 1)])
def test_the_queries_of_the_docs_find_the_calls(tmp_path, bits, query, level):
    tracer.run(compile_text(tmp_path, CALLS, bits, level), output=tmp_path / "run.parquet")
    with chdir(tmp_path):
        rows = duckdb.sql(QUERIES[query]).fetchall()
    assert [row[1:] for row in rows] == [(0, 101), (0, 500), (0, 500), (1, 300)]


def test_arguments_and_results_are_given_even_where_no_register_changed(tmp_path):
    path = tmp_path / "run.parquet"
    trace = tracer.run(compile_text(tmp_path, CALLS, "-O2"), output=path)
    assert [e.registers for e in trace.events("enter") if e.function == "srand"] == [None, None]
    seeds = duckdb.sql(f"SELECT rdi FROM '{path}' WHERE function = 'srand'")
    assert seeds.fetchall() == [(3,), (3,)]
    results = duckdb.sql(f"""SELECT l.rax FROM '{path}' e JOIN '{path}' l USING (frame)
        WHERE e.function = 'f' AND l.kind = 'leave' ORDER BY l.step""")
    assert [n for (n,) in results.fetchall()] == [100, 101, 2**32 - 5, 500, 500, 7, 300, 2]


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    """A run with forks, and execs of the other width."""
    directory = tmp_path_factory.mktemp("family")
    source = ROOT / "tests/processes/programs/family.c"
    first, other = (compile_files(directory / f"p{n}", [source], f"-m{n}") for n in (64, 32))
    with chdir(directory):
        trace = tracer.run(first, args=["spawns", other.name], detail="steps")
    trace.save(directory / "run.parquet")
    return trace, directory / "run.parquet"


def described(trace):
    return [vars(each) | {"catalog": None, "path": None} for each in trace.executions]


@pytest.mark.parametrize("name", ["again.parquet", "again.jsonl"])
def test_the_executions_come_back(family, name, tmp_path):
    trace, path = family
    tracer.load(path).save(tmp_path / name)
    stored = tracer.load(tmp_path / name)
    assert stored.table() == trace.table() and described(stored) == described(trace)
    assert [p.catalog for p in stored.processes.programs] == [
        p.catalog for p in trace.processes.programs
    ]
    assert stored.process("1.2").table() == trace.process(1).table()
    names = {name for e in stored.process(1).events("step") for name in e.registers or ()}
    assert "eax" in names and "rax" not in names


def test_changes_of_process_make_no_small_row_groups(family):
    trace, path = family
    assert pq.read_metadata(path).num_row_groups <= len(trace.table()) // 65536 + 1


@pytest.mark.parametrize("old", [None, "1.parquet", "1-packed.parquet"])
@pytest.mark.parametrize(("share", "compression"), [(1, "none"), (40, "snappy")])
def test_a_file_that_pyarrow_rewrote_opens(family, old, share, compression, tmp_path):
    path, copy = STORED / old if old else family[1], tmp_path / "copy.parquet"
    table = pq.read_table(path, read_dictionary=["kind", "function"] if share == 1 else None)
    pq.write_table(table, copy, max(len(table) // share, 1), compression=compression)
    assert tracer.load(copy).table() == tracer.load(path).table()


def test_rows_that_were_swapped_for_another_process_s_are_refused(family, tmp_path):
    table = pq.read_table(family[1])
    row = table["process"].index(1).as_py()
    rows = [table[:row], table[row - 1 : row], table[row + 1 :]]
    pq.write_table(pa.concat_tables(rows), tmp_path / "cut.parquet")
    with pytest.raises(DamagedTrace, match="more events"):
        tracer.load(tmp_path / "cut.parquet").table()


@pytest.mark.parametrize("name", ["1.jsonl", "2.jsonl"])
def test_json_lines_may_have_a_bom_and_crlf(name, tmp_path):
    text = BOM_UTF8 + (STORED / name).read_bytes().replace(b"\n", b"\r\n") + b"\r\n"
    (tmp_path / "saved").write_bytes(text)
    assert tracer.run(tmp_path / "saved").table() == tracer.load(STORED / name).table()


def test_a_footer_that_came_out_wrong_replaces_no_file(family, monkeypatch, tmp_path):
    monkeypatch.setattr(row_groups, "_moved", lambda footer, group, distance: footer)
    with pytest.raises(TracerError, match="does not know"):
        family[0].save(tmp_path / "run.parquet")
    assert not list(tmp_path.iterdir())
