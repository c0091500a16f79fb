"""The same words build the same program for tracer as for gcc."""

import re
import subprocess
from pathlib import Path

import pytest

import tracer
from tests.support.programs import compile_files, run_native, write_source
from tracer.build.flags import split_flags, takes_value
from tracer.cli.main import main
from tracer.errors import UsageError

FILES = {
    "main.c": "#ifndef N\n#define N 0\n#endif\nint hooked, pick(void);\n"
    "int main(void) { return N + hooked + pick(); }",
    "hook.c": "extern int hooked; __attribute__((constructor)) void h(void) { hooked = 40; }",
    "one.c": "int pick(void) { return 1; }",
    "two.c": "int pick(void) { return 2; }",
    "pick.txt": "int pick(void) { return sizeof 'a'; }",
    "cxx.txt": "extern \"C\" int pick() { return sizeof 'a'; }",
    "in c/n.h": "#define N 16\n",
    "outer": "\ufeff-O1\r\n@inner two.c\r\n",
    "inner": "-I 'in c' -include n.h",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("project")
    for name, text in FILES.items():
        write_source(directory, text, name)
    for name in ("hook", "one", "two"):
        member = compile_files(directory / f"{name}.o", [directory / f"{name}.c"], "-c")
        subprocess.run(["ar", "rc", directory / f"lib{name}.a", member], check=True)
    return directory


@pytest.fixture(autouse=True)
def in_project(project, monkeypatch):
    monkeypatch.chdir(project)


def status_of(line):
    return main(["run", *line.split(), "--detail", "frames", "--depth", "1"])


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("main.c -Wl,--whole-archive libhook.a -Wl,--no-whole-archive libone.a", 41),
        ("-Xlinker --whole-archive libhook.a -Xlinker --no-whole-archive main.c one.c", 41),
        ("main.c -L. -ltwo libone.a", 2),
        ("main.c libone.a -L . -l two", 1),
        ("main.c -x c++ cxx.txt", 1),
        ("-xc pick.txt -x none main.c libhook.a", 4),
        ("main.c one.c --define-macro N=8 --optimize=2 --std c11 --all-warnings --static", 9),
        ("main.c --library-directory=. --force-link h -lhook -lone --param max-unroll-times=2", 41),
        ("main.c one.c -iprefix ./ -iwithprefix in -A a=b -z now -Xlinker --entry=_start", 1),
    ],
)
def test_as_gcc_does(line, status):
    subprocess.run(["gcc", *line.split(), "-o", "native"], check=True)
    assert run_native("./native").returncode == status == status_of(line)


def test_response_files_hold_flags_and_files():
    assert status_of("main.c @outer") == tracer.run("main.c", flags="@outer").status == 18


def test_files_among_the_flags_keep_their_places():
    flags = "-Wl,--whole-archive libhook.a -Wl,--no-whole-archive -L. -ltwo libone.a"
    assert tracer.run("main.c", flags=flags).status == 42


def test_a_language_given_last_is_for_the_targets():
    write_source(".", "int main(void) { return 3; }", "main.txt")
    assert tracer.run("main.txt", flags="-x c").status == 3


@pytest.mark.parametrize(
    ("text", "problem"), [("@bad", "includes itself"), ("'open", "quot"), ("@gone", "cannot read")]
)
def test_bad_response_files(text, problem):
    Path("bad").write_text(text)
    with pytest.raises(UsageError, match=problem):
        split_flags(["@bad"])


def test_every_option_of_gcc_s_with_a_separate_argument_is_known():
    listed = subprocess.check_output(["gcc", "--help=separate"], text=True)
    options = set(re.findall(r"^  (-[-\w]+)", listed, re.M))
    # These are for other languages, are joined in practice, or name an output.
    options -= {"-Hd", "-Hf", "-Xf", "-J", "-fintrinsic-modules-path", "-gnatO", "--dump"}
    options -= {"-MD", "-MMD", "--write-dependencies", "--write-user-dependencies"}
    options -= {"-o", "--output", "--output-pch"}
    assert len(options) > 30
    assert [option for option in options if not takes_value(option)] == []
