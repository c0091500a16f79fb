import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.programs import BITS, SAMPLES, compile_files, run_native, write_source
from tracer.binary.elf import load_image
from tracer.binary.symbols import Symbols
from tracer.build.compile import Recipe, built
from tracer.build.flags import split_flags
from tracer.build.toolchain import CompileError
from tracer.errors import TracerError, UsageError

PROJECT = {
    "main.c": '#include <assert.h>\n#include "./near.h"\n#include "far.h"\nint seven(void);\n'
    "int main(void) { assert(near() + far() == seven()); return !__TIME__[0]; }\n",
    "near.h": "static int near(void) { return 3; }\n",
    "inc/far.h": "static int far(void) { return 4; }\n",
    "sub/seven.s": '.globl seven\nseven: mov $7, %eax\nl: ret\n.section .note.GNU-stack,""\n',
}


@pytest.fixture(autouse=True)
def in_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def recipe(*words, **options):
    flags, files = split_flags(words)
    return Recipe(tuple(map(Path, files)), flags, **options)


def build_project(prefix, *flags):
    sources = (Path(prefix, "main.c"), Path(prefix, "sub/seven.s"))
    with built(Recipe(sources, ("-I", f"{prefix}/inc/", *flags))) as result:
        assert run_native(result.path).returncode == 0
        assert set(result.sources) == set(PROJECT)
        assert all(path.is_file() for path in result.sources.values())
        return result.path.read_bytes(), result.flags


@pytest.mark.parametrize("flags", [(), ("-m32", "-O2", "-g3")])
def test_the_same_bytes_from_anywhere(tmp_path, monkeypatch, flags):
    places = ["one", "a b/$two#", "-dash", "@at", "café"]
    for place in places:
        for name, text in PROJECT.items():
            write_source(tmp_path / place, text, name)
    before = set(tmp_path.rglob("*"))
    results = {build_project(place, *flags) for place in (*places, tmp_path / "one")}
    monkeypatch.chdir("one")
    monkeypatch.setenv("LD_RUN_PATH", "/leak")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "café"))
    results.add(build_project(".", *flags))
    monkeypatch.chdir("sub")
    results.add(build_project("..", *flags))
    assert len(results) == 1
    assert bytes(tmp_path) not in results.pop()[0]
    assert set(tmp_path.rglob("*")) == before


def test_debug_information_spells_the_names_of_built_sources(tmp_path):
    for name, text in PROJECT.items():
        write_source("project", text, name)
    with built(recipe("project/main.c", "project/sub/seven.s", "-Iproject/inc")) as result:
        for function, name in (("main", "main.c"), ("far", "inc/far.h"), ("seven", "sub/seven.s")):
            address = hex(Symbols(load_image(result.path)).find(function).start)
            where = subprocess.check_output(["addr2line", "-e", result.path, address], text=True)
            assert Path(where.partition(":")[0]) == Path(name)
            assert result.sources[name] == Path("project", name)


@pytest.mark.parametrize("name", ["-a.c", "@a.c", "a b.c", "a.s", "a.S", "a.C", "a.cpp"])
def test_files_as_people_save_them(name):
    if name.endswith(("s", "S")):
        text = b'.globl main\r\nmain: mov $7, %eax /* \xe9 */\r\nret\r\n.section .note.GNU-stack,""'
    else:
        text = b"/* caf\xe9 */\r\nint main(void) { return 7; }"
    Path(name).write_bytes(b"\xef\xbb\xbf" + text + b"\r\n")
    with built(recipe(name)) as result:
        assert run_native(result.path).returncode == 7
        assert result.sources == {name: Path(name)}


def test_defaults_yield_and_a_library_typed_early_still_links():
    write_source(".", "#include <math.h>\nint main(int c, char **v) { return exp(c); }", "e.c")
    with built(recipe("-lm", "-static", "e.c", "-m32", "-Os")) as result:
        assert result.flags == ("-g", "-lm", "-static", "-m32", "-Os")
        assert result.compiler.startswith("gcc")
        assert run_native(result.path).returncode == 2


def test_split_flags():
    line = "run -m32 a.c -I inc -D X -o t.jsonl --param a=1 --all -h --entry f -lm -- -O2"
    flags, rest = split_flags(line.split())
    assert " ".join(flags) == "-m32 -I inc -D X --param a=1 -lm"
    assert " ".join(rest) == "run a.c -o t.jsonl --all -h --entry f -- -O2"
    with pytest.raises(UsageError, match="-I needs a value"):
        split_flags(["a.c", "-I"])


def test_diagnostics_are_gccs_own():
    write_source("dir", "int main(void) { return missing; }\n", "bad.c")
    own = subprocess.run(["gcc", "-c", "dir/bad.c"], capture_output=True, text=True).stderr
    with pytest.raises(CompileError) as caught, built(recipe("dir/bad.c")):
        pass
    assert caught.value.diagnostics == own
    assert own in str(caught.value)


@pytest.mark.parametrize("flag", ["-c", "-S", "-E", "-shared", "-mx32", "-fsanitize=address"])
def test_flags_that_cannot_run_are_named(flag):
    with pytest.raises(TracerError, match=flag), built(Recipe((SAMPLES / "add.c",), (flag,))):
        pass


def test_missing_tools_get_install_lines(tmp_path):
    hello = str(SAMPLES / "sum_printf.c")
    with pytest.raises(TracerError, match="pacman"), built(recipe(hello, compiler="no-gcc")):
        pass
    # Without multilib, gcc finds stdio.h but not the headers for i386 that it includes.
    shutil.copy("/usr/include/stdio.h", tmp_path)
    without = recipe(hello, "-m32", "-nostdinc", "-I.")
    with pytest.raises(CompileError) as caught, built(without):
        pass
    for package in ("gcc-multilib", "glibc-devel.i686", "lib32-glibc"):
        assert package in caught.value.fix


@pytest.mark.parametrize("bits", BITS)
def test_entry_keeps_an_unused_static_function(bits):
    write_source(".", '#include <stdio.h>\nstatic int f(int a) { return printf("%d", a); }', "f.c")
    with built(recipe("f.c", bits, "-O2", "-Wall", "-Werror", entry="f")) as result:
        symbols = Symbols(load_image(result.path))
        assert symbols.locate(symbols.find("f").start).name == "f"
        assert b"tracer-" not in result.path.read_bytes()
    with pytest.raises(CompileError, match="--entry"), built(recipe("f.c", bits)):
        pass


def test_nostdlib_starts_at_main():
    with built(Recipe((SAMPLES / "bare_main.c",), ("-nostdlib",))) as result:
        image = load_image(result.path)
        assert (image.entry, result.diagnostics) == (Symbols(image).find("main").start, "")


@pytest.mark.parametrize("words", [["lib/libseven.so"], ["-Llib", "-lseven"]])
@pytest.mark.parametrize("soname", [[], ["-Wl,-soname,libseven.so.1"]])
def test_shared_libraries_are_found_by_name(tmp_path, words, soname):
    source = write_source("lib", "int seven(void) { return 7; }", "seven.c")
    compile_files("lib/libseven.so", [source], "-shared", *soname)
    write_source(".", "int seven(void); int main(void) { return seven(); }", "main.c")
    with built(recipe("main.c", *words)) as result:
        for library in result.libraries:
            shutil.copy(library, tmp_path)
        shutil.rmtree("lib")
        assert subprocess.run([result.path], env={"LD_LIBRARY_PATH": "."}).returncode == 7
