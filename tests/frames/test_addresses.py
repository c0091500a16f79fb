"""What an address is: blocks, scopes, members, and other stacks."""

import pytest

import tracer
from tests.listing.listings import assert_in_order, rows
from tests.support.programs import BITS, write_source
from tracer.analysis.addresses import Addresses, CallStack
from tracer.analysis.layout.layouts import Layouts

KEEP = "#include <alloca.h>\n__attribute__((noinline, weak)) void keep(void *p) {}\n"
BLOCKS = """
__attribute__((noinline, weak)) void many(int a, int b, int c, int d, int e, int f, int g) {}
__attribute__((noinline, weak)) void f(int n, int m) {
    int a[n];
    char big[m];
    char *p = alloca(n);
    short grid[n][2];
    keep(a), keep(big), keep(p), keep(grid);
    many(1, 2, 3, 4, 5, 6, 7);
}
int main(void) { f(3, 10000); f(3, 8192); }
"""
VALUES = """
struct flags { int lo : 4; unsigned mid : 9; };
union word { unsigned bits; float real; };
int main(void) {
    struct flags f = {-3, 17};
    f.lo = -8;
    union word v;
    v.real = f.mid / 2.0f;
    v.bits = 5;
    return 0;
}
"""
SCOPES = """
int main(void) {
    { char name[400]; keep(name); }
    { int cells[100]; keep(cells); }
    keep(0);
}
"""
STACKS = """
#include <pthread.h>
int *volatile seen;
void gone(void) { int x; seen = &x; }
void *work(void *shared) { int *copy = shared; keep(copy); return 0; }
int main(void) {
    int shared;
    pthread_t thread;
    gone();
    int *dangling = seen;
    pthread_create(&thread, 0, work, &shared);
    return pthread_join(thread, 0);
}
"""


def run(tmp_path, text, flags, **options):
    return tracer.run(write_source(tmp_path, KEEP + text), flags=flags, **options)


def kept(trace):
    """The argument of each call of `keep`, and what it points to."""
    for call in trace.calls("keep"):
        state = trace.state_at(call.entered)
        pushed = int.from_bytes(state.read(call.cfa, 4), "little")
        address = pushed if trace.arch.word == 4 else state.register("rdi")
        yield address, Addresses(Layouts.of(trace), state).describe(CallStack.of(state), address)


def cells(trace, at):
    frames = tracer.stack(trace, at=at).to_json()["frames"]
    return [cell for frame in frames for cell in frame["cells"]]


@pytest.mark.parametrize(
    ("cc", "flags"),
    [
        ("gcc", "-m32"),
        ("gcc", "-m32 -maccumulate-outgoing-args"),
        ("gcc", "-m32 -O2 -fstack-check"),
        ("gcc", "-fstack-check"),
        ("gcc", "-fstack-clash-protection"),
        ("gcc", "-O2"),
        ("clang", "-fstack-clash-protection"),
    ],
)
def test_each_block_is_an_object_with_its_own_extent(tmp_path, cc, flags):
    found = []
    for address, described in kept(run(tmp_path, BLOCKS, flags, cc=cc)):
        label, cfa = described.owner.label, described.owner.frame.cfa
        assert (label.role, cfa + label.base) == ("dynamic", address)
        found.append((label.variable and label.variable.name, label.slot.size))
    # Optimised code keeps a length in a register, and the array then fills what was reserved.
    small = 16 if "-O2" in flags else 12
    rounded = 12 if "accumulate" in flags else 16
    assert found[:4] == [("a", small), ("big", 10000), (None, rounded), ("grid", small)]
    assert found[5] == ("big", 8192)


@pytest.mark.parametrize("bits", ["-m32", "-m64"])
def test_an_array_that_needs_no_rounding_lies_above_the_room_for_arguments(tmp_path, bits):
    text = """__attribute__((noipa))
    void many(long a, long b, long c, long d, long e, long f, long g) {}
    int main(int n, char **argv) { char a[n * 40]; keep(a); many(1, 2, 3, 4, 5, 6, 7); keep(a); }"""
    found = list(kept(run(tmp_path, text, f"{bits} -O1 -maccumulate-outgoing-args")))
    assert len(found) == 2
    for address, described in found:
        label, cfa = described.owner.label, described.owner.frame.cfa
        assert (label.variable.name, cfa + label.base) == ("a", address)


