"""A harness starts a program bare and under `tracer exec`, and must see no difference."""

import fcntl
import json
import os
import pty
import resource
import signal
import subprocess
import time
from pathlib import Path
from subprocess import PIPE

import pytest

from tests.kernel.test_against_linux import built, contents, furnished
from tests.support.programs import BITS, TRACER, compile_files, compile_text, write_source
from tracer.cli.main import main


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """Its name is that of a source file, as one of lz4's tests has."""
    source = Path(__file__).with_name("surroundings.c")
    return compile_files(tmp_path_factory.mktemp("exec") / "test.c", [source], "-w")


@pytest.fixture
def wrapper(tmp_path):
    return [TRACER, "exec", "--data", tmp_path / "data"]


@pytest.fixture
def start(wrapper):
    started = []

    def start(*words, **options):
        streams = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE, "bufsize": 0}
        started.append(subprocess.Popen([*wrapper, *words], **streams | options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def report(tmp_path, capsys):
    def report(*words):
        status = main(["report", "--data", str(tmp_path / "data"), *words])
        return status, "".join(capsys.readouterr())

    return report


def seen(*words, **options):
    options = {"input": b"", "stdout": PIPE, "stderr": PIPE} | options
    result = subprocess.run(words, timeout=40, **options)
    return result.returncode, (result.stdout or b"").split(b"\n"), result.stderr


def test_it_inherits_everything(program, wrapper, tmp_path):
    """Python could not start in this environment, and a shell would tidy it."""
    broken = tmp_path / "broken"
    for name in "libz.so.1", "libm.so.6", "libffi.so.8", "argparse.py":
        write_source(broken, "broken", name)
    shim = compile_text(
        tmp_path, "void abort(void); void Py_BytesMain(void) { abort(); }", "-shared"
    )
    environment = {
        "Z": "first",
        "a.b": "odd\n'name' LD_PRELOAD=",
        "PWD": "/wrong",
        "IFS": "x",
        "here": "",
        **dict.fromkeys(("LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME"), str(broken)),
        "LD_PRELOAD": str(shim),
        "LONG": "x" * 120_000,
        b"LATIN": b"\xe9",
        "OPTIND": "1",
        "PATH": str(program.parent),
    }

    def prepare():
        os.umask(0o027)
        os.close(0)
        signal.signal(signal.SIGPIPE, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 200))
        resource.setrlimit(resource.RLIMIT_STACK, (2 << 20, 2 << 20))

    master, terminal = pty.openpty()
    with open(master, "rb"), open(terminal, "rb"), open(tmp_path / "log", "ab") as log:
        options = {"env": environment, "cwd": program.parent, "preexec_fn": prepare}
        options["pass_fds"] = terminal, log.fileno()
        words = program.name, "inherited", "--check", "-O2", "", "--", "--help", "@file"
        native = seen(*words, **options)
        assert seen(*wrapper, *words, **options) == native
        (link := tmp_path / "link").symlink_to(f"{TRACER}-exec")
        assert seen(link, *wrapper[2:], *words, **options) == native
    assert native[0] == 0 and f"descriptor {terminal}: 2 1".encode() in native[1]


@pytest.mark.parametrize("name", ["files", "fifos", "locks", "sharing"])
def test_files_are_the_hosts(name, wrapper, tmp_path):
    program = built(name, "-m32" if name == "files" else "-m64", tmp_path)
    native, wrapped = furnished(tmp_path / "native"), furnished(tmp_path / "wrapped")
    assert seen(*wrapper, program, cwd=wrapped) == seen(program, cwd=native)
    assert contents(wrapped) == contents(native)


@pytest.mark.parametrize("words", [("exit", "77"), ("raise", "11"), ("echo",)])
def test_status_and_streams(words, program, wrapper):
    data = bytes(range(256)) * 400
    assert seen(*wrapper, program, *words, input=data) == seen(program, *words, input=data)


def test_a_small_stack_and_no_streams(program, wrapper):
    script = 'ulimit -S -s 32; exec "$@" exit 7 <&- >&- 2>&-'
    assert seen("sh", "-c", script, "sh", *wrapper, program)[0] == 7
    status, _, said = seen("sh", "-c", 'ulimit -s 32; exec "$@"', "sh", *wrapper, program)
    assert status == 125 and b"ulimit -S" in said


def test_a_closed_stream_ends_at_once(program, start):
    process = start(program, "close")
    assert process.stdout.read() == b"" and process.poll() is None


def test_ids_time_and_random_bytes_are_real(program, start):
    began, processes = time.time(), [start(program, "identity") for _ in range(2)]
    pids, children, times, randoms = zip(
        *(map(int, process.stdout.readline().split()) for process in processes), strict=True
    )
    assert list(pids) == [process.pid for process in processes]
    assert all(Path(f"/proc/{p}/task/{c}").exists() for p, c in zip(pids, children, strict=True))
    assert began - 1 < times[0] <= time.time() and randoms[0] != randoms[1]


@pytest.mark.parametrize(
    ("how", "number", "status"),
    [("spinning", signal.SIGTERM, -15), ("reading", signal.SIGUSR1, 3), ("writing", 2, -2)],
)
def test_signals_reach_the_test(how, number, status, program, start, report):
    process = start(program, "stall", how, preexec_fn=lambda: signal.signal(2, signal.SIG_DFL))
    assert process.stdout.readline() == b"ready\n"
    process.send_signal(number)
    assert process.wait(60) == status
    assert process.stdout.read() == (b"10 from %d\n" % os.getpid()) * (status == 3)
    assert '"stall"' in report("--json")[1] and report()[0] == 0


def test_locks_and_mappings_are_shared_with_the_host(program, start, tmp_path):
    with open(tmp_path / "shared", "w+b", buffering=0) as file:
        file.write(b"..")
        fcntl.lockf(file, fcntl.LOCK_EX, 2)
        process = start(program, "share", file.name)
        assert process.stdout.readline().endswith(b"Resource temporarily unavailable\n")
        assert process.stdout.readline() == b"%d 2\n" % fcntl.F_WRLCK
        fcntl.lockf(file, fcntl.LOCK_UN)
        assert process.stdout.readline() == b"stored\n"
        os.pwrite(file.fileno(), b"H", 1)
        assert process.wait(60) == 0 and os.pread(file.fileno(), 2, 0) == b"TH"


def test_a_script_and_its_programs(program, wrapper, report, tmp_path):
    text = f"""echo "$0 $1" > /dev/stderr; cd {program.parent}
        ulimit -s 256; echo piped | ./test.c echo > /dev/stdout; ./test.c exit 4"""
    write_source(tmp_path, text, "plain script").chmod(0o755)
    native = seen("env", "./plain script", "-x", cwd=tmp_path)
    assert seen(*wrapper, "./plain script", "-x", cwd=tmp_path) == native
    assert native[0] == 4
    calls = {f["name"]: f["calls"] for f in json.loads(report("--json")[1])["functions"]}
    assert calls["main"] == 2


@pytest.mark.parametrize("bits", BITS)
def test_a_program_that_runs_again_with_another_library(bits, wrapper, report, tmp_path):
    """The second run reuses the engine of the first. The third has other code in its place."""
    for name, size in ("a", 100), ("b", 3000):
        text = f"int answer(void) {{ volatile char x[{size}]; x[0] = 0; return {size}; }}"
        source = write_source(tmp_path / name, text, f"{name}.c")
        compile_files(tmp_path / name / "libx.so", [source], bits, "-shared", "-fPIC")
    text = 'int answer(void); int main(void) { __builtin_printf("%d\\n", answer()); }'
    compile_text(tmp_path, text, bits, f"-L{tmp_path}/a", "-lx")
    script = "export LD_LIBRARY_PATH=.; for d in a a b a; do cd $d; ../program; cd ..; done"
    assert seen(*wrapper, "sh", "-c", script, cwd=tmp_path)[:2] == (
        0,
        b"100 100 3000 100 ".split(b" "),
    )
    functions = json.loads(report("--json")[1])["functions"]
    answers = sorted((f["calls"], f["peak"] > 3000) for f in functions if f["name"] == "answer")
    assert answers == [(1, True), (3, False)]


def test_a_refusal_fails_the_test_and_the_report(program, wrapper, report):
    assert seen(*wrapper, "--expect-refused", "socket", program, "network") == (0, [b""], b"")
    assert report()[0] == 0
    status, _, said = seen(*wrapper, program, "network")
    assert status == 125 and b"network sockets" in said
    status, text = report()
    assert status == 125 and "network sockets" in text


def test_so_does_a_test_that_cannot_start(wrapper, report, tmp_path):
    script = write_source(tmp_path, "#!/bin/sh\r\n", "script")
    script.chmod(0o755)
    status, _, said = seen(*wrapper, script)
    assert status == 125 and b"Unix line endings" in said
    status, text = report()
    assert status == 125 and "Unix line endings" in text


def test_findings_wait_for_the_report(program, wrapper, report):
    assert seen(*wrapper, "--check", program, "overrun") == (0, [b""], b"")
    status, text = report("--json")
    assert status == 1 and [f["function"] for f in json.loads(text)["findings"]] == ["overrun"]
