"""Roles, offsets and sizes of frames."""

import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tracer
from tests.support.corpus import seeded_slice, torture_cases
from tests.support.layouts import assert_tiled, check_sizes
from tests.support.programs import BITS, SAMPLES, compile_files, write_source
from tests.support.samples import ALL_SAMPLES
from tracer.analysis.layout.claims import Claim, Rank, settle
from tracer.analysis.layout.layouts import Layouts
from tracer.render.names import label_text


def rows(layout):
    used = (slot for slot in layout.slots if slot.role != "padding")
    return [(layout.place(slot.offset), slot.size, slot.role, slot.name) for slot in used]


def roles(layout):
    return [(slot.offset, slot.size, slot.role) for slot in layout.slots]


def of_role(layout, role):
    return [slot for slot in layout.slots if slot.role == role]


def traced(directory, text, flags, **options):
    return tracer.run(write_source(directory, text), flags=flags, **options)


def test_the_textbook_frame():
    add = tracer.frames(SAMPLES / "add.c", flags="-m32")["add"]
    assert (add.size, add.red_zone, add.frame_pointer, add.calls) == (24, 0, True, 1)
    assert rows(add) == [
        ("[ebp+12]", 4, "argument", "y"),
        ("[ebp+8]", 4, "argument", "x"),
        ("[ebp+4]", 4, "return_address", None),
        ("[ebp]", 4, "saved_register", "ebp"),
        ("[ebp-4]", 4, "local", "result"),
    ]


def test_a_leaf_spills_into_the_red_zone():
    add = tracer.frames(SAMPLES / "add.c")["add"]
    assert (add.size, add.red_zone) == (16, 24)
    assert rows(add)[-2:] == [("[rbp-20]", 4, "parameter", "x"), ("[rbp-24]", 4, "parameter", "y")]


@pytest.mark.parametrize("sample", ALL_SAMPLES, ids=str)
def test_samples_are_tiled(sample):
    frames = tracer.frames(sample.path, flags=[sample.bits[0], *sample.flags], stack_size=1 << 17)
    assert len(frames) > 0
    for layout in frames:
        assert_tiled(layout)
    assert max(map(len, repr(frames).splitlines())) <= 80


def test_sizes_equal_gccs_figures():
    equal = 0
    for program in seeded_slice(torture_cases(), 12):
        counts = check_sizes(tracer.run(program.path), program.stack_usage)
        equal += counts["static, and equal to gcc's figure"]
    assert equal >= 12


def test_a_wrong_figure_is_noticed():
    trace = tracer.run(SAMPLES / "add.c")
    for figure in (8, 24):
        with pytest.raises(AssertionError, match="gcc says"):
            check_sizes(trace, {"add": (figure, "static")})


@pytest.mark.parametrize("bits", BITS)
@pytest.mark.parametrize("name", ["add.c", "sum_printf.c", "nested_calls.c"])
def test_without_debug_information_only_the_names_go(name, bits, tmp_path):
    program = compile_files(tmp_path / "program", [SAMPLES / name], bits)
    named = tracer.frames(program)
    subprocess.run(["strip", "--strip-debug", program], check=True)
    for with_names, without in zip(named, tracer.frames(program), strict=True):
        assert roles(without) == roles(with_names)
        assert {slot.name for slot in without.slots if slot.role != "saved_register"} == {None}


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_the_register_save_area(debug):
    total = tracer.frames(SAMPLES / "varargs.c", flags=debug)["total"]
    area = of_role(total, "va_save")
    assert sum(slot.size for slot in area) == 176
    assert [slot.name for slot in area][-6:] == ["r9", "r8", "rcx", "rdx", "rsi", None]


@pytest.mark.parametrize("flags", ["-m32 -O0", "-m64 -O2", "-m64 -O1 -g0"])
def test_the_canary(flags):
    frames = tracer.frames(SAMPLES / "add.c", flags=f"{flags} -fstack-protector-all")
    assert [slot.size for slot in of_role(frames["add"], "canary")] == [frames["add"].arch.word]


def test_an_overrun_does_not_change_roles():
    frames = tracer.frames(SAMPLES / "buffer_overrun.c", flags="-m32 -fno-stack-protector")
    notes = [slot.description for layout in frames for slot in of_role(layout, "temporary")]
    assert notes == ["copy of the return address"]


def test_the_largest_call_is_shown():
    ends = tracer.frames(SAMPLES / "alloca.c")["ends"]
    (area,) = of_role(ends, "dynamic")
    assert ends.calls == 2 and 272 <= area.size < 272 + 32 and area.offset == -ends.size


def test_each_side_saves_its_registers():
    frames = tracer.frames(SAMPLES / "saved_registers.S", flags="-m32")
    assert frames["main"].saved_registers == ("ebx", "ecx")
    assert frames["worker"].saved_registers == ("ebx",)


def test_stored_arguments_are_outgoing():
    flags = "-m32 -maccumulate-outgoing-args"
    caller = tracer.frames(SAMPLES / "outgoing_args.c", flags=flags)["caller"]
    outgoing = [(caller.place(s.offset), s.description) for s in of_role(caller, "outgoing")]
    assert outgoing == [("[esp+4]", "argument y of add"), ("[esp]", "argument x of add")]


