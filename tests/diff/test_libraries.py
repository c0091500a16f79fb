"""The table of what grew and shrank, and what it is made from: runs, code, data and revisions."""

import json
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import tracer
from tests.support.programs import TRACER, compile_files, compile_text, write_source
from tracer.cli.main import main

FILLERS = "".join(f"int filler{n}(int n) {{ return n + {n}; }}\n" for n in range(12))
LIBRARY = f"""
#include "sizes.h"
{FILLERS}
int use(char *room) {{ return *room = 0; }}
int inner(void) {{ char room[INNER]; return use(room); }}
int outer(void) {{ return inner() + 1; }}
int thrifty(void) {{ char room[THRIFTY]; return use(room); }}
int idle(void) {{ char room[IDLE]; return use(room); }}
"""
DRIVER = "int outer(void), thrifty(void); int main(void) { outer(); return thrifty(); }\n"
OLD = "enum { INNER = 16, THRIFTY = 512, IDLE = 32 };\n"
NEW = "enum { INNER = 2064, THRIFTY = 256, IDLE = 96 };\n"
BUILD = "driver.c", "src/library.c", "-Iinclude"


def command(capfd, *words):
    status = main(["diff", *map(str, words)])
    return status, *capfd.readouterr()


def growths(changes):
    return [(change.name, change.frame_growth, change.peak_growth) for change in changes]


def git(*words, cwd="."):
    who = "-c", "user.name=test", "-c", "user.email=test@localhost"
    return subprocess.check_output(["git", *who, *words], cwd=cwd, stderr=subprocess.STDOUT)


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """Two builds of a shared library, each with its test."""
    directories = [tmp_path_factory.mktemp(name) for name in ("old", "new")]
    for directory, sizes in zip(directories, (OLD, NEW), strict=True):
        write_source(directory, sizes, "sizes.h")
        source, flags = write_source(directory, LIBRARY, "library.c"), ("-shared", "-fPIC")
        compile_files(directory / "libroom.so", [source], *flags, "-Wl,-z,now")
        linking = f"-L{directory}", "-lroom", "-Wl,-z,now,-rpath,$ORIGIN"
        compile_text(directory, DRIVER, *linking, name="driver.c")
    return directories


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """The work tree has changed a header since its one commit."""
    monkeypatch.chdir(tmp_path)
    write_source(".", LIBRARY, "src/library.c")
    write_source(".", DRIVER, "driver.c")
    write_source(".", OLD, "include/sizes.h")
    write_source(".", "include export-ignore\n", ".gitattributes")
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "Start")
    write_source(".", NEW, "include/sizes.h")


def test_a_library_opens_with_what_grew_and_why(versions):
    result = tracer.diff(*(directory / "driver" for directory in versions))
    assert growths(result.overview.grew) == [
        ("inner", 2048, 2048),
        ("outer", 0, 2048),
        ("main", 0, 2064 + 16 - 512),
        ("idle", 64, 0),
    ]
    assert growths(result.overview.shrank) == [("thrifty", -256, -256)]
    lines = repr(result).splitlines()
    assert max(map(len, lines)) <= 80 and "4 of 18 functions grew" in " ".join(lines)
    first = next(number for number, line in enumerate(lines) if line.startswith("Grew"))
    assert [line.split()[0] for line in lines[first + 1 : first + 5 : 2]] == ["inner", "outer"]
    assert lines[first + 2 : first + 5 : 2] == [
        "  char room[16] became char room[2064]",
        "  mostly in inner",
    ]
    assert "idle *" in repr(result) and "idle (never ran)" in result.to_text("full")
    html = MarkdownIt("commonmark").enable("table").render(result.to_markdown())
    assert "<td>idle *</td>" in html and "<td>mostly in <code>inner</code></td>" in html
    idle = next(each for each in result.to_json()["functions"] if each["name"] == "idle")
    assert (idle["ran"], idle["status"], idle["right"]["calls"]) == (False, "changed", 0)
    assert (idle["right_frame"] - idle["left_frame"], idle["right_peak"]) == (64, None)


def test_shared_libraries_are_compared_with_no_run(versions, capfd, tmp_path):
    libraries = [directory / "libroom.so" for directory in versions]
    status, out, _ = command(capfd, *libraries)
    assert status == 0 and "Nothing ran" in out and "peak" not in out and "*" not in out
    report = json.loads(command(capfd, *libraries, "--json", "--summary")[1])
    assert (report["ran"], report["left"]["peak"]) == (False, None)
    assert [each["name"] for each in report["functions"][:3]] == ["inner", "idle", "thrifty"]
    assert "char room[2064]" in command(capfd, *libraries, "--function", "inner")[1]
    # Each form must be known for tracer's own, or it could be written only once.
    for name in "a.txt", "a.md", "a.json":
        for extent in [], ["--full"], ["--function", "use"], ["--summary"], []:
            assert command(capfd, *libraries, *extent, "-o", tmp_path / name) == (0, "", "")


def test_firmware_is_compared_with_no_run():
    source = Path(__file__).parents[1] / "frames/library.c"
    result = tracer.diff(source, cc="arm-none-eabi-gcc", flags="-Os")
    assert not result.ran and result["nothing"].summary.startswith("shrank from 4 to 0 bytes")
    assert result["six"].variables[0].fates == ("stack", "register")
    assert "Nothing ran" in repr(result) and "whole run" not in result.to_markdown()


