"""However a run ends, the old file stays whole or a whole new one replaces it."""

import os
import resource
import select
import signal
import subprocess
import time

import pytest

import tracer
from tests.support.programs import TRACER, compile_text, run_cli

FORMATS = ("parquet", "jsonl")
ENDLESS = """
#include <unistd.h>
int main(int argc, char **argv) {
    char byte;
    write(1, "started\\n", 8);
    if (argc > 1) read(0, &byte, 1);
    for (volatile unsigned noise = 1;; noise = noise * 69069 + 1) {}
}
"""


@pytest.fixture(scope="module")
def endless(tmp_path_factory):
    return compile_text(tmp_path_factory.mktemp("endless"), ENDLESS)


@pytest.fixture(params=FORMATS)
def old(request, tmp_path):
    """A file that is alone in its directory, and must stay so."""
    path = tmp_path / f"trace.{request.param}"
    path.write_bytes(b"old")
    yield path
    assert list(tmp_path.iterdir()) == [path]


def started(program, output, *words, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = subprocess.Popen([TRACER, "run", program, "-o", output, *words], **pipes, **options)
    assert process.stdout.readline() == b"started\n"
    return process


@pytest.mark.parametrize(
    ("number", "words"), [(signal.SIGINT, ()), (signal.SIGTERM, ("--", "waits for input"))]
)
def test_an_interrupted_run_leaves_a_whole_trace(endless, old, number, words):
    if number == signal.SIGTERM:
        old.unlink()
    with started(endless, old, *words) as process:
        process.send_signal(number)
        assert process.wait(60) == 128 + number
    trace = tracer.load(old)
    assert (trace.outcome.reason, trace.outcome.signal) == ("signal", number)
    assert trace.calls("main")[0].left_via == "exit"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_killed_run_leaves_the_old_file(endless, old, number):
    with started(endless, old) as process:
        process.send_signal(number)
        assert process.wait(60) in (128 + number, -number)
    assert old.read_bytes() == b"old"


def test_a_full_disk_leaves_the_old_file(endless, old):
    def fill_early():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    with started(endless, old, preexec_fn=fill_early) as process:
        assert process.wait(60) == 125
        assert f"cannot write {old}" in process.stderr.read().decode()
    assert old.read_bytes() == b"old"


@pytest.mark.parametrize("limit", [("--max-steps", "300000"), ("--max-size", "100K")])
def test_two_runs_at_once_reach_a_limit_and_leave_one_whole_trace(endless, old, limit):
    for process in [started(endless, old, *limit) for _ in range(2)]:
        assert limit[0] in process.communicate(timeout=120)[1].decode()
        assert process.returncode == 124
    trace = tracer.load(old)
    assert (trace.outcome.reason, trace.stdout) == ("limit", b"started\n")


@pytest.mark.parametrize("directory", ["/proc", "/no/such/directory"])
def test_an_unwritable_directory_is_refused_before_the_run(endless, directory):
    result = run_cli("run", endless, "-o", f"{directory}/trace.parquet")
    assert (result.returncode, result.stdout) == (125, b"")
    assert b"cannot write" in result.stderr


def test_the_output_may_not_be_the_target(endless):
    before = endless.read_bytes()
    assert run_cli("export", endless, "--to", "tenet", "-o", endless).returncode == 2
    assert endless.read_bytes() == before


@pytest.mark.parametrize(
    "command", ["export -o a.jsonl", "export -o a.pftrace", "snapshot --update --file a.stack"]
)
def test_sigterm_leaves_every_old_output(endless, tmp_path, command):
    path = tmp_path / command.split()[-1]
    path.write_bytes(b"old")
    words = [TRACER, *command.split(), endless, "--", "waits for input"]
    reading, writing = os.pipe()
    with open(reading) as stdin, open(writing, "wb", 0) as pipe:
        pipe.write(b"x")
        process = subprocess.Popen(words, cwd=tmp_path, stdin=stdin)
        # The program is running once it has taken the byte.
        while select.select([stdin], [], [], 0)[0] and process.poll() is None:
            time.sleep(0.02)
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")
