"""Cross compilers need no special flag, and what tracer cannot run or read is refused by name."""

import subprocess

import pytest

import tracer
from tests.support.programs import write_source
from tracer.arch import CORTEX_M, RV32
from tracer.binary.elf import load_image
from tracer.binary.usercode import UserCode
from tracer.build.compile import Recipe, built
from tracer.code.module import Code

LIBRARY = """
extern int limit;
int send(int);
static __attribute__((noinline)) int halved(long long value) { return value / limit; }
int report(long long value) { return send(halved(value)) + 1; }
"""


@pytest.mark.parametrize(
    ("command", "arch"),
    [
        ("arm-none-eabi-gcc", CORTEX_M),
        ("riscv64-unknown-elf-gcc -march=rv32imac -mabi=ilp32", RV32),
        # With no C library.
        ("riscv64-unknown-elf-gcc --sysroot=/nowhere", RV32),
        ("clang --target=thumbv6m-none-eabi", CORTEX_M),
        ("clang -target riscv32-unknown-elf", RV32),
    ],
)
def test_a_file_with_no_main_links_and_names_what_is_missing(tmp_path, command, arch):
    compiler, *flags = command.split()
    with built(Recipe((write_source(tmp_path, LIBRARY),), tuple(flags), compiler)) as result:
        code = Code.of(load_image(result.path))
    symbols = code.symbols
    assert code.arch is arch and not result.diagnostics
    calls = code.function(symbols.find("report").start).calls
    assert [symbols.plt_target(call.target) for call in calls] == [None, "send"]
    owned = filter(UserCode(symbols).owns, symbols.functions())
    assert {function.name for function in owned} == {"halved", "report"}


@pytest.mark.parametrize("command", ["arm-none-eabi-gcc", "clang --target=riscv32-unknown-elf"])
def test_the_roots_of_a_library_and_of_a_program(tmp_path, command):
    compiler, *flags = command.split()
    start = "int report(long long); void _start(void) { report(1); }"
    sources = write_source(tmp_path, LIBRARY), write_source(tmp_path, start, "start.c")
    for count, name in (1, "report"), (2, "_start"):
        (root,) = tracer.bound(*sources[:count], cc=compiler, flags=flags).roots
        assert root.name == name and "external:send=BYTES" in {each.assume for each in root.open}


def test_the_c_library_gives_a_library_no_roots(tmp_path):
    (tmp_path / "newlib/libc").mkdir(parents=True)
    linked = write_source(tmp_path / "newlib/libc", "int send(int n) { return n; }", "send.c")
    report = tracer.bound(write_source(tmp_path, LIBRARY), linked, cc="arm-none-eabi-gcc")
    assert [root.name for root in report.roots] == ["report"]


def test_a_run_is_refused(tmp_path):
    with pytest.raises(tracer.TracerError, match=r"(?s)built for Cortex-M.*`tracer bound`"):
        tracer.run(write_source(tmp_path, LIBRARY), cc="arm-none-eabi-gcc")


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("arm-none-eabi-gcc", "ARM processors other than Cortex-M"),
        ("arm-none-eabi-gcc -mcpu=cortex-a7 -mthumb", "ARM processors other than Cortex-M"),
        ("arm-none-eabi-gcc -mcpu=cortex-m55 -mfloat-abi=hard", "ARMv8.1-M"),
        ("arm-none-eabi-gcc -mcpu=cortex-m3 -mbig-endian", "big-endian ARM"),
        ("riscv64-unknown-elf-gcc", "RV64"),
    ],
)
def test_other_machines_are_refused(tmp_path, command, name):
    source = write_source(tmp_path, "void _start(void) {}")
    subprocess.run([*command.split(), "-nostdlib", source, "-o", tmp_path / "other"], check=True)
    with pytest.raises(tracer.TracerError, match=f"other is built for {name}"):
        load_image(tmp_path / "other")