def test_two_data_directories(versions, capfd, tmp_path):
    data = tmp_path / "old", tmp_path / "new"
    for build, directory in zip(versions, data, strict=True):
        subprocess.run([TRACER, "exec", "--data", directory, build / "driver"], check=True)
    ran = tracer.diff(*(directory / "driver" for directory in versions)).overview
    result = tracer.diff_data(*data)
    assert growths(result.grew + result.shrank) == growths(
        c for c in ran.grew + ran.shrank if c.ran
    )
    assert result.peaks == ran.peaks
    status, out, _ = command(capfd, *data)
    assert status == 0 and "new char room[2064]" in out and "mostly in inner" in out
    assert command(capfd, data[0], "--against", data[1])[1] == out
    assert command(capfd, *data, "-O2")[0] == command(capfd, data[0])[0] == 2
    assert command(capfd, data[0], tmp_path)[0] == 125


def test_a_revision_is_built_from_its_own_headers_and_nothing_is_touched(repository, capfd):
    write_source(".", "int added(void) { return 1; }\n", "src/added.c")
    git("add", "src/added.c")
    # A generated header, which leads back to a tracked one.
    write_source(".", '#include "../include/sizes.h"\n', "build/sizes.h")
    files = [path for path in Path().rglob("*") if path.is_file()]
    before = [(path.read_bytes(), path.stat().st_mtime_ns) for path in files]
    words = "src/added.c", *BUILD[:2], "-Ibuild", "--against", "HEAD", "--json", "--summary"
    report = json.loads(command(capfd, *words)[1])
    assert (report["left"]["label"], report["right"]["label"]) == ("HEAD", "work tree")
    functions = {function["name"]: function for function in report["functions"]}
    assert functions["inner"]["right_frame"] - functions["inner"]["left_frame"] == 2048
    assert functions["added"]["left_frame"] is None
    assert files == [path for path in Path().rglob("*") if path.is_file()]
    assert before == [(path.read_bytes(), path.stat().st_mtime_ns) for path in files]


def test_a_revision_serves_from_a_subdirectory_and_with_no_main(repository, monkeypatch):
    monkeypatch.chdir("src")
    result = tracer.diff("library.c", flags="-I../include", against="HEAD")
    assert growths(result.overview.grew) == [("inner", 2048, 0), ("idle", 64, 0)]


def test_a_revision_that_cannot_be_built_rightly_is_refused(repository, capfd, monkeypatch):
    status, _, err = command(capfd, *BUILD, "--against", "no-such-branch")
    assert status == 125 and "neither a file nor a git revision" in err
    monkeypatch.setenv("CPATH", str(Path("include").absolute()))
    status, _, err = command(capfd, *BUILD[:2], "--against", "HEAD")
    assert status == 125 and "sizes.h from the work tree" in err
    write_source(".", "broken", "driver.c")
    git("commit", "-qam", "Break")
    write_source(".", DRIVER, "driver.c")
    status, _, err = command(capfd, *BUILD, "--against", "HEAD")
    assert status == 125 and "HEAD:driver.c:1" in err


def test_every_program_of_a_run_is_compared(tmp_path):
    launcher = """
        #include <unistd.h>
        int main(void) { execl("%s", "helper", (char *)0); return 1; }"""
    helper = "int work(void) { volatile char room[%d] = {0}; return *room; } int main() { work(); }"
    launchers = []
    for name, size in ("old", 256), ("new", 512):
        program = compile_text(tmp_path / name, helper % size, name="helper.c")
        launchers.append(compile_text(tmp_path / name, launcher % program, name="launcher.c"))
    result = tracer.diff(*launchers, allow_read=[tmp_path])
    assert [(pair.program, pair.name) for pair in result.pairs] == [
        ("launcher", "main"),
        ("helper", "main"),
        ("helper", "work"),
    ]
    assert growths(result.overview.grew)[0] == ("work", 256, 256)
    assert "work (helper)" in repr(result)


def test_idle_functions_are_passed_over_only_if_their_code_is_the_same(tmp_path):
    """The two sizes differ in one byte, after a byte that is also the opcode of `call`."""
    text = """
        %s
        int counter;
        __attribute__((noipa)) int use(char *room) { return counter; }
        int moved(void) { char room[8]; return use(room) + counter; }
        int jumps(void) { return use(0); }
        int grows(void) { char room[%d]; return use(room) + 1; }
        int main(void) {}"""
    old = compile_text(tmp_path, text % ("", 0x3E0), "-O2", name="old.c")
    between = "int other[9] = {1}; int first(void) { return other[1]; }"
    new = compile_text(tmp_path, text % (between, 0x7E0), "-O2", name="new.c")
    result = tracer.diff(old, new)
    assert {pair.name for pair in result.pairs if pair.has_same_code} == {"use", "moved", "jumps"}
    assert growths(result.overview.grew) == [("grows", 1024, 0), ("first", 8, 0)]
    assert "The same, and never ran: use, moved, jumps." in repr(result)
