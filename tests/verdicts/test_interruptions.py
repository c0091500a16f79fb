"""When SIGTERM or a limit ends a gate, it prints what it has found."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.gates import gate
from tests.support.programs import TRACER, compile_text, write_source

ENDLESS = """#include <stdio.h>
int main(int argc, char **argv) {
    int list[4], after[4];
    list[3 + argc] = 1;
    fclose(fopen("ready", "w"));
    for (;;) {}
}"""
REPORTS = {
    "check": "[out-of-bounds]",
    "check --json": '"rule": "out-of-bounds"',
    "check --sarif": '"ruleId": "out-of-bounds"',
    "usage --budget main=8 --budget 1M": "FAIL `main` has a frame",
    "usage --budget main=8 --budget 1M --json": '"passed": false',
}


@pytest.fixture(scope="module")
def endless(tmp_path_factory):
    return compile_text(tmp_path_factory.mktemp("endless"), ENDLESS, "-static")


def terminated(directory, *words):
    """As `timeout` does it: the process, and then its group."""
    command = [TRACER, *words, "--allow-write", ".", "--max-steps", "1000000000000"]
    options = {"cwd": directory, "stdout": subprocess.PIPE, "text": True, "process_group": 0}
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as process:
        try:
            while not (directory / "ready").exists():
                assert process.poll() is None
                time.sleep(0.02)
            process.terminate()
            os.killpg(process.pid, signal.SIGTERM)
            output = process.communicate(timeout=120)[0]
        finally:
            process.kill()
    assert process.returncode == 128 + signal.SIGTERM
    return output


def check_report(command, output, status):
    assert REPORTS[command] in output and "ok  " not in output and '"passed": true' not in output
    if "--json" in command:
        assert json.loads(output)["verdict"]["status"] == status
    if "--sarif" in command:
        assert json.loads(output)["runs"][0]["invocations"][0]["executionSuccessful"] is False


@pytest.mark.parametrize("command", REPORTS)
def test_sigterm(endless, command, tmp_path):
    check_report(command, terminated(tmp_path, *command.split(), endless), 143)


@pytest.mark.parametrize("command", REPORTS)
def test_a_limit(endless, command):
    status, output = gate(command, endless, "--max-steps", "100000", stderr=False)
    assert status == 124
    check_report(command, output, 124)


def test_a_suite_reports_the_cases_that_had_finished(tmp_path):
    for name, text in {"a.c": "int main(void) { return 3; }", "b.c": ENDLESS, "c.c": ""}.items():
        write_source(tmp_path, text, f"src/{name}")
    output = terminated(tmp_path, "snapshot", "src", "--update", "--jobs=1", "--summary=s.md")
    for text in output, Path(tmp_path, "s.md").read_text():
        assert "status 3, not 0" in text and "3 cases: 1 failed, 2 unfinished" in text
    assert not (tmp_path / "src/stack_snapshots").exists()


def test_one_snapshot_says_that_it_was_not_compared(endless, tmp_path):
    assert "stopped before" in terminated(tmp_path, "snapshot", endless, "--update", "--file=a")
    assert not (tmp_path / "a").exists()