SHARING = """
__attribute__((noipa)) void use(void *pointer) {}
static inline __attribute__((always_inline)) void helper(void) { long inner[2] = {0}; use(inner); }
int main(void)
{
    { int first[16]; first[3] = 1; use(first); }
    { struct { int x, y; char rest[56]; } second; second.y = 2; use(&second); }
    helper();
}
"""


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("flags", ["-m32 -gdwarf-4", "-m64 -gdwarf-5"])
def test_variables_that_share_a_slot(flags, compiler, tmp_path):
    text = SHARING.replace("noipa", "optnone, noinline") if compiler == "clang" else SHARING
    trace = traced(tmp_path, text, f"{flags} -O1", cc=compiler)
    layouts, (call,) = Layouts.of(trace), trace.calls("main")
    slots = of_role(layouts.layout(call.function), "local")
    assert {name for s in slots for name in (s.name, *s.aliases)} == {"first", "second", "inner"}
    assert any(slot.aliases for slot in slots)
    written = {
        event.value: layouts.label(call.function, event.addr - call.cfa, 4, event.pc, call.cfa)
        for event in trace.events("write")
        if event.frame == call.frame
    }
    assert (label_text(written[1]), label_text(written[2])) == ("int first[3]", "int second.y")
    assert label_text(written[0]).endswith("of inlined helper")


def test_a_prologue_that_did_not_run_leaves_nothing(tmp_path):
    text = """
    __attribute__((noipa)) void use(char *text) {}
    __attribute__((noipa)) int early(int n) { if (!n) return 0; char t[40]; use(t); return *t; }
    int main(void) { return early(0); }
    """
    early = tracer.frames(traced(tmp_path, text, "-O2"))["early"]
    assert roles(early) == [(-8, 8, "return_address")]


def test_an_unwritten_array_counts_for_the_red_zone(tmp_path):
    text = "int leaf(void) { int a[8]; a[7] = 1; return a[7]; } int main() { return leaf() - 1; }"
    leaf = tracer.frames(traced(tmp_path, text, ""))["leaf"]
    assert (leaf.size, leaf.red_zone, leaf.slots[-1].name) == (16, 32, "a")


@pytest.mark.parametrize("flags", ["-m32", "-m64", "-m64 -O1"])
def test_every_call_of_a_realigned_frame_is_labelled(flags, tmp_path):
    text = """
    __attribute__((noipa)) void use(int *block) {}
    __attribute__((noipa)) void aligned(void) { _Alignas(64) int b[2]; b[1] = 77; use(b); }
    __attribute__((noipa)) void deeper(int n) { if (n) deeper(n - 1); aligned(); }
    int main(void) { deeper(4); }
    """
    trace = traced(tmp_path, text, flags)
    layouts, calls = Layouts.of(trace), {call.frame: call for call in trace.calls("aligned")}
    stores = [e for e in trace.events("write") if e.frame in calls and e.value == 77]
    assert len(stores) == 5 and len({call.size for call in calls.values()}) > 1
    for store in stores:
        call = calls[store.frame]
        assert layouts.layout(call.function, call.cfa).size == call.size
        assert (
            layouts.label(call.function, store.addr - call.cfa, 4, store.pc, call.cfa).name
            == "b[1]"
        )


claims = st.builds(
    Claim, st.sampled_from(Rank), st.integers(-80, 20), st.integers(0, 40), st.just("local")
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(claims, max_size=10))
def test_any_claims_settle_into_a_tiling(claims):
    tiles = settle(claims, (-64, -30, 8))
    owners = {at: holders for slot, holders in tiles for at in range(slot.offset, slot.end)}
    assert sorted(owners) == list(range(-64, 8)) and sum(slot.size for slot, _ in tiles) == 72
    for at, holders in owners.items():
        ranks = [claim.rank for claim in claims if claim.offset <= at < claim.end]
        assert [claim.rank for claim in holders[:1]] == sorted(ranks)[:1]


@pytest.mark.parametrize("size", [9000, 90000])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_probing_each_page_changes_no_place(compiler, size, tmp_path):
    text = f"""
    #include <unistd.h>
    int main(void) {{ char big[{size}]; return read(0, big, sizeof big); }}
    """
    plain, probed = (
        tracer.frames(traced(tmp_path, text, f"-O1 {flag}", cc=compiler))["main"]
        for flag in ("-fno-stack-clash-protection", "-fstack-clash-protection")
    )
    assert rows(probed) == rows(plain) and rows(plain)[-1] == ("[rsp]", size, "local", "big")


@pytest.mark.parametrize("bits", BITS)
def test_a_variable_that_is_described_through_a_pointer_to_it(bits, tmp_path):
    text = """
    int *seen;
    __attribute__((noipa)) void look(int n) {}
    static void publish(int a) { seen = &a; look(2); }
    int main(void) { publish(1); return 0; }
    """
    main = tracer.frames(traced(tmp_path, text, f"{bits} -O2"))["main"]
    assert [slot.description for slot in of_role(main, "parameter")] == ["int a of inlined publish"]


@pytest.mark.parametrize("compiler", ["gcc -Os", "clang -O1"])
def test_a_local_in_a_word_that_a_push_reserved(compiler, tmp_path):
    text = """
    __attribute__((noinline)) void set(int *p) { asm volatile("" : "+r"(p)); *p = 0; }
    int main(void) { int x; set(&x); return x; }
    """
    cc, level = compiler.split()
    trace = traced(tmp_path, text, level, cc=cc)
    (call,) = trace.calls("main")
    (store,) = (e for e in trace.events("write") if e.frame == trace.calls("set")[0].frame)
    (local,) = of_role(tracer.frames(trace)["main"], "local")
    assert (local.name, local.offset, local.size) == ("x", store.addr - call.cfa, 4)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("bits", BITS)
def test_dwarf_2_gives_the_same_layouts(bits, level):
    old, new = (
        tracer.frames(SAMPLES / "struct_by_value.c", flags=f"{bits} {level} -gdwarf-{version}")
        for version in (2, 5)
    )
    assert list(map(rows, old)) == list(map(rows, new))
    assert level == "-O2" or any(of_role(layout, "local") for layout in old)
