"""No output destroys a file: tracer replaces only what is empty or of the kind that it writes."""

import os
import shutil
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tracer
from tests.support.programs import TRACER
from tracer import launch
from tracer.cli.main import main
from tracer.errors import UsageError

STORED = Path(__file__).parents[1] / "trace" / "formats" / "1.jsonl"
COMMANDS = {
    "out.jsonl": "run {} -o",
    "out.parquet": "export {} --to parquet -o",
    "tenet": "export {} --to tenet -o",
    "perfetto": "export {} --to perfetto -o",
    "events.json": "export {} --to perfetto -o",
    "speedscope": "export {} --to speedscope -o",
    "view.html": "view {} -o",
    "frames.svg": "frames {} -o",
    "stack.svg": "stack {} -o",
    "diff.html": "diff {0} --against {0} -o",
    "diff.json": "diff {0} --against {0} -o",
    "diff.md": "diff {0} --against {0} -o",
    "diff.txt": "diff {0} --against {0} -o",
    "snapshot": "snapshot {} --update --file",
}
PRECIOUS = {
    ".jsonl": b'{"kind": "order", "price": 3}\n',
    ".html": b'<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<h1>Mine</h1>\n',
    ".svg": b'<svg xmlns="http://www.w3.org/2000/svg" width="9"><circle r="4"/></svg>\n',
    ".json": b'{"name": "mine"}\n',
    ".md": b"# Results\n\n| whole run | a | b |\n|---|---|---|\n",
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.c").write_text('#include "h.h"\n#include "table"\nint main(void) { return 0; }\n')
    Path("h.h").touch()
    Path("table").touch()


@pytest.fixture
def no_run(monkeypatch):
    monkeypatch.setattr(launch, "record", lambda *_: pytest.fail("the program ran"))


def write(name, target=STORED):
    return main([*(word.format(target) for word in COMMANDS[name].split()), name])


@pytest.mark.parametrize("name", COMMANDS)
def test_an_output_replaces_its_own_kind_even_if_empty_or_damaged(name):
    assert write(name) == 0
    whole = Path(name).read_bytes()
    for old in whole, b"", whole[: len(whole) * 4 // 5]:
        Path(name).write_bytes(old)
        assert write(name) == 0
        assert Path(name).read_bytes() == whole


@pytest.mark.parametrize("name", COMMANDS)
def test_any_other_file_is_refused_before_the_run(name, no_run, capfd):
    path = Path(name)
    if path.suffix == ".parquet":
        pq.write_table(pa.table({"price": [3]}), path)
    else:
        path.write_bytes(PRECIOUS.get(path.suffix, b"my notes\n"))
    before = path.read_bytes()
    assert write(name, "a.c") == 2
    assert f"{name} exists and is not a" in capfd.readouterr().err
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", COMMANDS)
@pytest.mark.parametrize(("link", "to"), [(os.symlink, "h.h"), (os.link, "table")])
def test_a_link_to_an_empty_header_is_refused_before_the_run(name, link, to, no_run):
    link(to, name)
    assert write(name, "a.c") == 2
    assert os.path.samefile(name, to) and not Path(to).read_bytes()


@pytest.mark.parametrize("name", ["out.jsonl", "diff.json"])
def test_a_missing_directory_is_refused_before_the_run(name, no_run):
    assert main([*COMMANDS[name].format("a.c").split(), f"absent/{name}"]) == 125


def test_a_comparison_of_functions_replaces_an_earlier_one():
    for name in ["diff.txt", "diff.md"] * 2:
        assert main(["diff", "a.c", "-o", name]) == 0


def test_the_python_interface_has_the_same_guard():
    shutil.copy(STORED, "run.jsonl")
    trace, before = tracer.load("run.jsonl"), Path("a.c").read_bytes()
    writers = [
        tracer.view(trace).save,
        tracer.frames(trace).save,
        tracer.stack(trace).save,
        lambda path: trace.save(path, "jsonl"),
        lambda path: tracer.export(trace, output=path, to="tenet"),
        lambda path: tracer.export("run.jsonl", output=path, to="jsonl"),
        lambda path: tracer.assert_snapshot(trace, path, update=True),
    ]
    for writer in writers:
        for name in "a.c", "h.h", "run.jsonl":
            with pytest.raises(UsageError):
                writer(name)
    assert (Path("a.c").read_bytes(), Path("h.h").read_bytes()) == (before, b"")
    assert Path("run.jsonl").read_bytes() == STORED.read_bytes()


@pytest.mark.parametrize("target", ["a.c", "."])
@pytest.mark.parametrize("name", ["a.c", "b.c", "table", "flags", "link.md", "program"])
def test_a_summary_is_never_added_to_a_source_or_a_program(target, name, no_run):
    Path("lib").mkdir()
    Path("lib/b.c").write_text("int b;\n")
    Path("flags").write_text("-O1\n")
    os.link("lib/b.c", "link.md")
    Path("program").write_bytes(b"\x7fELF")
    path = Path("lib/b.c" if name == "b.c" else name)
    before = path.read_bytes()
    flags = ["-Wl,@flags"] if name == "flags" else []
    assert main(["snapshot", target, *flags, "--summary", str(path)]) == 2
    assert path.read_bytes() == before


def test_a_nested_file_of_options_is_an_input(no_run):
    Path("outer").write_text("@inner\n")
    Path("inner").write_text("-O1\n")
    assert main(["snapshot", "a.c", "@outer", "--summary", "inner"]) == 2
    assert Path("inner").read_text() == "-O1\n"


def test_a_summary_is_added_to_a_file_or_to_redirected_output():
    command = ["snapshot", str(STORED), "--file", "a.stack", "--update", "--summary"]
    Path("step_summary").write_text("earlier step")
    assert main([*command, "step_summary"]) == 0
    assert Path("step_summary").read_text().startswith("earlier step\n\n## Stack snapshots\n")
    with open("log", "w") as log:
        print("earlier step", file=log, flush=True)
        subprocess.run([TRACER, *command, "/dev/stdout"], stdout=log, check=True)
    earlier, result, *rest = Path("log").read_text().splitlines()
    assert (earlier, "a.stack" in result, "## Stack snapshots" in rest) == (
        "earlier step",
        True,
        True,
    )
