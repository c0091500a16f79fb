import re
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.programs import BITS, SAMPLES, compile_files
from tracer.binary.elf import Image, load_image
from tracer.binary.symbols import Symbols
from tracer.binary.usercode import UserCode
from tracer.errors import TracerError


@pytest.fixture(scope="module", params=BITS)
def program(request, tmp_path_factory):
    return compile_files(tmp_path_factory.mktemp("elf") / "add", [SAMPLES / "add.c"], request.param)


def patched(data, offset, replacement):
    return data[:offset] + replacement + data[offset + len(replacement) :]


def test_headers_agree_with_readelf(program):
    image = load_image(program)
    report = subprocess.check_output(["readelf", "-lW", program], text=True)
    loads = [line.split() for line in report.splitlines() if line.startswith("  LOAD")]
    assert [(s.offset, s.address, s.file_size, s.size) for s in image.segments] == [
        tuple(int(row[column], 16) for column in (1, 2, 4, 5)) for row in loads
    ]
    assert [segment.protection for segment in image.segments] == [1, 5, 1, 3]
    assert f"Entry point {image.entry:#x}\n" in report
    assert f"interpreter: {image.interpreter}]" in report
    assert image.program_headers.address == int(re.search(r"PHDR +\S+ (\S+)", report)[1], 16)
    assert image.relocatable
    assert not image.executable_stack


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "not an ELF"),
        (lambda data: data[:30], "truncated or damaged"),
        (lambda data: data[:200], "truncated or damaged"),
        (lambda data: data[:5000], "past the end of the file"),
        (lambda data: patched(data, 18, b"\x28\0"), "built for ARM"),
        (lambda data: patched(data, 18, b"\xb7\0"), "built for AARCH64"),
        (lambda data: patched(patched(data, 4, b"\1"), 18, b"\x3e\0"), "built for x32"),
        (lambda data: patched(data, 16, b"\1\0"), "object file"),
        (lambda data: patched(data, 16, b"\4\0"), "core dump"),
    ],
)
def test_refusals(program, damage, message):
    with pytest.raises(TracerError, match=message) as caught:
        Image(damage(program.read_bytes()), "victim")
    assert "victim" in caught.value.cause
    assert caught.value.fix


def test_missing_file():
    with pytest.raises(TracerError, match="No such file"):
        load_image(Path("no/such/program"))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(-3500, 1800), st.binary(min_size=1, max_size=8)), max_size=8))
def test_damage_gives_an_answer_or_a_refusal(program, edits):
    data = program.read_bytes()
    for offset, replacement in edits:
        data = patched(data, offset % len(data), replacement)
    try:
        symbols = Symbols(Image(data, "mutant"))
    except TracerError:
        return
    user = UserCode(symbols)
    symbols.import_slots()
    for function in symbols.functions():
        assert user.owns(function) in (True, False)
        assert symbols.locate(function.start) or function.end <= function.start
        symbols.plt_target(function.start)
        symbols.object_at(function.start)
        symbols.exports(function.name)
