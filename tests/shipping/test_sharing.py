"""Traces and pages hold no path of the host, and no source of which nothing ran."""

import base64
import json
import os
import re
import zlib
from contextlib import suppress
from pathlib import Path

import pytest

import tracer
from tests.support.programs import compile_files, write_source
from tracer.cli.main import main

FILES = {
    "src/main.c": """
        #include <stdio.h>
        #include <stdlib.h>
        #include "used.h"
        #include "types.h"
        #include <found.h>
        int shared(int);
        int main(void) {
            puts(__FILE__);
            return found(used(shared((number)0)));
        }""",
    "src/never.c": "int never(void) { return 1; } /* unrun text */",
    "include/used.h": "static inline int used(int x) { return x + !__FILE__[0]; }",
    "include/types.h": "typedef int number; static inline void f(void) {} /* unrun text */",
    "elsewhere/found.h": "static inline int found(int x) { return x + !__FILE__[0]; }",
    "lib/shared.c": "int shared(int x) { return x; }",
}


@pytest.fixture
def home(tmp_path, monkeypatch):
    home = tmp_path / "private home"
    for name, text in FILES.items():
        write_source(home, text + "\n", name)
    compile_files(home / "lib/libshared.so", [home / "lib/shared.c"], "-shared", "-fPIC", "-g0")
    monkeypatch.setenv("CPATH", str(home / "elsewhere"))
    monkeypatch.chdir(home / "src")
    return home


def build(home):
    flags = [f"-I{home}/include", f"-L{home}/lib", "-lshared", f"-Wl,-L{home}/lib"]
    return [str(home / "src/main.c"), str(home / "src/never.c"), *flags]


def unpacked(path):
    """A file's text, and everything that is deflated within it."""
    parts = [Path(path).read_bytes()]
    for text in re.findall(rb"[A-Za-z0-9+/]{16,}={0,2}", parts[0]):
        with suppress(ValueError, zlib.error):
            parts.append(zlib.decompress(base64.b64decode(text)))
    return b"\n".join(parts)


@pytest.mark.parametrize(
    "command",
    [
        "run -o out.jsonl",
        "run -O2 -flto -o out.jsonl",
        "view -o out.html",
        "diff --right=-O1 -o out.html",
    ],
)
def test_no_host_path_and_no_unrun_source(home, command):
    assert main([*command.split(), *build(home)]) == 0
    held = unpacked(command.split()[-1])
    assert b"found(used(shared(" in held
    assert not re.findall(rb"private home|/tracer-|unrun text", held)


@pytest.mark.parametrize("flag", ["--coverage", "-gsplit-dwarf"])
def test_the_directory_of_the_build_is_not_named(home, flag):
    assert main(["run", *build(home), flag, "-o", "out.jsonl"]) == 0
    assert not re.findall(rb"private home|/tracer-", unpacked("out.jsonl"))


def test_a_diff_page_names_its_targets_without_their_directories(home):
    old, new = (write_source(home, f"int main(void) {{ return {n}; }}", f"v{n}.c") for n in (0, 1))
    assert main(["diff", str(old), "--against", str(new), "-o", "out.html"]) == 0
    held = unpacked("out.html")
    assert b"v1.c" in held and b"private home" not in held


def test_a_stored_notice_names_a_refused_file_without_its_directory(home):
    text = """
        #include <stdio.h>
        int main(void) { char path[999]; return !fopen(fgets(path, sizeof path, stdin), "r"); }"""
    secret = home / "lib/shared.c"
    trace = tracer.run(write_source(home / "src", text), stdin=str(secret), detail="frames")
    assert str(secret) in trace.recording.notes[0]
    trace.save("out.jsonl")
    assert b"private home" not in unpacked("out.jsonl")
    assert "…/shared.c" in tracer.load("out.jsonl").recording.notes[0]


def test_sources_that_are_left_out_still_tell_builds_apart(home):
    main(["run", *build(home), "-o", "out.jsonl"])
    program = json.loads(Path("out.jsonl").read_text().splitlines()[-2])
    assert sorted(map(os.path.basename, program["sources"])) == ["found.h", "main.c", "used.h"]
    assert sorted(map(os.path.basename, program["other_sources"])) == ["never.c", "types.h"]
    main_c, never_c, *flags = build(home)
    same = tracer.run(main_c, never_c, flags=[*flags, "-O1"])
    assert tracer.diff(tracer.load("out.jsonl"), same).left.label == "-O0"
    Path(never_c).write_text("int never(void) { return 2; }\n")
    changed = tracer.run(main_c, never_c, flags=[*flags, "-O1"])
    assert tracer.diff(tracer.load("out.jsonl"), changed).left.label == "left -O0"
