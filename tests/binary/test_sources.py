"""A source that is not the one compiled is said to be so, and is not shown."""

import os
import subprocess

import pytest

import tracer
from tests.support.programs import BITS, SAMPLES, compile_files, write_source
from tracer.binary.elf import load_image
from tracer.binary.sources import find_sources
from tracer.notices import Topic

TEXT = """\
int main(void) {
    int slots[3] = {0};
    int kept = 1;
    slots[2 + kept] = 9;
    return kept - 1 + slots[0];
}
"""


def edited(directory, command, old, new, later):
    """A program whose source was then changed, and dated `later` seconds after it."""
    source, program = write_source(directory, TEXT, "a.c"), directory / "a"
    subprocess.run([*command.split(), "-g", "-w", "a.c", "-o", "a"], check=True, cwd=directory)
    source.write_text(TEXT.replace(old, new))
    os.utime(source, (0, program.stat().st_mtime + later))
    return program


def notices_of(program):
    found, notices = find_sources(load_image(program), program)
    return list(found), [notice.kind for notice in notices]


@pytest.mark.parametrize("later", [-60, 60])
@pytest.mark.parametrize("command", ["gcc", "gcc -gdwarf-4 -m32", "gcc -gsplit-dwarf", "clang"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("int main", "// A comment\nint main"),
        ("    slots[2", "    kept++;\n    slots[2"),
        ("    int kept = 1;\n", ""),
    ],
)
def test_lines_that_moved(tmp_path, command, old, new, later):
    assert notices_of(edited(tmp_path, command, old, new, later)) == ([], [Topic.SOURCE])


@pytest.mark.parametrize(
    ("command", "new", "expected"),
    [
        ("clang", "= 8", ([], [Topic.SOURCE])),
        ("clang", "= 9", (["a.c"], [])),
        ("gcc", "= 8", (["a.c"], [Topic.REMARK])),
    ],
)
def test_only_a_checksum_proves_a_change_that_moves_nothing(tmp_path, command, new, expected):
    assert notices_of(edited(tmp_path, command, "= 9", new, 60)) == expected


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -save-temps=obj"])
@pytest.mark.parametrize("name", ["varargs.c", "signal.c", "push_pop.S"])
def test_a_true_source_is_kept_however_it_was_saved(tmp_path, name, flags):
    source = tmp_path / name
    source.write_bytes(b"\xef\xbb\xbf" + (SAMPLES / name).read_bytes().replace(b"\n", b"\r\n"))
    program = compile_files(tmp_path / "p", [source], *flags.split())
    assert notices_of(program) == ([str(source)], [])


@pytest.mark.parametrize("bits", BITS)
def test_the_finding_stays_and_the_text_goes(tmp_path, bits):
    program = edited(tmp_path, f"gcc {bits}", "int main", "\nint main", 60)
    trace = tracer.run(program, detail="steps")
    assert [(finding.rule, finding.line) for finding in tracer.check(trace)] == [
        ("out-of-bounds", 4)
    ]
    assert trace.program.source_lines("a.c") == []
    assert trace.recording.notes[0].startswith("a.c is not the source that was compiled")
