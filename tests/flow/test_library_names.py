"""Functions of the stripped loader and libc get the names that their debug symbols give them."""

import subprocess
from pathlib import Path

import pytest

import tracer
from tests.support.programs import BITS, compile_files, compile_text, write_source
from tracer.binary.elf import load_image

PROGRAMS = Path(__file__).with_name("programs")
LANDMARKS = {
    *("_dl_start", "_dl_init", "_dl_runtime_resolve", "_dl_fixup", "__libc_start_call_main"),
    *("start_thread", "__vfprintf_internal", "__run_exit_handlers"),
    "__pthread_kill_implementation",
}


def debug_symbols(library):
    """(address, name) pairs from Debian's libc6-dbg."""
    image = load_image(Path("/lib/x86_64-linux-gnu", library))
    build_id = image.contents(image.section(".note.gnu.build-id"))[16:].hex()
    path = f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    rows = subprocess.check_output(["nm", "--defined-only", path], text=True).splitlines()
    return [(int(row.split()[0], 16), row.split()[2]) for row in rows]


@pytest.mark.parametrize("bits", BITS)
def test_landmarks_are_named_once_each(bits):
    program = tracer.run(PROGRAMS / "callbacks.c", flags=[bits], detail="frames").program
    found = [function for function in program.functions if function.name in LANDMARKS]
    assert sorted(function.name for function in found) == sorted(LANDMARKS)
    for function in found if bits == "-m64" else ():
        module = program.modules[function.module]
        start = function.start - module.bias
        names = [name for address, name in debug_symbols(module.name) if address == start]
        assert any(name.startswith(function.name) for name in names), (function.name, names)


def test_i386_thunks_are_named():
    trace = tracer.run(PROGRAMS / "callbacks.c", flags="-m32 -s", detail="frames")
    assert {f.name for f in trace.program.functions if f.end - f.start == 4} >= {
        f"__x86.get_pc_thunk.{register}" for register in ("ax", "bx", "si")
    }
    assert all(call.parent is None for call in trace.calls("_start"))


@pytest.mark.parametrize("bits", BITS)
def test_an_ifuncs_resolver_is_not_a_call_of_it(bits):
    trace = tracer.run(PROGRAMS / "ifuncs.c", flags=[bits], detail="frames")
    assert trace.calls("strlen.resolver")
    assert [call.parent.name for call in trace.calls("strlen")] == ["main", "main"]


@pytest.mark.parametrize("bits", BITS)
@pytest.mark.parametrize("binding", ["RTLD_NOW", "RTLD_LAZY"])
def test_two_plugins_may_define_one_name(tmp_path, bits, binding):
    plugin = write_source(tmp_path, "int helper() { return 1; } int run() { return helper(); }")
    for name in ("a.so", "b.so"):
        compile_files(tmp_path / name, [plugin], bits, "-shared", "-fPIC")
    text = f"""
        #include <dlfcn.h>
        int main(int argc, char **argv) {{
            while (*++argv)
                ((int (*)(void))dlsym(dlopen(*argv, {binding}), "run"))();
        }}"""
    trace = tracer.run(
        compile_text(tmp_path, text, bits, name="host.c"),
        args=[tmp_path / "a.so", tmp_path / "b.so"],
        allow_read=[tmp_path],
    )
    helpers = [f for f in trace.program.functions if f.name == "helper"]
    assert [trace.program.modules[f.module].name for f in helpers] == ["a.so", "b.so"]
