"""The linker's map file says which object each function came from."""

import re
import subprocess

import pytest

from tests.support.programs import BITS, compile_files, write_source
from tracer.binary.elf import load_image
from tracer.binary.symbols import Symbols
from tracer.binary.usercode import UserCode

C = """
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#define KEEP __attribute__((noipa))
volatile long long big = 1LL << 40;
KEEP int __reserved(void) { return 1; }
KEEP int abs(int x) { return x < 0 ? -x : x; }
KEEP static void bye(void) { puts("bye"); }
__attribute__((cold)) KEEP void rare(void) { puts("rare"); }
__attribute__((constructor)) void early(void) { big++; }
int main(int argc, char **argv) {
    atexit(bye);
    if (argc > 5) rare();
    return big / argc + __builtin_popcountll(big) + sin(argc) + fetestexcept(argc) + __reserved();
}
KEEP size_t strlen(const char *s) { return *s ? 1 + strlen(s + 1) : 0; }
"""
CXX = """
#include <cstdio>
#include <vector>
struct Shape { virtual ~Shape() { std::puts("gone"); } };
static Shape global;
int main(int argc, char **) {
    std::vector<int> numbers;
    try { numbers.push_back(argc); throw numbers.at(argc); } catch (...) { return 0; }
}
"""
_CODE = re.compile(r"^ \.text\S*\s+0x(\w+) +0x(\w+) \S*/mine\.o$", re.M)


def link(directory, text, name, compile_flags, link_flags):
    """The program, and the start of each function that the map gives to the user's object."""
    source = write_source(directory, text, name)
    mine = compile_files(directory / "mine.o", [source], "-c", *compile_flags)
    program, layout = directory / "program", directory / "map"
    driver = "g++" if name.endswith(".cc") else "gcc"
    command = [driver, mine, compile_flags[0], *link_flags, f"-Wl,-Map={layout}", "-o", program]
    subprocess.run(command, check=True)
    kept = layout.read_text().partition("Linker script and memory map")[2]
    ranges = [range(int(a, 16), int(a, 16) + int(n, 16)) for a, n in _CODE.findall(kept)]
    functions = Symbols(load_image(program)).functions()
    return program, {
        function.start: function.name
        for function in functions
        if any(function.start in each for each in ranges) and "pc_thunk" not in function.name
    }


def user_functions(program):
    symbols = Symbols(load_image(program))
    user = UserCode(symbols)
    return {f.start: f.name for f in symbols.functions() if user.owns(f)}, user.uncertain


@pytest.mark.parametrize("bits", BITS)
@pytest.mark.parametrize("mode", ["-pie", "-static", "-static-pie", "-shared"])
@pytest.mark.parametrize("flags", ["-O0 -g", "-O2 -g0", "-O1 -g0 -fno-asynchronous-unwind-tables"])
def test_c(tmp_path, bits, mode, flags):
    compile_flags = [bits, "-fPIC", "-fno-builtin", *flags.split()]
    program, expected = link(tmp_path, C, "p.c", compile_flags, [mode, "-lm"])
    assert {"main", "abs", "strlen", "__reserved", "rare", "early"} < set(expected.values())
    assert user_functions(program) == (expected, False)


@pytest.mark.parametrize(
    ("flags", "mode"),
    [
        ("-m64 -O0 -g0", "-static"),
        ("-m32 -O2 -g", "-static"),
        ("-m32 -O0 -g0", "-pie"),
        ("-m64 -O2 -g0", "-static-libstdc++"),
    ],
)
def test_cxx(tmp_path, flags, mode):
    program, expected = link(tmp_path, CXX, "p.cc", flags.split(), [mode])
    assert user_functions(program) == (expected, False)


@pytest.mark.parametrize("bits", BITS)
@pytest.mark.parametrize("mode", ["-pie", "-no-pie", "-static", "-static-pie"])
def test_stripped(tmp_path, bits, mode):
    text = "__attribute__((noipa)) int f(int x) { return x; } int main(int c) { return f(c) - 1; }"
    program, expected = link(tmp_path, text, "p.c", [bits, "-O2"], [mode])
    subprocess.run(["strip", program], check=True)
    found, uncertain = user_functions(program)
    assert found.keys() == expected.keys()
    assert uncertain == ("static" in mode)


@pytest.mark.parametrize("mode", ["-pie", "-static"])
def test_a_start_of_ones_own_is_user_code(tmp_path, mode):
    text = "int __f(void) { return 1; } void _start(void) { __f(); }"
    program, _ = link(tmp_path, text, "p.c", ["-m32", "-g0"], ["-nostdlib", mode])
    assert set(user_functions(program)[0].values()) == {"__f", "_start"}
