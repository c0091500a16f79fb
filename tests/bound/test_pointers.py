"""Calls through pointers are followed where the code is plain, and never left out."""

import subprocess
from pathlib import Path

import pytest

import tracer
from tests.support.bounds import beside_a_run
from tests.support.programs import compile_files, compile_text

SOURCE = Path(__file__).with_name("pointers.c")
MEDIUM, HUGE = 1000, 50000


def check_each_way(report):
    bounds = {each.name: each.bound for each in report.functions}
    followed = {name: bound for name, bound in bounds.items() if name.startswith("via_")}
    hidden = {name: bound for name, bound in bounds.items() if name.startswith("hidden_")}
    assert (len(followed), len(hidden)) == (10, 4)
    assert [
        name for name, bound in followed.items() if not MEDIUM <= (bound or 0) < 2 * MEDIUM
    ] == []
    assert [name for name, bound in hidden.items() if not (bound or 0) >= HUGE] == []


@pytest.mark.parametrize("flags", ["-m64 -O0", "-m64 -O2", "-m32 -O0 -no-pie -fno-pie", "-m32 -O2"])
def test_on_x86(tmp_path, flags):
    program = compile_files(tmp_path / "program", [SOURCE], *flags.split())
    check_each_way(beside_a_run(program, assume="external:malloc=2K"))


@pytest.mark.parametrize(
    ("cc", "flags"),
    [
        ("arm-none-eabi-gcc", "-mcpu=cortex-m4 -O2"),
        ("arm-none-eabi-gcc", "-mcpu=cortex-m0 -O0"),
        ("riscv64-unknown-elf-gcc", "-march=rv32imac -mabi=ilp32 -Os"),
    ],
)
def test_in_firmware(cc, flags):
    check_each_way(tracer.bound(SOURCE, cc=cc, flags=f"{flags} -ffreestanding -fdata-sections"))


@pytest.mark.parametrize("flags", ["-m32 -O0", "-m32 -O2", "-m32 -O2 -no-pie -fno-pie", "-m64 -O2"])
@pytest.mark.parametrize("stripped", [False, True])
def test_a_nested_function_is_reached_through_its_trampoline(tmp_path, flags, stripped):
    text = """int other(int n) { return n; } int (*volatile taken)(int) = other;
    __attribute__((noipa)) int apply(int (*f)(int)) { return f(1) - 1; }
    int main(int count, char **words) {
        int inner(int n) { volatile char room[50000]; return room[n] = count; }
        return apply(inner);
    }"""
    program = compile_text(tmp_path, text, *flags.split(), *["-s"] * stripped)
    assert 50000 < tracer.usage(program).peak <= tracer.bound(program)["main"].at_least


def test_a_stripped_program_takes_every_function_whose_address_is_taken(tmp_path):
    program = compile_files(tmp_path / "program", [SOURCE], "-O1")
    peak = tracer.usage(program).peak
    subprocess.run(["strip", program], check=True)
    assert peak <= tracer.bound(program, assume="external:malloc=2K")["main"].bound < 2 * HUGE


def test_a_library_cannot_know_its_clients_callbacks(tmp_path):
    text = """static int own(int n) { return n; }
    int (*hook)(int) = own;
    int given(int (*run)(int)) { return run(1) + 1; }
    int hooked(void) { return hook(1) + 1; }
    static int (*const fixed[])(int) = {own, own};
    int closed(int n) { return fixed[n](1) + 1; }"""
    library = compile_text(tmp_path, text, "-shared", "-fPIC")
    report = tracer.bound(library)
    places = {root.name: [(p.kind, p.line) for p in root.open] for root in report.roots}
    assert places == {"given": [("indirect", 3)], "hooked": [("indirect", 4)], "closed": []}
    stated = tracer.bound(library, assume=["indirect:given=300", "indirect:hooked=own"])
    assert stated["given"].bound == report["given"].at_least + 300
    assert [row.name for row in stated["hooked"].path] == ["hooked", "own"]


@pytest.mark.parametrize(
    "call",
    [
        '((void (*)(void))dlsym(0, "x"))()',
        "(*(void (**)(void))0x70000004)()",
        "((void (*)(void))0x70000001)()",
    ],
)
def test_a_pointer_that_leads_out_of_the_program_is_open(tmp_path, call):
    text = f"""#include <dlfcn.h>
    void own(void) {{}} void (*volatile taken)(void) = own;
    int main(void) {{ {call}; }}"""
    root = tracer.bound(compile_text(tmp_path, text))["main"]
    assert ("indirect", "main") in [(place.kind, place.function) for place in root.open]


def test_a_cast_that_defeats_the_types_is_listed_and_a_run_finds_it(tmp_path):
    text = """long wide(long n, long m) { volatile char room[900]; return room[0] = 1; }
    int plain(int n) { return n; }
    struct box { int (*run)(int); };
    int open_box(struct box *box) { return box->run(1); }
    int main(void) {
        struct box first = {plain}, second = {(int (*)(int))wide};
        return open_box(&first) - open_box(&second);
    }"""
    program = compile_text(tmp_path, text)
    report = tracer.bound(program, tracer.run(program, detail="frames"))
    assert ("call", "open_box", "wide") in [each[:3] for each in report.contradictions]
    assert report.status == 1
    assert [premise.name for premise in report.bounds.graph.premises] == ["TYPES"]


@pytest.mark.parametrize("flags", ["-m32", "-m32 -s", "-m32 -fPIC", "-m64", "-m64 -fPIC"])
@pytest.mark.parametrize("other", ["own", "main"])
def test_main_is_a_candidate_only_if_the_user_takes_its_address(tmp_path, flags, other):
    text = f"""static int own(int n) {{ return n; }}
    int main(int count) {{
        volatile long hidden = (count > 1 ? (long){other} : (long)own) ^ count;
        return ((int (*)(int))(hidden ^ count))(1);
    }}"""
    root = tracer.bound(compile_text(tmp_path, text, *flags.split()))["main"]
    assert [place.kind for place in root.open] == ["recursion"] * (other == "main")