def test_a_frame_has_a_slot_for_each_array(tmp_path):
    slots = tracer.frames(run(tmp_path, BLOCKS, ""))["f"].slots
    blocks = [(slot.name, slot.size) for slot in slots if slot.role == "dynamic"]
    assert blocks == [("a", 16), ("big", 10000), (None, 16), ("grid", 16)]


def test_arguments_may_be_pushed_where_an_array_will_be(tmp_path):
    text = """#include <stdio.h>
    int main(void) { int n; scanf("%d", &n); int a[n]; a[2] = 7; printf("%d %d", a[2], n); }"""
    trace = run(tmp_path, text, "-m32", stdin="3", detail="steps")
    assert tracer.view(trace).html
    assert ("a[2]", "7") in [(cell["name"], cell["value"]) for cell in cells(trace, "printf")]


def test_a_loop_of_allocas_takes_a_bounded_number_of_rows(tmp_path):
    text = "int main(int n, char **v) { int a[n]; for (int i = 0; i < 3000; i++) keep(alloca(n)); }"
    shown = cells(run(tmp_path, text, ""), "keep#3000")
    assert len(shown) < 100 and "a[0]" in [cell["name"] for cell in shown]


@pytest.mark.parametrize("bits", BITS)
def test_a_write_is_named_by_what_it_changes(tmp_path, bits):
    trace = run(tmp_path, VALUES, bits)
    wanted = "f.lo = -8;", "← -8 f.lo", "← 8.5 float v.real", "← 5 unsigned int v.bits"
    assert_in_order(rows(trace), *wanted)
    last = tracer.why(trace, "f").writes[0]
    assert (last.part, last.old, last.new) == ("f.lo", "-3", "-8")
    assert tracer.why(trace, "f.mid").writes[0].new == "17"
    assert "{bits=5, real=7e-45}" in [cell["value"] for cell in cells(trace, "main")]


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_variable_owns_its_slot_only_in_its_scope(tmp_path, level):
    trace = run(tmp_path, SCOPES, level)
    names = [{cell["name"] for cell in cells(trace, f"keep#{n}")} for n in (1, 2, 3)]
    assert [each & {"name", "cells"} for each in names] == [{"name"}, {"cells"}, set()]
    assert any(cell["description"].endswith("out of scope") for cell in cells(trace, "keep#3"))


def test_other_stacks_and_the_bytes_below_the_stack_pointer(tmp_path):
    trace = run(tmp_path, STACKS, "-m32 -pthread")
    [(_, described)] = kept(trace)
    assert (described.owner.label.name, described.waiting.thread) == ("shared", 0)
    assert_in_order(rows(trace), "(below the stack pointer) int *dangling", "&shared in main")
    assert ("copy", "&shared in main") in [(c["name"], c["value"]) for c in cells(trace, "keep")]


def test_places_count_from_where_the_stack_pointer_is(tmp_path):
    text = "int main(void) { volatile int x = 1; keep(0); return x; }"
    trace = run(tmp_path, text, "-m32 -fomit-frame-pointer -mpreferred-stack-boundary=2 -no-pie")
    assert_in_order(rows(trace), "pushl $0 [esp] ← NULL")
    call = trace.calls("keep")[0]
    [x] = (cell for cell in cells(trace, call.entered) if cell["name"] == "x")
    assert x["place"] == f"[esp+{x['address'] - call.cfa}]"


@pytest.mark.parametrize("bits", BITS)
def test_a_call_that_ends_its_function_and_aborts(tmp_path, bits):
    text = """#include <stdlib.h>
    _Noreturn void quit(void) { abort(); }
    void stage(void) { quit(); }
    int main(void) { stage(); }"""
    trace = run(tmp_path, text, bits)
    assert tracer.stack(trace, at="crash").description == "at the crash"
    returns = [c["value"] for c in cells(trace, "crash") if c["role"] == "return_address"]
    assert returns[-1].startswith("stage+0x")
    assert tracer.why(trace, "quit:return-address").writes[0].new == returns[-1]


def test_a_parameter_whose_address_is_taken_stays_on_the_stack(tmp_path):
    text = """__attribute__((noipa)) int walk(int depth) {
        keep(&depth);
        return depth ? 1 + walk(depth - 1) : 0;
    }
    int main(void) { return walk(2) - 2; }"""
    [depth] = tracer.diff(write_source(tmp_path, KEEP + text))["walk"].variables
    assert depth.fates == ("stack", "stack")
