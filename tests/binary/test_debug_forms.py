"""However debug information is packed, it says what the plain form of the same build says."""

import shutil
import subprocess
from pathlib import Path

import pytest

import tracer
from tests.support.programs import BITS, write_source
from tracer.binary import debugfiles
from tracer.binary.debugfiles import with_debug_files
from tracer.binary.dwarf.info import DebugInfo
from tracer.binary.elf import load_image
from tracer.binary.symbols import Symbols
from tracer.notices import Topic

SHARED = """
struct Point { int x, y; const char *label; enum Color { RED, GREEN } color; long spare[3]; };
static inline int twice(int half) { int whole = half * 2; return whole; }
int use(void *), other(struct Point *);
"""
FILES = {
    "shared.h": SHARED,
    "a.c": """#include "shared.h"
        int main(int argc, char **argv) {
            static __thread int calls;
            char buf[8];
            struct Point point = {argc, 2};
            for (int i = 0; i < 8 + argc; i++) { buf[i] = twice(use(argv)); calls += use(&calls); }
            return 0 * (use(buf) + other(&point));
        }""",
    "b.c": """#include "shared.h"
        __attribute__((weak)) int use(void *p) { return *(volatile char *)p; }
        int other(struct Point *from) {
            struct Point copy = *from;
            for (int n = twice(copy.x); n > 0; n--) { int got = use(&copy); use(&got); }
            return copy.y;
        }""",
}
DETACH = "objcopy --only-keep-debug p p.debug && strip p"
LINKED = f"{DETACH} && objcopy --add-gnu-debuglink=p.debug p"
BY_ID = f"{DETACH} && mkdir -p .build-id/12 && mv p.debug .build-id/12/345678.debug"
SHARE = "cp p q && dwz -m common p q"
FORMS = {
    "types-5": ("gcc", "-fdebug-types-section", ""),
    "types-4": ("gcc -gdwarf-4", "-fdebug-types-section", ""),
    "zlib": ("gcc", "-gz", ""),
    "zlib-gnu": ("gcc", "-gz=zlib-gnu", ""),
    "zstd": ("gcc", "", "objcopy --compress-debug-sections=zstd p"),
    "dwarf64": ("gcc", "-gdwarf64", ""),
    "dwo-5": ("gcc", "-gsplit-dwarf", ""),
    "dwo-4": ("gcc -gdwarf-4", "-gsplit-dwarf", ""),
    "dwo-types-64": ("gcc", "-gsplit-dwarf -fdebug-types-section -gdwarf64", ""),
    "dwp-4": ("gcc -gdwarf-4", "-gsplit-dwarf -fdebug-types-section", "dwp -e p && rm *.dwo"),
    "dwp-5": ("clang", "-gsplit-dwarf", "llvm-dwp -e p -o p.dwp && rm *.dwo"),
    "debuglink": ("gcc", "-Wl,--build-id=none", LINKED),
    "build-id": ("gcc", "-Wl,--build-id=0x12345678", BY_ID),
    "dwz": ("gcc", "", "dwz p"),
    "dwz-shared": ("gcc", "", f"{SHARE} && {LINKED}"),
    "dwz-shared-5": ("gcc", "", f"{SHARE} --dwarf-5"),
}


def build(directory, compiler, flags="", then=""):
    for name, text in FILES.items():
        write_source(directory, text, name)
    script = f"{compiler} -g {flags} -w -c a.c b.c && {compiler} {flags} -w a.o b.o -o p"
    subprocess.run(f"{script} && {then or ':'}", shell=True, check=True, cwd=directory)
    return directory / "p"


def described(path):
    image, notices = with_debug_files(load_image(path), path)
    info, facts = DebugInfo(image), []
    for name in ("main", "use", "other"):
        symbol = Symbols(image).find(name)
        function = info.function_at(symbol.start)
        facts += [function.ranges, function.inlined, info.line_rows(symbol.start, symbol.end)]
        for variable in function.variables:
            members = [(m.name, m.offset, m.type.declare("")) for m in variable.type.members or ()]
            facts.append((variable.declaration, variable.scope, variable.locations, members))
    facts.append(info.declaration("other", Symbols(image).find("main").start) is None)
    assert (notices, info.damage) == ([], [])
    return facts


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("bits", BITS)
def test_each_form_says_the_same(tmp_path, form, bits):
    compiler, flags, then = FORMS[form]
    if bits == "-m32":
        # There are no 64-bit relocations on i386.
        flags = flags.replace("-gdwarf64", "")
    link = " ".join(flag for flag in flags.split() if flag.startswith("-Wl"))
    plain = described(build(tmp_path / "plain", f"{compiler} {bits} -O2", link))
    assert "struct Point point" in str(plain)
    assert described(build(tmp_path / "packed", f"{compiler} {bits} -O2", flags, then)) == plain


