"""Compiles test programs with plain gcc, and runs them natively and through the command line."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TRACER = Path(sys.executable).with_name("tracer")
SAMPLES = ROOT / "c_samples"
BITS = ("-m32", "-m64")
LEVELS = ("-O0", "-O1", "-O2")
LINK_MODES = ("-pie", "-no-pie", "-static", "-static-pie")


def write_source(directory, text, name="program.c"):
    path = Path(directory, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def compile_files(output, sources, *flags):
    """Build with -g and `flags`, without tracer's help. Returns `output`."""
    driver = "g++" if any(Path(source).suffix in (".cc", ".cpp") for source in sources) else "gcc"
    command = [driver, "-g", *map(str, sources), *map(str, flags), "-o", str(output)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stderr
    return Path(output)


def compile_text(directory, text, *flags, name="program.c"):
    """Build a program from source text; the suffix of `name` picks the language."""
    source = write_source(directory, text, name)
    return compile_files(source.with_suffix(""), [source], *flags)


def run_native(program, *arguments, stdin=b"", cwd=None, timeout=60):
    """Run on the host with an empty environment. Death by signal N gives 128+N, as in a shell."""
    result = subprocess.run(
        [str(program), *map(str, arguments)],
        input=stdin,
        capture_output=True,
        env={},
        cwd=cwd,
        timeout=timeout,
    )
    if result.returncode < 0:
        result.returncode = 128 - result.returncode
    return result


def run_cli(*arguments, stdin=b"", cwd=ROOT, env=None, timeout=300):
    """Run `tracer ARGUMENTS` in a new process. Its output is bytes; a traceback fails the test."""
    result = subprocess.run(
        [TRACER, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        env=os.environ | (env or {}),
        cwd=cwd,
        timeout=timeout,
    )
    assert b"Traceback (most recent" not in result.stderr, result.stderr.decode(errors="replace")
    return result
