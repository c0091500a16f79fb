"""tracer patches a Unicorn of its own, and refuses one that it cannot prove fit."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import pytest
from unicorn import unicorn_const, x86_const

import tracer
from tests.support.programs import compile_text, run_cli
from tracer.machine import emulator, library, proof
from tracer.machine.cpu_state import CpuState
from tracer.machine.emulator import Hook, Register
from tracer.machine.instructions import host_code

UNICORN = Path(find_spec("unicorn").origin).with_name("lib") / "libunicorn.so.2"
VENDOR = r"""#include <cpuid.h>
#include <stdio.h>
int main(void) { unsigned a, b, c, d; __cpuid(0, a, b, c, d); printf("%.4s", (char *)&b); }"""
OTHER_ENGINE = """
import ctypes, sys, tracer

def engine():
    import unicorn
    from unicorn.unicorn_py3.unicorn import uclib
    ctypes.CDLL(uclib._name, ctypes.RTLD_GLOBAL)
    assert ctypes.CDLL("libunicorn.so.2")._handle == uclib._handle
    other = unicorn.Uc(unicorn.UC_ARCH_X86, unicorn.UC_MODE_64)
    other.mem_map(0, 4096)
    # cpuid leaf 0; fninit; fldz; fdiv st0, st0
    other.mem_write(0, bytes.fromhex("31c0 0fa2 dbe3 d9ee d8f0"))
    return other

def answers(other):
    from unicorn import x86_const as x86
    other.emu_start(0, 10)
    return [other.reg_read(r) for r in (x86.UC_X86_REG_EAX, x86.UC_X86_REG_FPSW)]

early = engine() if "before" in sys.argv else None
if "alone" not in sys.argv:
    assert tracer.run(sys.argv[1]).stdout == b"Auth"
print(answers(early or engine()))
"""
SURVIVES = """
import ctypes, sys, tracer
if "second" in sys.argv:
    tracer.run(sys.argv[1])
assert ctypes.CDLL(None).prctl(65, 1, 0, 0, 0) == 0, "PR_SET_MDWE needs Linux 6.3"
try:
    tracer.run(sys.argv[1])
except tracer.TracerError as error:
    print(error.status, error)
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_text(tmp_path_factory.mktemp("vendor"), VENDOR, "-static")


def python(script, *arguments, **env):
    command = [sys.executable, "-c", script, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, env=os.environ | env)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_another_engine_is_untouched(program):
    alone = python(OTHER_ENGINE, program, "alone")
    assert not alone.startswith("[1,"), "tracer's own highest leaf"
    assert python(OTHER_ENGINE, program, "before") == alone
    assert python(OTHER_ENGINE, program, "after") == alone


@pytest.mark.parametrize("run", ["first", "second"])
def test_a_ban_on_generated_code_is_refused_and_the_caller_lives(program, run):
    said = python(SURVIVES, program, run)
    assert said.startswith("125 this system does not let tracer generate code")
    assert "PR_SET_MDWE" in said


def test_a_build_without_a_helper_is_refused(program, tmp_path):
    data = UNICORN.read_bytes().replace(b"\0helper_fsin_x86_64\0", b"\0helper_fsiN_x86_64\0")
    # A relocation names it too, and finds it in this stand-in.
    stand_in = compile_text(tmp_path, "void helper_fsiN_x86_64(void) {}", "-shared")
    (tmp_path / UNICORN.name).write_bytes(data)
    env = {"LIBUNICORN_PATH": str(tmp_path), "LD_PRELOAD": str(stand_in)}
    result = run_cli("run", program, env=env)
    assert result.returncode == 125
    assert b"does not export helper_fsin_x86_64" in result.stderr
    assert b"unicorn==2.1.4" in result.stderr


@pytest.mark.parametrize("shift", [-8, -1, 1, 8])
@pytest.mark.parametrize("name", ["_INVALID_ADDR", "_NO_EXIT_REQUEST", "_SKIP_SYNC_PC_ON_EXIT"])
def test_a_moved_field_of_the_engine_is_refused(name, shift, monkeypatch):
    monkeypatch.setattr(emulator, name, getattr(emulator, name) + shift)
    with pytest.raises(tracer.TracerError, match="cannot use this build of Unicorn"):
        proof._prepare.__wrapped__()


@pytest.mark.parametrize("moved", [name for name, _ in CpuState._fields_[1:]])
def test_a_moved_field_of_the_state_is_refused(moved, monkeypatch):
    fields = list(CpuState._fields_)
    fields.insert([name for name, _ in fields].index(moved), ("new", emulator.c_uint64))
    monkeypatch.setattr(
        emulator, "CpuState", type("Other", CpuState.__bases__, {"_fields_": fields})
    )
    with pytest.raises(tracer.TracerError, match="cannot use this build of Unicorn"):
        proof._prepare.__wrapped__()


def test_the_room_at_each_function_is_what_the_symbols_say():
    listing = subprocess.check_output(["nm", "--defined-only", "-n", UNICORN], text=True)
    rows = [line.split() for line in listing.splitlines() if line.split()[1] in "tT"]
    following = {row[2]: int(after[0], 16) - int(row[0], 16) for row, after in pairwise(rows)}
    names = [name for name in following if name.startswith("helper_f") and name.endswith("x86_64")]
    assert len(names) > 80
    for name in names:
        assert library.room_at(library.function(name)) == following[name]
    assert library.room_at(library.function(names[0]) + 1) == 0


def test_a_helper_that_is_too_short_for_its_patch_is_refused(monkeypatch):
    """As in a build with -Os. No other helper is patched either."""
    short = library.function("helper_fwait_x86_64")
    monkeypatch.setattr(library, "room_at", lambda address: 5 if address == short else 16)
    monkeypatch.setattr(host_code.ctypes, "memmove", lambda *_: pytest.fail("it was patched"))
    with pytest.raises(tracer.TracerError, match="helper_fwait has no room"):
        host_code.replace_helpers.__wrapped__()


def test_the_numbers_are_unicorns():
    for names, module, prefix in (
        (Register, x86_const, "UC_X86_REG_"),
        (Hook, unicorn_const, "UC_HOOK_"),
    ):
        ours = {name: value for name, value in vars(names).items() if name.isupper()}
        assert ours == {name: getattr(module, prefix + name) for name in ours}


def test_libraries_outside_their_packages_are_found(program, tmp_path):
    """As Debian and conda-forge install them."""
    for name in "capstone", "unicorn":
        package = Path(find_spec(name).origin).parent
        shutil.copytree(package, tmp_path / name, ignore=shutil.ignore_patterns("lib", "include"))
        for file in package.glob("lib/*.so*"):
            (tmp_path / file.name).symlink_to(file)
    script = "import sys, tracer; print(tracer.run(sys.argv[1]).stdout)"
    places = dict.fromkeys(("PYTHONPATH", "LD_LIBRARY_PATH", "LIBCAPSTONE_PATH"), str(tmp_path))
    assert python(script, program, **places) == "b'Auth'\n"
