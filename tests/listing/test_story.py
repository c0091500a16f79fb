"""What a listing says of things that no sample does."""

import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracer
from tests.listing.listings import assert_in_order, calls, listing, rows
from tests.support.corpus import seeded_slice, torture_cases
from tests.support.programs import BITS, ROOT, write_source
from tracer.analysis.passed import _narrowed
from tracer.analysis.selection import Selection
from tracer.record.events import Kind, Store
from tracer.render.listing.entries import Acted, Called, Printed, Returned
from tracer.render.listing.lister import entries_of
from tracer.render.listing.reasons import Reason
from tracer.render.listing.tree import draw_listing
from tracer.render.terminal import Terminal

both = pytest.mark.parametrize("bits", BITS)
seeded = settings(derandomize=True, deadline=None)


@both
def test_writes_by_libraries_and_the_kernel_land_in_the_callers_frame(tmp_path, bits):
    source = r"""
    #include <stdlib.h>
    #include <string.h>
    #include <unistd.h>
    int order(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }
    int main(int argc, char **argv) {
        char word[8], big[100000];
        int pair[2] = {2, 1};
        int pipes[2];
        pipe(pipes), write(pipes[1], "abcdefg", 8), read(pipes[0], word, 8);
        memset(big, 7, sizeof big * argc);
        qsort(pair, 2, sizeof *pair, order);
    }
    """
    lines = listing(write_source(tmp_path, source), bits)
    assert_in_order(
        lines,
        "pipe(&pipes",
        "read(3, &word in main, 8) = 8",
        '← "abcdefg" char word[8]',
        "← {7 ×100000} char big[100000]",
        "qsort(&pair in main, 2, 4, order)",
        "order(a=&pair in main, b=&pair[1] in main)",
        "← {1, 2} int pair[2]",
    )
    assert sum(line.startswith("by memset") for line in lines) == 1
    assert any(line.startswith("by the kernel main's [") for line in lines)


@both
def test_printf_arguments_follow_the_format(tmp_path, bits):
    call = r'printf("%5.1f%% %*d %Lg %s %lld %u %d %d", 0.5, 3, -4, 1.5L, "x", 1LL << 40, -1, 7, 8)'
    lines = listing(write_source(tmp_path, f"#include <stdio.h>\nint main() {{ {call}; }}"), bits)
    assert_in_order(lines, '0.5, 3, -4, 1.5, "x", 1099511627776, 4294967295, 7, 8)')


@pytest.mark.parametrize("cc", ["gcc", "clang"])
@both
def test_what_the_optimiser_dropped_is_unknown(tmp_path, bits, cc):
    source = """
    volatile int sink;
    static __attribute__((noinline)) int scale(int a, int unused, int k) { return a * k; }
    static __attribute__((noinline)) int ignored(int a) { sink = a; return a + 5; }
    int main(int argc, char **argv) {
        ignored(argc), ignored(argc + 1);
        return scale(argc, sink, 3) + scale(argc + 1, 9, 3) - 9;
    }
    """
    trace = tracer.run(write_source(tmp_path, source), flags=f"{bits} -O2", cc=cc)
    shown = {(name.partition(".")[0], *values) for name, *values, _ in calls(trace)}
    assert {("ignored", "a=1", "?"), ("scale", "a=2, unused=?, k=3", "6")} <= shown


@both
def test_old_style_definitions_and_nested_functions(tmp_path, bits):
    source = """
    float half(f, c) float f; char c; { return f / c; }
    int main(void) {
        int base = 40;
        int plus(char n) { return base + n; }
        return half(2.5f, 2) + plus(2);
    }
    """
    lines = listing(write_source(tmp_path, source), f"{bits} -w")
    assert_in_order(lines, "half(f=2.5, c=2)", "returns 1.25 in", "(n=2)", "returns 42 in eax")


@both
def test_classes_with_destructors_travel_by_address(tmp_path, bits):
    source = """
    struct Owner { int id; Owner(int n) : id(n) {} ~Owner() {} };
    struct Shop { int base; Owner sell(Owner old, int more) { return {base + old.id + more}; } };
    int main() { Shop shop{100}; return shop.sell(Owner{20}, 3).id - 123; }
    """
    assert_in_order(
        listing(write_source(tmp_path, source, "program.cc"), bits),
        "n=20)",
        "Shop::sell(this=&shop in main, old={id=20}, more=3)",
        "the address of old",
        "returns {id=123} at [",
        "Owner::~Owner(this=",
    )


def test_coroutines_are_set_apart():
    lines = listing(ROOT / "tests/flow/programs/contexts.c")
    assert_in_order(lines, "resume()", "on another stack", "produce()", "on another stack", "n=10")


