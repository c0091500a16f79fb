"""Every linker and C library gives the same user code and the same names for library calls."""

import subprocess

import pytest

import tracer
from tests.support.programs import BITS, compile_files, compile_text, write_source
from tracer.errors import TracerError

PROGRAM = """
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
__attribute__((section(".ramfunc"))) int fast(char *s) { char b[8]; return *strcpy(b, s); }
__attribute__((section("hooks"))) static int hook(char *s) { return strlen(s); }
static void bye(void) { puts("bye"); }
int main(int argc, char **argv) {
    char text[8];
    int (*volatile put)(const char *) = puts;
    atexit(bye);
    sscanf("abc", "%7s", text);
    put(text);
    exit(!(fast(text) + hook(text) + (isalpha)(argc) + sin(argc)));
}
"""
USER = {"main", "fast", "hook", "bye"}
CALLED = {"atexit", "sscanf", "puts", "strcpy", "strlen", "isalpha", "sin", "exit"}
MODES = ["-m64 -g", "-m32 -g", "-m32 -no-pie -fno-pie", "-m64 -static", "-m32 -static -g"]
BUILDS = [f"gcc -fuse-ld={linker} {mode}" for linker in ("gold", "lld", "mold") for mode in MODES]
BUILDS += ["gcc -static -g", "gcc -m32 -static", "gcc -fuse-ld=lld -m32 -static"]
BUILDS += ["musl-gcc -g", "musl-gcc -static", "musl-gcc -static -g"]


def build(directory, command, text=PROGRAM):
    words = [*command.split(), "-fno-builtin", write_source(directory, text), "-lm", "-o", "p"]
    subprocess.run(words, check=True, cwd=directory)
    return directory / "p"


@pytest.mark.parametrize("command", BUILDS)
def test_user_code_and_its_calls(tmp_path, command):
    trace = tracer.run(build(tmp_path, command), detail="frames")
    assert trace.status == 0
    assert {function.name for function in trace.program.functions if function.user} == USER
    callees = {call.name for call in trace.calls() if call.parent and call.parent.name in USER}
    # What a library function tail-calls is a child of its caller too.
    assert callees >= CALLED
    assert not [name for name in callees if name.startswith("sub_") or "$" in name]


@pytest.mark.parametrize("command", ["gcc -fuse-ld=lld -s", "gcc -fuse-ld=mold -s", "musl-gcc -s"])
def test_start_up_code_is_known_without_symbols(tmp_path, command):
    text = "int f(void) { return 0; } int main(void) { return f(); }"
    functions = tracer.run(build(tmp_path, command, text), detail="frames").program.functions
    assert [function.name[:4] for function in functions if function.user] == ["main", "sub_"]


@pytest.mark.parametrize("bits", BITS)
def test_overruns_are_found(tmp_path, bits):
    text = """#include <string.h>
    __attribute__((section(".fast"))) int work(int n) {
        char from[8] = "1234567", to[64];
        return *(char *)memcpy(to, from, n);
    }
    int main(void) { return !work(32); }"""
    for flag in ("-static", "-fuse-ld=mold"):
        (finding,) = tracer.check(write_source(tmp_path, text), flags=[bits, flag])
        assert (finding.rule, finding.function) == ("out-of-bounds", "work")
        assert "memcpy" in finding.message


@pytest.mark.parametrize("bits", BITS)
def test_a_library_function_keeps_its_name_across_a_nameless_one(tmp_path, bits):
    source = write_source(tmp_path, '#include <stdio.h>\nint main(void) { perror("x"); }')
    trace = tracer.run(source, flags=bits, detail="frames")
    callees = [call.name for call in trace.calls() if call.parent and call.parent.name == "main"]
    assert [name for name in callees if "thunk" not in name] == ["perror"]


def test_fortified_calls_have_their_plain_names(tmp_path):
    text = """#include <stdio.h>
    int main(int argc, char **argv) { char b[8]; sprintf(b, "%d", argc); return b[1]; }"""
    trace = tracer.run(write_source(tmp_path, text), flags="-O2 -D_FORTIFY_SOURCE=2")
    assert ("sprintf", "__sprintf_chk") in [(f.name, f.symbol) for f in trace.program.functions]


MOVING = [("gcc", "-fsplit-stack"), ("clang", "-fsanitize=safe-stack")]
DEEP = "int deep(int n) { volatile char b[999]; b[n] = 0; return b[n]; }"


@pytest.mark.parametrize(("compiler", "flag"), MOVING)
def test_sources_that_move_frames_are_refused(tmp_path, compiler, flag):
    source = write_source(tmp_path, DEEP + "int main(void) { return deep(1); }")
    with pytest.raises(TracerError, match=f"{flag}, which moves frames"):
        tracer.usage(source, cc=compiler, flags=flag)


@pytest.mark.parametrize(("compiler", "flag"), [*MOVING, ("gcc", "-fsanitize=address")])
@pytest.mark.parametrize("bits", BITS)
def test_so_are_stripped_programs(tmp_path, compiler, flag, bits):
    text = DEEP + "int main(void) { return deep(1); }"
    with pytest.raises(TracerError, match=flag):
        tracer.usage(build(tmp_path, f"{compiler} {flag} {bits} -s", text))


def test_and_libraries(tmp_path):
    source = write_source(tmp_path, DEEP, "deep.c")
    library = compile_files(tmp_path / "libdeep.so", [source], "-shared", "-fPIC", "-fsplit-stack")
    program = compile_text(tmp_path, "int deep(int); int main(void) { return deep(1); }", library)
    trace = tracer.run(program)
    assert trace.status == 125
    assert trace.outcome.message.startswith("libdeep.so is built with -fsplit-stack")


def test_but_not_a_weak_reference_to_such_a_runtime(tmp_path):
    text = "extern char __asan_init __attribute__((weak)); int main() { return !!&__asan_init; }"
    program = compile_text(tmp_path, text)
    assert tracer.run(program).status == 0
