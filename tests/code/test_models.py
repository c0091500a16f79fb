"""What the model reads from code that never runs, and that it agrees with code that does."""

import pytest

from tests.support.corpus import seeded_slice, torture_cases
from tests.support.programs import BITS, ROOT, compile_files, compile_text
from tests.support.stack_pointers import check_stack_pointers
from tracer.binary.elf import load_image
from tracer.code.module import Code
from tracer.code.prologue import Duty

FRAMES = """
#include <alloca.h>
#include <stdlib.h>
#include <string.h>
#define APART __attribute__((noinline))
APART int use(volatile char *p, int n) { p[n - 1] = 1; return p[n - 1]; }
APART int pages(void) { char b[9000]; return use(b, sizeof b) + 1; }
APART int many_pages(void) { char b[70000]; return use(b, sizeof b) + 1; }
APART int sized(int n) { char b[n]; return use(b, n) + use(alloca(n), n); }
APART int aligned(void) { _Alignas(64) char b[100]; return use(b, sizeof b) + 1; }
APART int cases(int n) {
    char b[8];
    switch (n) {
    case 0: return use(b, 1) + 5;
    case 1: abort();
    case 2: return use(b, 3) * 7;
    case 3: return div(n, 2).rem + use(b, 4);
    case 4: return use(b, 5) - 9;
    case 5: return use(b, 6) << 2;
    }
    return 0;
}
int main(int argc, char **argv) {
    int sum = pages() + many_pages() + sized(13000 * argc) + aligned();
    for (int n = 2 * argc; n < 7; n++) sum += cases(n);
    return !sum;
}
"""
PROBES = "-fno-stack-check", "-fstack-check", "-fstack-clash-protection"


def models(program):
    code = Code.of(load_image(program))
    return lambda name: code.function(code.symbols.find(name).start)


def assembled(tmp_path, body, bits="-m64"):
    text = f".intel_syntax noprefix\n.globl main\nmain:\n{body}\n"
    return models(compile_text(tmp_path, text, bits, "-no-pie", "-Wl,-z,noexecstack", name="f.s"))


@pytest.mark.parametrize("probes", PROBES)
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("bits", BITS)
def test_probing_moves_neither_the_resting_pointer_nor_the_run(tmp_path, bits, level, probes):
    program = compile_text(tmp_path, FRAMES, bits, level, probes)
    assert check_stack_pointers(program)["steps"] > 200
    model = models(program)
    for name, size in ("pages", 9000), ("many_pages", 70000):
        assert size < -model(name).resting_sp < size + 64
        assert bool(model(name).probes) == (probes != PROBES[0])
    assert len(set(model("sized").allocations.values())) == 2
    assert [array.name for array in model("sized").dynamic_arrays] == ["b"]
    assert model("aligned").alignment == 64


def test_the_run_agrees_on_outside_programs():
    for program in seeded_slice(torture_cases(), 8):
        assert check_stack_pointers(program.path)["steps"]


@pytest.mark.parametrize("name", ["exceptions.cc", "long_jumps.c", "switches.c", "read_pc.c"])
@pytest.mark.parametrize("bits", BITS)
def test_the_run_agrees_where_control_jumps(tmp_path, bits, name):
    program = compile_files(tmp_path / "a", [ROOT / "tests/flow/programs" / name], bits, "-O2")
    assert check_stack_pointers(program)["steps"]


LANDING_PAD = """
struct Guard { ~Guard() { asm volatile(""); } };
struct Big { long words[4]; };
[[noreturn, gnu::noipa]] void fail(Big) { throw 1; }
[[gnu::noipa]] void may_fail(int n) { if (n) throw 2; }
[[gnu::noipa]] void guarded(int n) { Guard guard; may_fail(n); fail(Big{}); }
int main() { for (int n = 0; n < 2; n++) try { guarded(n); } catch (int) {} }
"""


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_landing_pad_has_not_the_depth_of_the_call_before_it(tmp_path, level):
    program = compile_text(tmp_path, LANDING_PAD, level, "-fno-omit-frame-pointer", name="f.cc")
    assert check_stack_pointers(program)["steps"]


def test_arguments_pushed_for_a_call_that_throws_lose_no_unwind_rows(tmp_path):
    program = compile_text(tmp_path, LANDING_PAD, "-m32", name="f.cc")
    rules = [row.cfa for row in models(program)("_Z7guardedi").unwind_rows]
    assert rules[:3] == [("esp", 4), ("esp", 8), ("ebp", 8)]


def test_a_non_local_jump_brings_back_a_stored_stack_pointer():
    for case in torture_cases():
        if case.name == "built-in-setjmp":
            assert check_stack_pointers(case.build().path)["steps"]


def test_a_loop_that_leaks_has_no_one_stack_pointer(tmp_path):
    main = assembled(tmp_path, "mov ecx, 3\n1: push rax\ndec ecx\njnz 1b\nadd rsp, 24\nret")("main")
    assert [main.sp_at(each.address, 0) for each in main.instructions] == [-8] + [None] * 5


def test_a_library_may_remove_arguments_on_i386(tmp_path):
    main = assembled(tmp_path, "push 0\ncall puts\nadd esp, 4\nret", "-m32")("main")
    assert [main.sp_at(each.address, 0) for each in main.instructions] == [-4, -8, None, None]
    assert [main.steady_sp(each.address) for each in main.instructions] == [-4, -8, -8, -4]


def test_a_pop_says_whose_value_it_loads(tmp_path):
    main = assembled(tmp_path, "push rbx\npush r12\npop rbx\npop r12\nret")("main")
    assert main.saves == {"rbx": -16, "r12": -24}
    restores = [step for _, step in sorted(main.epilogue.items()) if step.duty is Duty.RESTORE]
    assert [(s.register, s.value.register) for s in restores] == [("rbx", "r12"), ("r12", "rbx")]
