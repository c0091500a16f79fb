"""`tracer frames` and `tracer stack`, as typed."""

import json
from xml.etree import ElementTree

import pytest

import tracer
from tests.support.programs import SAMPLES, compile_files, run_cli, write_source
from tracer.binary.elf import load_image
from tracer.binary.sources import find_sources

ADD = SAMPLES / "add.c"


def svg_texts(text):
    return [node.text for node in ElementTree.fromstring(text).iter() if node.tag.endswith("text")]


def test_a_stored_trace_gives_the_same_reports(tmp_path):
    stored = tmp_path / "add.parquet"
    tracer.run(ADD, flags="-m32", output=stored)
    live = run_cli("frames", ADD, "-m32", "--json")
    assert live.stdout == run_cli("frames", stored, "--json").stdout
    add = json.loads(live.stdout)["functions"][1]
    assert {"name": "add", "size": 24, "convention": "cdecl"}.items() <= add.items()
    slot = {"offset": -12, "size": 4, "role": "local", "name": "result", "type": "int"}
    assert slot.items() <= add["slots"][4].items()
    assert run_cli("stack", stored, "--at", "add").stdout.decode().rstrip() == repr(
        tracer.stack(ADD, flags="-m32", at="add")
    )
    thin = run_cli("stack", stored, "--at", "add.c:11")
    assert thin.returncode == 125 and b"--detail steps" in thin.stderr


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["frames", ADD, "--function", "missing"], 125),
        (["frames", ADD, "-o", "picture.png"], 2),
        (["frames", ADD, "--max-steps", "100"], 124),
        (["stack", ADD, "--at", "add", "--max-steps", "100"], 124),
        (["stack", ADD, "--at", "#"], 2),
        (["frames", SAMPLES / "huge_array.c"], 0),
    ],
)
def test_statuses(words, status):
    result = run_cli(*words)
    assert result.returncode == status and result.stderr


def test_users_text_stays_text(tmp_path):
    text = 'int main(void) { const char *s = "</text>&\\n"; char t[] = "a\\033[2J"; return 0; }'
    source, picture = write_source(tmp_path, text, "a <b> \x1b.c"), tmp_path / "stack.svg"
    assert run_cli("stack", source, "--at", "main", "-o", picture).stdout == b""
    assert '"</text>&\\n"' in svg_texts(picture.read_text())
    assert "\x1b" not in repr(tracer.stack(source, at="main"))


def test_results_show_as_pictures_in_a_notebook():
    frames = tracer.frames(ADD, flags="-m32")
    assert {"main", "add"} <= set(svg_texts(frames._repr_svg_()))
    assert {"[ebp-4]", "int result"} <= set(svg_texts(frames["add"]._repr_svg_()))


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_a_built_program_brings_its_sources_and_nothing_else(version, tmp_path):
    header = write_source(tmp_path, "static int one(void) { return 1; }", "include/one.h")
    write_source(tmp_path, "not source", "notes.txt")
    text = f"""#include <stdio.h>
    #include "include/one.h"
    int main(void) {{ FILE *out = stdout; return one(); }}
    #line 1 "{tmp_path}/notes.txt"
    int other(void) {{ return 2; }}
    """
    source = write_source(tmp_path, text)
    program = compile_files(tmp_path / "program", [source], version)
    assert set(find_sources(load_image(program), program)[0].values()) == {source, header}
    traced = tracer.run(program).program
    line = traced.line_at(next(f.start for f in traced.functions if f.name == "one"))
    assert traced.source_lines(line.file)[line.line - 1].startswith("static int one")


@pytest.mark.parametrize("section", ["info", "abbrev", "line", "loclists", "str"])
def test_damaged_debug_information_costs_only_names(section, tmp_path):
    program = compile_files(tmp_path / "program", [SAMPLES / "struct_by_value.c"], "-O1")
    sizes = [layout.size for layout in tracer.frames(program)]
    image = load_image(program)
    place, data = image.section(f".debug_{section}"), bytearray(image.data)
    for at in range(place.offset + 14, place.offset + place.size, 23):
        data[at] ^= 0x5A
    program.write_bytes(data)
    trace = tracer.run(program)
    assert [layout.size for layout in tracer.frames(trace)] == sizes
    assert "grow" in repr(tracer.stack(trace, at="grow"))


def test_a_long_template_leaves_room_for_the_name(tmp_path):
    source = """
    template <class... T> struct several_of_them { int cell; };
    using pair = several_of_them<unsigned long long, unsigned long long>;
    int main() { several_of_them<pair, pair> wanted{}; return wanted.cell; }
    """
    drawn = repr(tracer.frames(write_source(tmp_path, source, "program.cc")))
    assert "<…>" in drawn and "> wanted" in drawn
