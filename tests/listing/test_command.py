"""`tracer run` as it is typed."""

import os
import pty
import re
import subprocess

import pytest

from tests.support.programs import SAMPLES, TRACER, compile_files, compile_text, run_cli

FIB = r"""
#include <stdio.h>
int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
int main(void) { for (int n = 19; n <= 21; n++) printf("fib %d\n", fib(n)); return 3; }
"""


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """A trace of a long run whose program is gone, and the listing of the live run."""
    directory = tmp_path_factory.mktemp("fib")
    program, path = compile_text(directory, FIB), directory / "fib.parquet"
    assert run_cli("run", program, "--tty", "-o", path).stdout == b"fib 4181\nfib 6765\nfib 10946\n"
    live = run_cli("run", program)
    program.unlink()
    return path, live


def text(*arguments):
    return run_cli("run", *arguments).stdout.decode()


def test_a_stored_trace_lists_as_the_live_run_did(stored):
    path, live = stored
    again = run_cli("run", path)
    assert (again.returncode, again.stdout) == (3, live.stdout)


def test_a_long_run_says_what_it_left_out(stored):
    path, live = stored
    listed = live.stdout.decode()
    assert len(listed.splitlines()) < 4000
    assert max(map(len, listed.splitlines())) <= 80
    assert re.findall(r"stdout: fib (\d+)", listed) == ["4181", "6765", "10946"]
    left_out = int(re.search(r"Calls among them: fib ([\d,]+)", listed)[1].replace(",", ""))
    assert left_out + listed.count("─fib(n=") == sum(2 * n - 1 for n in (6765, 10946, 17711))
    assert listed.splitlines()[-1].startswith("exit status 3")

    step = re.search(r"--from (\d+)", listed)[1]
    before = text(path, "--to", int(step) - 1, "--limit", 0)
    after = text(path, "--from", step, "--to", int(step) + 500)
    whole = text(path, "--to", int(step) + 500, "--limit", 0)
    effects = [re.findall(r"\S+ (?:←|[-+]=) \S+", part) for part in (before, after, whole)]
    assert effects[1]
    assert effects[0] + effects[1] == effects[2]


def test_depth_and_only_fold_the_rest(stored):
    assert re.findall(r"fib\(n=\d+\) = (\d+)", text(stored[0], "--depth", 1)) == [
        *("4181", "6765", "10946")
    ]
    assert "fib(n=19) = 4181" in text(stored[0], "--only", "ma*")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--only", "absent"], "never calls absent"),
        (["--from", "999999999"], "there is no step 999,999,999"),
        (["--from", "9", "--to", "3"], "--to comes before --from"),
        (["--depth", "0"], "would list nothing"),
        (["--depth", "1", "-o", "unwritten.jsonl"], "-o stores the whole run"),
    ],
)
def test_bad_options(stored, tmp_path, options, complaint):
    result = run_cli("run", stored[0], *options, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, b"")
    assert complaint in result.stderr.decode()


def test_a_trace_of_frames_lists_calls_and_converts(tmp_path):
    first, second = tmp_path / "a.parquet", tmp_path / "b.jsonl"
    run_cli("run", SAMPLES / "sum_printf.c", "--detail", "frames", "-o", first)
    assert text(first, "-o", second) == "sum = 30\n"
    assert "├─sum(…)" in text(second)
    assert run_cli("run", second, "--detail", "writes").returncode == 125


def test_storing_imports_no_analysis(tmp_path):
    program = compile_files(tmp_path / "add", [SAMPLES / "add.c"])
    result = run_cli("run", program, "-o", tmp_path / "t.parquet", env={"PYTHONVERBOSE": "1"})
    assert b"import 'tracer.cli.run'" in result.stderr
    assert b"import 'tracer.analysis" not in result.stderr


def test_a_closed_pipe_ends_it_quietly(stored):
    command = f"'{TRACER}' run '{stored[0]}' --limit 0 | head -1"
    result = subprocess.run(command, shell=True, capture_output=True, stdin=subprocess.DEVNULL)
    assert (result.stdout[:6], result.stderr) == (b"main()", b"")


def on_a_terminal(program, typed=b"", **environment):
    ours, theirs = pty.openpty()
    os.write(ours, typed)
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | environment
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with subprocess.Popen([TRACER, "run", program], env=environment, **streams):
        os.close(theirs)
        return subprocess.run(["cat"], stdin=ours, capture_output=True).stdout.decode()


def test_a_terminal_gets_colour_and_prompts_but_no_escapes_of_the_program(tmp_path):
    source = r"""
    #include <stdio.h>
    int main(void) { int n; printf("\033[2JNumber? "); scanf("%d", &n); /* ESC */ }
    """
    program = compile_text(tmp_path, source.replace("ESC", "\x1b[5m"))
    coloured, plain = on_a_terminal(program, b"42\n"), on_a_terminal(program, b"42\n", NO_COLOR="1")
    assert "\x1b[1mmain()\x1b[0m" in coloured
    assert "\x1b" not in plain.replace("\x1b[K", "")
    assert plain.index("\\x1b[2JNumber? ") < plain.index("main()")
    assert re.search(r"by scanf +main's \[rbp-4\] ← 42 +int n", plain)
