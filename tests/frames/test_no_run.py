"""Frames from the code alone: of firmware, of libraries, and on request."""

import json
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

import tracer
from tests.support.programs import BITS, SAMPLES, compile_files, compile_text
from tracer.cli.main import main

LIBRARY = Path(__file__).with_name("library.c")
MACHINES = {
    "i386": ("gcc", "-m32", "-fno-pie"),
    "x86-64": ("gcc", "-m64"),
    "Cortex-M": ("arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb"),
    "RV32": ("riscv64-unknown-elf-gcc", "-march=rv32imac", "-mabi=ilp32"),
}


def roles(frame):
    return [(slot.role, slot.name) for slot in frame.slots]


def stack_usage(directory, *command):
    words = *command, "-fstack-usage", "-c", LIBRARY, "-o", directory / "library.o"
    subprocess.run(words, check=True)
    rows = (line.split("\t") for line in (directory / "library.su").read_text().splitlines())
    return {place.rpartition(":")[2]: (int(size), kind) for place, size, kind in rows}


@pytest.mark.parametrize("level", ["-O0", "-Os"])
@pytest.mark.parametrize("machine", MACHINES)
def test_frames_agree_with_gcc_and_are_tiled(machine, level, tmp_path):
    compiler, *flags = *MACHINES[machine], level
    frames = tracer.frames(LIBRARY, cc=compiler, flags=flags)
    stated = stack_usage(tmp_path, compiler, *flags)
    assert not frames.ran and {frame.name for frame in frames} == stated.keys()
    for frame in frames:
        size, kind = stated[frame.name]
        assert frame.grows == (kind == "dynamic"), frame.name
        # gcc for Arm leaves out the registers that are stored to join the arguments on the stack.
        joined = {"total": 16, "split": 16}.get(frame.name, 0) * (machine == "Cortex-M")
        assert frame.grows or frame.size == size + joined, frame.name
        own = [slot for slot in reversed(frame.slots) if slot.offset < 0]
        edges = [-frame.size - frame.red_zone, *(slot.end for slot in own)]
        assert edges == [*(slot.offset for slot in own), 0], frame.name
    assert {("local", "line"), ("return_address", None)} <= set(roles(frames["parse"]))
    assert "outgoing" in dict(roles(frames["parse"]))
    assert ("va_save" in dict(roles(frames["total"]))) == (machine != "i386")
    assert ElementTree.fromstring(frames.to_svg()) is not None and "not run" in frames.to_svg()


def test_a_leaf_keeps_its_return_address_in_the_register():
    frames = tracer.frames(LIBRARY, cc="arm-none-eabi-gcc", flags="-O1")
    assert frames["nothing"].slots == ()
    assert "0 bytes, aapcs, no frame pointer, return address in lr" in repr(frames["nothing"])
    assert roles(frames["six"]) == [("argument", "f"), ("argument", "e")]
    assert roles(frames["parse"])[:2] == [("return_address", None), ("saved_register", "r4")]


def test_firmware_needs_its_symbols_and_no_debug_information(tmp_path):
    path, link = tmp_path / "firmware.elf", "-Wl,--unresolved-symbols=ignore-all,--entry=0"
    command = [*MACHINES["Cortex-M"], "-O1", "-nostdlib", link, LIBRARY, "-o", path]
    subprocess.run(command, check=True)
    joined = [slot.description for slot in tracer.frames(path)["total"].slots[:4]]
    assert joined == [f"parameter from r{number}" for number in (3, 2, 1, 0)]
    subprocess.run([*command, "-s"], check=True)
    with pytest.raises(tracer.TracerError, match="is stripped"):
        tracer.frames(path)


@pytest.mark.parametrize("bits", BITS)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_code_gives_the_frame_of_a_run_that_takes_every_path(bits, level):
    trace = tracer.run(Path(__file__).with_name("spills.c"), flags=[bits, level])
    ran, read = tracer.frames(trace), tracer.frames(trace, run=False)
    assert len(ran) > 1 and ran.ran
    for frame in ran:
        assert read[frame.name].slots == frame.slots
        assert (read[frame.name].calls, read[frame.name].predicted) == (0, True)


def test_a_realigned_frame_has_room_for_the_widest_gap(tmp_path):
    text = """
        void use(void *p) {}
        void aligned(void) { _Alignas(64) char block[8]; use(block); }
        int main(int count, char **words) {
            for (int n = 1; n < 65; n += 16) { char shift[n]; use(shift); aligned(); }
        }"""
    program = compile_text(tmp_path, text)
    widest = tracer.frames(program)["aligned"].size
    assert tracer.frames(program, run=False)["aligned"].size == widest


def test_the_command_says_why_nothing_ran(tmp_path, capfd):
    shared = compile_files(tmp_path / "libsix.so", [LIBRARY], "-shared", "-fPIC")
    for words, why in {
        (shared,): "libsix.so is a shared library",
        (LIBRARY, "-static"): "there is no main",
        (LIBRARY, "--cc", "arm-none-eabi-gcc"): "tracer does not run Cortex-M code",
        (SAMPLES / "add.c", LIBRARY, "--no-run"): "no run was asked for",
    }.items():
        assert main(["frames", *map(str, words), "--json", "--not-user", "split"]) == 0
        out, err = capfd.readouterr()
        names = {function["name"] for function in json.loads(out)["functions"]}
        assert f"nothing ran, since {why}" in err and json.loads(out)["ran"] is False
        assert names - {"main", "add"} == {"nothing", "six", "parse", "total", "allocates"}


def test_a_program_that_does_not_link_is_still_an_error(capfd):
    assert main(["frames", str(SAMPLES / "add.c"), str(LIBRARY)]) == 125
    assert "undefined reference to `sink'" in capfd.readouterr().err
    assert main(["stack", str(LIBRARY)]) == 125


def test_an_entry_still_runs_sources_with_no_main(tmp_path):
    (source := tmp_path / "add.c").write_text("int add(int x, int y) { return x + y; }")
    assert tracer.frames(source, entry="add(1, 2)")["add"].calls == 1
