"""What a person at a terminal sees of tracer itself: the help, and the progress line."""

import os
import pty
import re
import select
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest

from tests.support.programs import SAMPLES, TRACER, compile_text, run_cli
from tracer.cli.main import COMMANDS

ERASE = "\r\x1b[K"


def test_help_lists_each_command_once_under_a_task():
    text = run_cli("--help").stdout.decode()
    assert re.findall(r"^  ([a-z]+)  ", text, re.M) == list(COMMANDS)
    assert re.search(r"^Compare builds:\n  diff ", text, re.M)
    assert max(map(len, text.splitlines())) < 80


class Screen:
    def __init__(self, descriptor, process):
        self.descriptor, self.process, self.text = descriptor, process, ""

    def until(self, pattern):
        while not re.search(pattern, self.text):
            assert select.select([self.descriptor], [], [], 60)[0], self.text
            self.text += os.read(self.descriptor, 4096).decode()

    def to_the_end(self):
        with suppress(OSError):
            self.until("(?!)")
        return self.text


@contextmanager
def terminal(*words, cwd=None):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": "1"}
    with subprocess.Popen([TRACER, *words], cwd=cwd, env=environment, **streams) as process:
        os.close(theirs)
        try:
            yield Screen(ours, process)
        finally:
            process.kill()
            os.close(ours)


@pytest.fixture
def slow_gcc(tmp_path):
    """Compiles slow.c only once the file `go` exists."""
    (tmp_path / "slow.c").write_text("int main(void) { return 1 << 40 & 0; }")
    (tmp_path / "quick.c").write_text((SAMPLES / "add.c").read_text())
    (path := tmp_path / "cc").write_text(
        f'#!/bin/sh\ncase "$*" in *slow.c*) until [ -e {tmp_path}/go ]; do sleep .1; done; esac\n'
        'exec gcc "$@"\n'
    )
    path.chmod(0o755)
    return path


@pytest.mark.parametrize(
    ("words", "progress", "result"),
    [
        ("bound slow.c", "working", "main: at most"),
        ("snapshot . --update --jobs 1", "1 of 2 cases done", "2 written"),
    ],
)
def test_long_work_shows_a_line_that_leaves_no_mark(tmp_path, slow_gcc, words, progress, result):
    with terminal(*words.split(), "--cc", slow_gcc, cwd=tmp_path) as screen:
        screen.until(rf"tracer: {progress}, \d+ s; Ctrl-C stops")
        (tmp_path / "go").touch()
        text = screen.to_the_end()
    assert result in text.rpartition(ERASE)[2]
    assert not re.search(r"Ctrl-C stops\r(?!\r\x1b\[K)", text)


def test_a_file_gets_no_line(tmp_path, slow_gcc):
    command = [TRACER, "bound", "slow.c", "-w", "--cc", slow_gcc]
    with subprocess.Popen(command, cwd=tmp_path, stdout=-1, stderr=-1) as process:
        time.sleep(2)
        (tmp_path / "go").touch()
        assert process.communicate()[1] == b""


def test_steps_are_counted_but_not_over_what_is_typed(tmp_path):
    source = '#include <stdio.h>\nint main(void) { puts("Go?"); getchar(); for (;;); }'
    with terminal("run", compile_text(tmp_path, source)) as screen:
        screen.until(r"Go\?\r\n")
        assert not select.select([screen.descriptor], [], [], 1.5)[0]
        os.write(screen.descriptor, b"\n")
        screen.until(r"(?s)Go\?.*tracer: [\d,]+ steps so far")
        screen.process.send_signal(signal.SIGINT)
        assert screen.process.wait() == 128 + signal.SIGINT


def test_exec_leaves_the_terminal_to_the_test(tmp_path):
    program = compile_text(tmp_path, "#include <unistd.h>\nint main(void) { sleep(2); }")
    with terminal("exec", "--data", tmp_path / "data", program) as screen:
        assert screen.to_the_end() == ""