@pytest.mark.parametrize("form", ["dwo-5", "dwz-shared"])
def test_a_stored_trace_needs_no_other_file(tmp_path, form):
    tracer.run(build(tmp_path / "build", *FORMS[form]), detail="steps").save(tmp_path / "t.parquet")
    shutil.rmtree(tmp_path / "build")
    assert "out-of-bounds" in [finding.rule for finding in tracer.check(tmp_path / "t.parquet")]


@pytest.mark.parametrize("flag", ["-gsplit-dwarf", "-fdebug-types-section"])
def test_sources_may_be_built_so(tmp_path, flag):
    sources = [write_source(tmp_path, text, name) for name, text in FILES.items()][1:]
    assert "out-of-bounds" in [finding.rule for finding in tracer.check(*sources, flags=flag)]
    assert len(list(tmp_path.iterdir())) == len(FILES)


def test_the_system_s_debug_directory_is_searched(tmp_path, monkeypatch):
    program = build(tmp_path, *FORMS["build-id"])
    monkeypatch.setattr(debugfiles, "DEBUG_DIRECTORY", tmp_path)
    (tmp_path / "bin").mkdir()
    assert described(program.rename(tmp_path / "bin" / "p"))


def test_a_library_s_debug_files_are_read(tmp_path):
    library = "gcc -g -gsplit-dwarf -shared -fPIC b.c -o libb.so"
    program = build(tmp_path, "gcc", "", f"{library} && gcc a.o -L. -lb -Wl,-rpath,$PWD -o p")
    run = tracer.run(program).program
    other = next(function for function in run.functions if function.name == "other")
    assert "copy" in [variable.name for variable in run.subprogram(other).variables]


OVERWRITE = "head -c 99 /dev/zero | tr '\\0' x > junk && objcopy --update-section {}=junk p"


@pytest.mark.parametrize(
    ("flags", "then", "cause"),
    [
        ("-gsplit-dwarf", "rm a.dwo", "a.dwo is missing"),
        ("-gsplit-dwarf", "cp b.dwo a.dwo", "a.dwo is from another build"),
        ("-gsplit-dwarf", "truncate -s 200 a.dwo", "a.dwo is damaged"),
        ("", f"{LINKED} && rm p.debug", "p.debug is missing"),
        ("", f"{LINKED} && gcc -g -O1 a.c b.c -o p.debug", "p.debug is from another build"),
        ("", f"{SHARE} && rm common", "common is missing"),
        ("", OVERWRITE.format(".debug_info"), "no unit of DWARF 2 to 5"),
        ("", "objcopy -R .debug_abbrev p", ".debug_abbrev is missing"),
        ("", OVERWRITE.format(".debug_abbrev"), "DWARF is damaged"),
    ],
)
def test_what_cannot_be_read_is_said(tmp_path, flags, then, cause):
    trace = tracer.run(build(tmp_path, "gcc", flags, then))
    for function in trace.program.functions:
        trace.program.subprogram(function)
    notice = (*trace.recording.notices, *trace.program.notices)[0]
    assert notice.kind == Topic.DEBUG_INFO
    assert cause in notice.cause


def test_a_damaged_compressed_section_is_said(tmp_path):
    program = build(tmp_path, "gcc", "-gz")
    data, info = bytearray(program.read_bytes()), load_image(program).section(".debug_info")
    data[info.offset + 40] ^= 0xFF
    program.write_bytes(data)
    assert "cannot be decompressed" in tracer.run(program).recording.notes[0]


def test_a_packaged_program_needs_no_debug_file():
    path = Path("/usr/bin/true")
    assert load_image(path).section(".gnu_debuglink")
    assert with_debug_files(load_image(path), path)[1] == []
