"""Many programs at once, the project's own samples among them."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from tests.support.programs import ROOT, run_cli, write_source
from tests.support.samples import ALL_SAMPLES
from tracer.errors import UsageError
from tracer.suite.config import read_cases

PLAIN = "int main(void) { int x = 1; return !x; }"
READER = "#include <stdio.h>\nint main(void) { int c = getchar(); return !c; }"


def test_a_directory_gives_one_summary_and_the_worst_status(tmp_path):
    for name, text in {"a.c": PLAIN, "b.c": PLAIN, "c.c": READER, "gone.c": PLAIN}.items():
        write_source(tmp_path, text, f"src/{name}")
    first = run_cli("snapshot", "src", "--update", cwd=tmp_path, stdin=b"Q")
    assert (first.returncode, first.stdout.splitlines()[-1]) == (0, b"4 cases: 4 written")
    assert "c  ←  81\n" in (tmp_path / "src/stack_snapshots/c.c.stack").read_text()

    (tmp_path / "src/gone.c").unlink()
    write_source(tmp_path, PLAIN.replace("= 1", "= 2"), "src/b.c")
    write_source(tmp_path, "int main(void) { <b>`oops`</b> }", "src/d.c")
    second = run_cli("snapshot", "src", "--summary", "summary.md", cwd=tmp_path, stdin=b"Q")
    assert second.returncode == 125
    assert second.stdout.endswith(
        b"no case uses src/stack_snapshots/gone.c.stack\n"
        b"4 cases: 2 same, 1 different, 1 failed; 1 unused snapshot\n"
        b"To accept the changes: tracer snapshot src --update\n"
    )
    summary = (tmp_path / "summary.md").read_text()
    assert "`main` writes 2 to `x`, not 1" in summary and "```diff" in summary
    shown = MarkdownIt().render(summary)
    assert "1 | int main(void) { &lt;b&gt;`oops`&lt;/b&gt; }" in shown and "<b>" not in shown


def test_configured_cases_run_from_any_directory_of_the_project(tmp_path):
    write_source(tmp_path, READER.replace("return !c", "int n = N; return !n"), "src/read.c")
    config = """[tool.tracer]
    flags = "-DN=4"
    cases = [
        { name = "z", sources = "src/*.c", stdin = "Z", builds = ["-m32", "-m64 -O1"] },
        { name = "tight", sources = "src/read.c", budget = "main=8" },
    ]"""
    write_source(tmp_path, config, "pyproject.toml")
    result = run_cli("snapshot", "--update", cwd=tmp_path / "src")
    assert result.returncode == 1 and b"over its budget of 8" in result.stdout
    written = sorted(path.name for path in (tmp_path / "stack_snapshots").iterdir())
    assert written == ["z-m32.stack", "z-m64-O1.stack"]
    changed = run_cli("snapshot", "--only", "z -m32", "-UN", "-DN=5", cwd=tmp_path)
    assert b"writes 5 to `n`, not 4" in changed.stdout and b"1 case: 1 different" in changed.stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_update_leaves_old_files_and_no_worker(tmp_path, number):
    write_source(tmp_path, "int main(void) { for (;;) {} }", "src/endless.c")
    write_source(tmp_path, PLAIN, "src/plain.c")
    old = write_source(tmp_path, "old", "src/stack_snapshots/endless.c.stack")
    command = [sys.executable, "-m", "tracer", "snapshot", "src", "--update", "--jobs", "2"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE) as process:
        while not old.with_name("plain.c.stack").exists():
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(number)
        # The pipe ends only once every worker has.
        assert process.communicate(timeout=120)[1] == b""
    assert process.returncode in (130, -signal.SIGKILL) and old.read_text() == "old"


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("", "lists no cases"),
        ("cases = ['*.h']", "no file matches '*.h'"),
        ("cases = ['a.c', 'a.c']", "2 cases would share"),
        ("cases = [{ source = 'a.c' }]", "case 1 has no key 'source'"),
        ("cases = [{ name = 'a' }]", "needs either `sources`"),
        ("cases = ['a.c']\nlevel = 'all'", "there is no level 'all'"),
        ("cases = ['a.c']\nargs = 3", "`args` of [tool.tracer] must be a string or a list"),
        ("cases = [", "cannot read pyproject.toml"),
    ],
)
def test_a_wrong_configuration_is_named(tmp_path, monkeypatch, table, words):
    monkeypatch.chdir(tmp_path)
    write_source(tmp_path, PLAIN, "a.c")
    write_source(tmp_path, f"[tool.tracer]\n{table}\n", "pyproject.toml")
    with pytest.raises(UsageError) as raised:
        read_cases(Path("pyproject.toml"))
    assert words in raised.value.cause


def test_every_sample_that_runs_to_its_end_is_guarded(monkeypatch):
    monkeypatch.chdir(ROOT)
    guarded = {case.targets[0].name for case in read_cases(Path("pyproject.toml"))}
    assert guarded == {sample.file for sample in ALL_SAMPLES if sample.status < 128}


def test_the_samples_match_their_snapshots(tmp_path):
    """Another compiler makes other frames. With one, the samples must match fresh snapshots."""
    compiler = subprocess.check_output(["gcc", "--version"], text=True).splitlines()[0]
    committed = (ROOT / "tests/snapshot/samples/add.c-m32.stack").read_text()
    elsewhere = [] if f"compiler  {compiler}\n" in committed else ["--file", tmp_path]
    if elsewhere:
        run_cli("snapshot", *elsewhere, "--update")
    result = run_cli("snapshot", *elsewhere, "--env", "SHIFT=" + "x" * 99)
    assert result.returncode == 0 and b"unused" not in result.stdout, result.stdout.decode()
