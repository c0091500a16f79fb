"""Snapshot files: what is read, what is refused, and what is never written."""

import codecs
import resource
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracer
from tests.support.programs import SAMPLES, compile_text, run_cli, write_source
from tests.support.snapshot_mutants import check_config, check_snapshot
from tracer.analysis.snapshot.model import ROOT, Callee, Edge, Frame, Function, Level, Series, Slot
from tracer.analysis.snapshot.text import DamagedSnapshot, Snapshot, parse
from tracer.errors import TracerError
from tracer.text import field

FORMAT_1 = Path(__file__).with_name("formats") / "1.stack"
PROGRAM = """int main(int argc, char **argv) {
    if (argc == 2) *(volatile int *)0 = 1;
    while (argc == 3) {}
    return 0;
}"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_text(tmp_path_factory.mktemp("files"), PROGRAM)


@pytest.fixture(scope="module")
def trace(program):
    return tracer.run(program)


@pytest.fixture
def file(trace, tmp_path):
    tracer.assert_snapshot(trace, tmp_path / "a.stack", update=True)
    return tmp_path / "a.stack"


def test_format_1_still_opens():
    snapshot = parse(FORMAT_1.read_text(), FORMAT_1)
    assert str(snapshot) == FORMAT_1.read_text()
    assert Edge(Callee("fib"), "call", 176) in snapshot.calls[Callee("fib")]
    assert Slot(-36, 4, "parameter", "n", "int") in snapshot.functions["fib"].frame.slots


def test_format_2_still_opens():
    text = FORMAT_1.with_name("2.stack").read_text()
    snapshot = parse(text, "2.stack")
    assert (str(snapshot), snapshot.status) == (text, 3)
    assert Edge(Callee("fib"), "call", 8) in snapshot.calls[Callee("fib")]
    with pytest.raises(DamagedSnapshot):
        parse(text.replace("status    3\n", ""), "2.stack")


def test_a_newer_format_is_refused_by_both_versions(trace, file):
    file.write_text(file.read_text().replace("snapshot 2", "snapshot 7"))
    with pytest.raises(TracerError, match=r"format 7, and tracer .* reads up to 2"):
        tracer.assert_snapshot(trace, file)


def test_missing_then_written_then_same_then_different(program, tmp_path):
    command = "snapshot", program, "--file", "new dir/a.stack"
    missing = run_cli(*command, cwd=tmp_path)
    assert missing.returncode == 1 and not list(tmp_path.iterdir())
    assert missing.stdout.endswith(f"{program} --file 'new dir/a.stack' --update\n".encode())
    assert run_cli(*command, "--update", cwd=tmp_path).returncode == 0
    assert run_cli(*command, cwd=tmp_path).returncode == 0
    different = run_cli(*command, "--", "a", "b", "c", cwd=tmp_path)
    assert different.returncode == 1 and different.stdout.endswith(b"--update -- a b c\n")


@pytest.mark.parametrize(("arguments", "status"), [(["a"], 1), (["a", "b"], 124)])
def test_a_run_that_was_cut_short_updates_nothing(program, file, arguments, status):
    before = file.read_bytes()
    options = "--file", file, "--update", "--max-steps", "400000"
    assert run_cli("snapshot", program, *options, "--", *arguments).returncode == status
    assert file.read_bytes() == before


def test_an_update_that_cannot_finish_leaves_the_old_file(program, file):
    before = file.read_bytes()
    result = subprocess.run(
        [
            sys.executable,
            "-m",
            "tracer",
            "snapshot",
            program,
            "--file",
            file,
            "--update",
            "--",
            *"abc",
        ],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        capture_output=True,
    )
    assert (result.returncode, b"cannot write" in result.stderr) == (125, True), result.stderr
    assert file.read_bytes() == before and list(file.parent.iterdir()) == [file]


def test_no_truncation_passes_and_an_update_mends_it(trace, file):
    whole = file.read_bytes()
    for length in range(0, len(whole) - 1, 7):
        file.write_bytes(whole[:length])
        with pytest.raises(DamagedSnapshot):
            tracer.assert_snapshot(trace, file)
    tracer.assert_snapshot(trace, file, update=True)
    assert file.read_bytes() == whole


def test_a_checkout_with_crlf_and_a_bom_passes_and_is_left_alone(trace, file):
    converted = codecs.BOM_UTF8 + file.read_bytes().replace(b"\n", b"\r\n")
    file.write_bytes(converted)
    tracer.assert_snapshot(trace, file)
    tracer.assert_snapshot(trace, file, update=True)
    assert file.read_bytes() == converted


def test_a_source_file_is_never_taken_for_a_damaged_snapshot(trace, tmp_path):
    source = write_source(tmp_path, PROGRAM)
    with pytest.raises(TracerError, match="is a source file"):
        tracer.assert_snapshot(trace, source, update=True)
    assert source.read_text() == PROGRAM


def test_a_trace_of_frames_alone_is_refused(tmp_path):
    with pytest.raises(TracerError, match="--detail writes"):
        tracer.snapshot(tracer.run(SAMPLES / "add.c", detail="frames"))


def test_a_run_in_which_no_user_code_ran_does_not_pass(program, tmp_path):
    with pytest.raises(AssertionError, match="no user code ran"):
        tracer.assert_snapshot(tracer.run(program, not_user="*"), tmp_path / "a", update=True)


@pytest.mark.parametrize("check", [check_snapshot, check_config])
def test_damage_gives_a_result_or_a_refusal(check):
    endings = {ending for seed in range(150) for ending in check(seed)}
    assert len(endings) > 1


@settings(derandomize=True, database=None, max_examples=60, deadline=None)
@given(st.lists(st.text(min_size=1), min_size=1, max_size=40, unique_by=field), st.randoms())
def test_any_names_and_any_call_graph_survive_the_text(words, chance):
    names = [f"f{field(word)}" for word in words]
    calls = {
        Callee(caller): (Edge(Callee(callee), "call", 1), Edge(Callee(again), "tail call", 2000))
        for caller, callee in zip([ROOT, *names], names, strict=False)
        for again in [chance.choice(names)]
    }
    functions = {
        name: Function(
            Frame(8, 0, True, (Slot(-8, 8, "local", name, name),)),
            (Series(-8, name, 9, (name, name), "abc"),),
            ("a", "b"),
        )
        for name in names
    }
    snapshot = Snapshot(Level.WRITES, "i386", names[0], "", calls, functions)
    assert parse(str(snapshot), "a") == snapshot


def test_a_call_chain_of_any_depth_keeps_its_lines_short():
    names = [ROOT, *(f"f{number}" for number in range(3000))]
    calls = {Callee(a): (Edge(Callee(b), "call", 1),) for a, b in pairwise(names)}
    snapshot = Snapshot(Level.CALLS, "i386", "", "", calls, {})
    assert max(map(len, str(snapshot).splitlines())) < 80
    assert parse(str(snapshot), "a") == snapshot
