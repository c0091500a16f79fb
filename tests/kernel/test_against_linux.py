"""Each program prints the kernel's answers, and the host's own Linux is the oracle."""

from pathlib import Path

import pytest

import tracer
from tests.support.programs import BITS, compile_files, run_native

PROGRAMS = Path(__file__).with_name("programs")


def furnished(directory):
    (directory / "folder").mkdir(parents=True)
    for name in ("given.txt", "folder/inner.txt"):
        (directory / name).write_text("given text\n")
        (directory / name).chmod(0o644)
    return directory


def contents(directory):
    return {
        path.relative_to(directory): (
            path.lstat().st_mode,
            path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in directory.rglob("*")
    }


def built(name, bits, directory):
    return compile_files(directory / name, [PROGRAMS / f"{name}.c"], bits, "-w", "-pthread")


def assert_same_run(trace, native):
    assert trace.stdout.splitlines() == native.stdout.splitlines()
    assert trace.status == native.returncode


@pytest.mark.parametrize("bits", BITS)
@pytest.mark.parametrize("name", sorted(path.stem for path in PROGRAMS.glob("*.c")))
def test_same_answers_and_the_host_is_untouched(name, bits, tmp_path, monkeypatch):
    program = built(name, bits, tmp_path)
    native = run_native(program, stdin=b"input", cwd=furnished(tmp_path / "native"))
    monkeypatch.chdir(home := furnished(tmp_path / "traced"))
    before = contents(home)
    assert_same_run(tracer.run(program, stdin=b"input", detail="frames"), native)
    assert contents(home) == before


@pytest.mark.parametrize("name", ["files", "memory", "locks", "paging"])
def test_allow_write_leaves_the_files_that_a_native_run_does(name, tmp_path, monkeypatch):
    program = built(name, "-m64", tmp_path)
    native = run_native(program, stdin=b"input", cwd=furnished(tmp_path / "native"))
    monkeypatch.chdir(furnished(tmp_path / "traced"))
    assert_same_run(tracer.run(program, stdin=b"input", allow_write=["."]), native)
    assert contents(tmp_path / "traced") == contents(tmp_path / "native")


@pytest.mark.parametrize("bits", BITS)
def test_any_schedule_gives_the_native_answers(bits, tmp_path):
    program = built("threads", bits, tmp_path)
    native = run_native(program)
    traces = [tracer.run(program, seed=seed) for seed in (1, 2, 2)]
    for trace in traces:
        assert_same_run(trace, native)
    first, second, again = (trace.table("switch") for trace in traces)
    assert second == again != first
