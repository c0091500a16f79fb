"""Heap blocks and globals in traces, `stack`, the listing and `why`."""

from pathlib import Path

import duckdb
import pytest

import tracer
from tests.support.programs import run_cli
from tracer.api import picking
from tracer.errors import TracerError
from tracer.record.objects import Objects

FATES = Path(__file__).with_name("programs") / "fates.c"
BUILT, BROKEN = "fates.c:25", "fates.c:32"


def objects(trace, at):
    return {each["name"]: each for each in tracer.stack(trace, at=at).to_json()["objects"]}


def cells(trace, at):
    return {c.row.label.name: c.value for c in tracer.stack(trace, at=at).frames[-1].cells}


def test_pointers_read_as_c_and_a_list_reads_from_its_head(traced):
    expected = {"y": "&origin.y", "third": "&table[2]", "head": "&node#5"}
    assert expected.items() <= cells(traced("fates.c"), BUILT).items()
    found = objects(traced("fates.c"), BUILT)
    assert [name for name in found if "#" in name][:4] == [f"node#{n}" for n in (5, 4, 3, 2)]
    assert found["node#4"]["value"] == "{value=30, next=&node#3}"
    assert found["node#1"]["value"] == "?"
    table = {"region": "global", "size": 16, "type": "int[4]", "value": "{10, 20, 30, 40}"}
    assert table.items() <= found["table"].items()


def test_freed_and_lost_blocks_and_dead_locals_are_told_apart(traced):
    found = objects(traced("fates.c"), BROKEN)
    assert [name for name, each in found.items() if each["freed"]] == ["node#5"]
    assert [name for name, each in found.items() if each["lost"]] == ["node#3", "node#2"]
    assert found["dangling"]["value"].endswith("(below the stack pointer)")
    assert cells(traced("fates.c"), BROKEN)["dead"] == "&node#5 (freed)"
    stack = tracer.stack(traced("fates.c"), at=BROKEN)
    assert "lost, fates.c:8" in stack.to_text() and "freed, fates.c:8" in stack.to_svg()


@pytest.mark.parametrize("flags", ["", "-m32 -O2"])
def test_a_block_that_only_a_register_holds_is_typed_and_not_lost(traced, flags):
    trace = traced("fates.c", flags)
    step = [event.step for event in trace.events("alloc")][-1]
    newest = max((name for name in objects(trace, step) if "#" in name), key=lambda n: n[-1])
    assert newest.startswith("node#") and not objects(trace, step)[newest]["lost"]


def test_the_listing_gives_targets_and_values_and_names_globals(traced, tmp_path):
    traced("fates.c").save(path := tmp_path / "run.parquet")
    text = " ".join(run_cli("run", path, "--detail", "steps").stdout.decode().split())
    for expected in (
        "malloc(16) = &node#2",
        "n->next ← &node#2 node#3.next, on the heap",
        "movl %eax, counter(%rip) counter ← 4",
        "*third ← 34 table[2], a global",
        "dead->value ← 5 node#5.value, which has been freed",
    ):
        assert expected in text
    query = f"SELECT block, length, via FROM '{path}' WHERE kind = 'alloc' ORDER BY step"
    assert duckdb.sql(query).fetchall() == [(n, 16, "malloc") for n in range(1, 6)]


def test_i386_code_names_the_globals_that_it_reaches_through_its_got(traced):
    trace = traced("fates.c", "-m32 -O2")
    texts = [trace.program.instruction_text(event.pc, "intel") for event in trace.events("store")]
    assert any("+ counter@GOTOFF]" in text for text in texts)


def test_stack_writes_are_those_of_a_trace_with_no_objects(traced):
    plain = tracer.run(FATES, detail="writes")
    assert not list(plain.events("store", "global", "alloc", "free"))
    assert plain.table("write").equals(traced("fates.c").table("write"))


def test_check_records_no_objects(monkeypatch):
    monkeypatch.setattr(Objects, "add_globals", None)
    assert tracer.check(FATES) == []


@pytest.mark.parametrize(
    ("of", "changes"),
    [
        ("counter", [("3", "4"), ("2", "3"), ("1", "2"), ("0", "1")]),
        ("table[2]", [("30", "34")]),
        ("head->next", [("&node#3", "NULL"), ("NULL", "&node#3")]),
        ("node#4.value", [("0", "30")]),
    ],
)
def test_why_gives_the_history_of_an_object(traced, of, changes):
    history = tracer.why(traced("fates.c"), of, BROKEN)
    assert [(write.old, write.new) for write in history.writes] == changes


@pytest.mark.parametrize(
    ("of", "cause"), [("node#9", "no block #9"), ("head->next->value", "is NULL")]
)
def test_why_refuses_what_is_not_there(traced, of, cause):
    with pytest.raises(TracerError, match=cause):
        tracer.why(traced("fates.c"), of, BROKEN)


def test_stack_records_objects_unasked_only_for_a_short_run(monkeypatch):
    assert tracer.stack(FATES, at="escape").objects
    monkeypatch.setattr(picking, "SHORT_RUN", 1000)
    stack = tracer.stack(FATES, at="escape")
    assert stack.frames[-1].name == "escape" and not stack.objects


def test_each_process_has_its_own_objects_and_threads_share_theirs(traced):
    trace = traced("sharing.c", "-pthread")
    parent, child = objects(trace, "in_parent"), objects(trace, "in_child")
    assert parent["by_vfork"]["value"] == "7" and child["by_vfork"]["value"] == "0"
    for found, first, lost in ((parent, 599, 0), (child, -1, 600)):
        head = found[found["heads"]["value"][2:].partition(",")[0]]
        assert head["value"].startswith(f"{{value={first}, ")
        assert sum(each["lost"] for each in found.values()) == lost
    assert len(parent) + 1 == len(child) == 1203
    assert len(tracer.stack(trace, at="in_child").to_text().splitlines()) < 120


def test_strings_and_vectors_show_their_contents_and_their_code_folds(traced):
    trace = traced("containers.cc", "-static")
    shown, found = cells(trace, "containers.cc:20"), objects(trace, "containers.cc:20")
    assert (shown["brief"], shown["lengthy"][:10]) == ('"hi"', '"More than')
    assert (shown["numbers"], found["words"]["value"]) == ("{1, 7, 9, 16, 25}", '{"hi"}')
    assert found[shown["person"][1:]]["value"] == '{name="Ada", marks={90, 85}}'
    assert {each["file"] for each in found.values()} <= {None, found[shown["person"][1:]]["file"]}
    frames = tracer.stack(trace, at="Counted::Counted#2").frames
    assert [(each.name, each.user) for each in frames[1:3]] == [
        ("main", True),
        ("std::vector::push_back", False),
    ]