def test_a_register_that_gcc_saves_around_a_call(tmp_path):
    source = """
    typedef float four __attribute__((vector_size(16)));
    __attribute__((noipa)) four one(void) { return (four){1}; }
    int main(void) { return (one() - one())[0]; }
    """
    assert_in_order(
        listing(write_source(tmp_path, source), "-O1"), "saves xmm0, which the call may change"
    )


@pytest.mark.parametrize("program", seeded_slice(torture_cases(), 12, seed=4), ids=lambda p: p.name)
def test_every_store_and_call_of_user_code_is_told(program):
    trace = tracer.run(program.path, max_steps=200_000)
    user, stores = set(), set()
    for batch in trace.batches():
        for row, kind in enumerate(batch.kind):
            if kind == Kind.ENTER and trace.program.functions[batch.old[row]].user:
                user.add(batch.frame[row])
            elif (
                kind == Kind.WRITE and batch.frame[row] in user and batch.flag[row] != Store.KERNEL
            ):
                stores.add((batch.step[row], trace.program.instruction_at(batch.pc[row]).mnemonic))
    entries = list(entries_of(trace, Selection()))
    assert sum(isinstance(e, Called) and not e.folded for e in entries) == len(user)
    told = [e for e in entries if isinstance(e, Acted) and "] ← " in e.effect]
    own = [e for e in told if not e.instruction.startswith(("by ", "call"))]
    assert len(own) == sum(mnemonic != "call" for _, mnemonic in stores)
    assert all(entry.reason.text for entry in own)


_TEXT = st.text(st.characters(codec="utf-8"), max_size=120)
_DEPTH = st.integers(1, 100_000)
_ENTRY = st.one_of(
    st.builds(Acted, _DEPTH, _TEXT, _TEXT, st.builds(Reason, st.just(""), _TEXT)),
    st.builds(Called, _DEPTH, _TEXT, _TEXT, _TEXT, st.booleans(), st.none()),
    st.builds(Returned, _DEPTH, _TEXT, _TEXT, _TEXT),
)


@seeded
@given(_ENTRY, st.integers(50, 200))
def test_any_text_fits_the_width_and_stays_text(entry, width):
    for line in draw_listing([entry], None, Terminal(width=width)):
        assert len(line) <= width
        assert not any(ord(character) < 32 for character in line)


@seeded
@given(st.binary(max_size=60))
def test_any_output_stays_text(data):
    lines = list(draw_listing([Printed(1, 1, data)], None, Terminal()))
    assert len(lines) == data.removesuffix(b"\n").count(b"\n") + 1
    assert not any(ord(c) < 32 and c != "\t" for line in lines for c in line)


@seeded
@given(st.floats(allow_nan=False))
def test_a_double_survives_the_x87(number):
    extended = int.from_bytes(np.longdouble(number).tobytes()[:10], "little")
    assert struct.pack("d", _narrowed(extended)) == struct.pack("d", number)


@pytest.mark.parametrize("syntax", ["att", "intel"])
def test_an_indirect_call_keeps_its_operand_and_a_direct_one_names_its_target(tmp_path, syntax):
    text = """
        int f(void) { return 0; }
        struct { long padding[4]; int (*call)(void); } table = {.call = f};
        int main(void) { asm volatile("call *32(%0)" :: "b"(&table) : "ax"); return f(); }"""
    trace = tracer.run(write_source(tmp_path, text))
    sites = [event.pc for event in trace.events("enter") if event.function == "f"]
    assert [trace.program.instruction_text(pc, syntax) for pc in sites] == {
        "att": ["callq *0x20(%rbx)", "callq f"],
        "intel": ["call qword ptr [rbx + 0x20]", "call f"],
    }[syntax]


def test_clang_learns_its_address_by_a_call_and_a_pop(tmp_path):
    source = write_source(tmp_path, '#include <stdio.h>\nint main(void) { puts("a"); }')
    lines = rows(tracer.run(source, flags="-m32 -fPIE", cc="clang"))
    assert_in_order(lines, "pushes its own address", "esp += 4 puts that address in e")


@pytest.mark.parametrize(("cleanup", "left"), [("", 16), ("add $8, %esp", 0)])
def test_arguments_that_no_one_removes_stay_until_the_epilogue(cleanup, left, tmp_path):
    call = f"push $3; push $5; call add; {cleanup}"
    text = f"""add: mov 4(%esp), %eax; add 8(%esp), %eax; ret
        .globl main; main: push %ebp; mov %esp, %ebp; {call}; {call}; mov %ebp, %esp; pop %ebp; ret
    """
    lines = listing(write_source(tmp_path, text, "calls.s"), "-m32")
    said = [line.partition("; ")[2] for line in lines if "stayed" in line]
    assert said == [f"{left} bytes of arguments stayed until now"] * bool(left)
