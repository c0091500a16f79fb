import re
import subprocess
from pathlib import Path

import pytest

from tests.support.programs import BITS, LINK_MODES, SAMPLES, compile_files, compile_text
from tracer.binary.elf import load_image
from tracer.binary.names import demangle, origin
from tracer.binary.symbols import Symbols

each_bitness = pytest.mark.parametrize("bits", BITS)


def symbols_of(path):
    return Symbols(load_image(path))


@each_bitness
@pytest.mark.parametrize("link", LINK_MODES)
def test_stripping_loses_only_names(tmp_path, bits, link):
    program = compile_files(tmp_path / "add", [SAMPLES / "add.c"], bits, link)
    subprocess.run(["strip", program, "-o", tmp_path / "bare"], check=True)
    full, bare = symbols_of(program), symbols_of(tmp_path / "bare")
    add, main = full.find("add"), full.find("main")
    found = bare.locate(add.end - 1)
    assert (found.name, found.start, found.end) == (f"sub_{add.start:x}", add.start, add.end)
    assert not found.named
    assert bare.locate(main.start + 1) == bare.find("main") == main


@each_bitness
@pytest.mark.parametrize("flags", ["-pie", "-fno-pie -no-pie", "-Wl,-z,ibtplt", "-Wl,-z,now"])
def test_plt_stubs_agree_with_objdump(tmp_path, bits, flags):
    program = compile_files(tmp_path / "p", [SAMPLES / "signal.c"], bits, *flags.split())
    listing = subprocess.check_output(["objdump", "-d", program], text=True)
    stubs = {int(a, 16): name for a, name in re.findall(r"^(\w+) <(\w+)@plt>:", listing, re.M)}
    symbols = symbols_of(program)
    assert "raise" in stubs.values()
    assert {address: symbols.plt_target(address) for address in stubs} == stubs
    assert not any(map(symbols.locate, stubs))
    assert not symbols.in_plt(symbols.find("main").start)


@each_bitness
@pytest.mark.parametrize("link", ["-static", "-static-pie"])
def test_a_static_stub_leads_to_its_ifunc(tmp_path, bits, link):
    text = "#include <string.h>\nint main(int c, char **v) { return !strrchr(v[0], c); }"
    program = compile_text(tmp_path, text, bits, link)
    listing = subprocess.check_output(["objdump", "--disassemble=main", program], text=True)
    stub = int(re.findall(r"call +(\w+)", listing)[-1], 16)
    assert symbols_of(program).plt_target(stub) == "strrchr"


@each_bitness
def test_libc(bits):
    path = subprocess.check_output(["gcc", bits, "-print-file-name=libc.so.6"], text=True)
    libc = symbols_of(Path(path.strip()))
    for name in ("puts", "printf", "malloc", "free", "raise", "read", "exit", "fopen"):
        assert libc.locate(libc.exports(name).start + 1).name == name
    assert libc.exports("memcpy").indirect
    assert not libc.exports("puts").indirect
    assert libc.exports("no_such_function") is None


def test_a_cold_part_belongs_to_the_function_of_its_own_file(tmp_path):
    text = """
        #include <stdlib.h>
        static __attribute__((noipa)) int twin(int x) { if (x == 9) abort(); return x; }
        int NAME(void) { return twin(0); }
    """
    sources = [tmp_path / "a.c", tmp_path / "b.c"]
    for source, name in zip(sources, ("main", "other"), strict=True):
        source.write_text(text.replace("NAME", name))
    symbols = symbols_of(compile_files(tmp_path / "p", sources, "-O2"))
    parents = [symbols.locate(entry.address) for entry in symbols.table.named("twin.cold")]
    assert parents == [function for function in symbols.functions() if function.name == "twin"]
    assert len(set(parents)) == 2


def test_assembly_labels(tmp_path):
    text = """
        .text
        helper: nop
        again: ret
        .globl main
        main: call helper
        call here
        here: pop %rax
        ret
        .data
        .type table, @object
        .size table, 8
        table: .quad 0
    """
    symbols = symbols_of(compile_text(tmp_path, text + "\n", "-Wl,-z,noexecstack", name="p.s"))
    again, here, table = (symbols.find(name).start for name in ("again", "here", "table"))
    assert (symbols.locate(again).name, symbols.label(again)) == ("helper", "again")
    assert symbols.locate(here).name == "main"
    assert symbols.object_at(table + 7).name == "table"
    assert symbols.locate(table) is None


def test_names():
    assert demangle("_ZN2ns3addEii") == "ns::add(int, int)"
    assert [demangle(name) for name in ("i", "_Zbroken")] == ["i", "_Zbroken"]
    assert {origin(n) for n in ("f", "f.0", "f.isra.0", "f.constprop.1.part.0.cold")} == {"f"}
    assert origin("__x86.get_pc_thunk.bx") == "__x86.get_pc_thunk.bx"
