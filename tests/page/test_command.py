"""`tracer view` on the command line, and its limits."""

from pathlib import Path

import pytest

import tracer
from tests.support.programs import SAMPLES, compile_text, run_cli, write_source

ADD = SAMPLES / "add.c"
ENDLESS = "int next(int n) { return n + 1; } int main() { for (int n = 0;;) n = next(n); }"


def test_a_stored_trace_gives_the_same_page_from_any_directory(tmp_path):
    run_cli("run", ADD, "--detail", "steps", "--tty", "-o", tmp_path / "add.parquet")
    assert run_cli("view", "add.parquet", "-o", "stored.html", cwd=tmp_path).returncode == 0
    assert run_cli("view", "c_samples/add.c", "-o", tmp_path / "live.html").returncode == 0
    pages = {path.read_text() for path in tmp_path.glob("*.html")}
    assert pages == {tracer.view(ADD).html}


def test_a_trace_without_steps_is_refused(tmp_path):
    tracer.run(ADD, output=tmp_path / "add.parquet")
    result = run_cli("view", tmp_path / "add.parquet", "-o", tmp_path / "add.html")
    assert (result.returncode, b"--detail steps" in result.stderr) == (125, True)


@pytest.mark.parametrize(("command", "fix"), [("view", b"--function"), ("diff", b"--max-steps")])
def test_an_endless_run_is_refused(tmp_path, command, fix):
    result = run_cli(command, write_source(tmp_path, ENDLESS), "-o", tmp_path / "page.html")
    assert result.returncode == 125
    assert b"2,000,000" in result.stderr
    assert fix in result.stderr
    assert not (tmp_path / "page.html").exists()


def test_one_call_of_an_endless_run(tmp_path):
    source, page = write_source(tmp_path, ENDLESS), tmp_path / "page.html"
    result = run_cli("view", source, "--function", "next#1000", "-o", page)
    assert (result.returncode, result.stderr) == (0, b"")


def test_a_window_may_end_within_a_library_call():
    trace = tracer.run(SAMPLES / "sum_printf.c", detail="steps")
    assert not tracer.view(trace, last=trace.calls("exit")[0].entered).reaches_end


def test_a_run_that_hits_its_limit_still_gets_a_page(tmp_path):
    source, page = write_source(tmp_path, ENDLESS), tmp_path / "page.html"
    result = run_cli("view", source, "-static", "--max-steps", "40000", "-o", page)
    assert (result.returncode, page.exists()) == (124, True)


@pytest.mark.parametrize(
    ("window", "message"),
    [
        ({"function": "absent"}, "no call absent#1"),
        ({"function": "add#2"}, "no call add#2"),
        ({"first": 9, "last": 3}, "--from comes after --to"),
        ({"max_steps": 50}, "nothing to show"),
        ({"last": 50}, "none of your code runs"),
    ],
)
def test_an_empty_window_is_refused(window, message):
    with pytest.raises(tracer.TracerError, match=message):
        tracer.view(ADD, **window)


def test_the_output_is_not_a_source_file(tmp_path):
    source = write_source(tmp_path, ENDLESS)
    assert run_cli("view", source, "-o", source).returncode == 2
    assert source.read_text() == ENDLESS


def test_without_an_output_the_page_is_opened(tmp_path):
    """The browser here is `cp`."""
    script = write_source(tmp_path, f'#!/bin/sh\ncp "${{1#file://}}" {tmp_path}/seen\n', "browser")
    script.chmod(0o755)
    result = run_cli("view", ADD, env={"BROWSER": str(script), "TMPDIR": str(tmp_path)})
    assert result.returncode == 0
    assert Path(tmp_path, "seen").read_text() == tracer.view(ADD).html


def test_a_stripped_program(show, tmp_path):
    program = compile_text(tmp_path, ADD.read_text(), "-s")
    tab = show(tracer.view(program))
    tab.keyboard.press("p")
    assert "-g" in tab.inner_text(".source")
    assert tab.locator(".code .ran").count() == 1


@pytest.mark.parametrize("name", ["missing_pop.s", "push_pop.S"])
def test_assembly_is_shown_as_source(show, name):
    tab = show(tracer.view(SAMPLES / name, flags="-m32"))
    assert tab.inner_text(".source .detail") == name
    assert "push" in tab.inner_text(".source .next")
