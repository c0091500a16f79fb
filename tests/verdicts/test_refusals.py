"""A run that tracer changed passes no gate."""

import json
from pathlib import Path

import pytest

import tracer
from tests.support.gates import GATES, gate
from tests.support.programs import BITS, ROOT, compile_text, write_source

USAGE = GATES[1]
SHARED = "-shared", "-fPIC"
HEADERS = "".join(
    f"#include <{name}.h>\n"
    for name in "dlfcn grp pwd stdio string sys/socket time unistd".split()  # noqa: SIM905
)
READER = """char small[8], line[99] = "", path[999];
    FILE *file = fopen(argc > 1 ? strcat(getcwd(path, 900), "/../in.txt") : "../in.txt", "r");
    if (!file) return 2;
    strcpy(small, fgets(line, sizeof line, file));"""


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


def program(body, *flags):
    text = f"{HEADERS}int main(int argc, char **argv) {{ {body} }}"
    return compile_text(Path.cwd(), text, "-w", *flags)


def notices(*words):
    verdict = json.loads(gate(USAGE, "--json", *words, stderr=False)[1])["verdict"]
    failing = [(n["kind"], n["subject"]) for n in verdict["notices"] if n["status"] == 125]
    assert bool(failing) == (verdict["status"] == 125)
    return failing


@pytest.mark.parametrize("bits", BITS)
def test_a_refused_file_outranks_the_failure_that_it_causes(bits):
    reader = program(READER, bits)
    assert gate(USAGE, reader)[0] == 1
    Path("../in.txt").write_text("fits")
    for command in GATES:
        status, said = gate(command, reader)
        assert status == 125 and "--allow-read ../in.txt" in said and "No stack bugs" not in said
        assert gate(command, reader, "--allow-read", "../in.txt")[0] == 0
    assert notices(reader, "--", "by getcwd") == [("file", "../in.txt")]
    tracer.run(reader, output="stored.parquet")
    assert notices("stored.parquet") == [("file", "../in.txt")]


@pytest.mark.parametrize("flags", [*BITS, "-static"])
def test_what_the_c_library_tries_for_itself_changes_nothing(flags):
    probes = 'getpwuid(0); getgrnam("x"); tzset(); sysconf(_SC_NPROCESSORS_ONLN);'
    own = 'fopen("/etc/passwd", "r"); fopen("/proc/stat", "r"); socket(AF_INET, SOCK_STREAM, 0);'
    path = program(f"{probes} if (argc > 1) {{ {own} }}", flags)
    status, said = gate(USAGE, path)
    assert status == 0 and "refused /etc/passwd" in said
    *files, (kind, call) = notices(path, "--", "own")
    assert files == [("file", "/etc/passwd"), ("file", "/proc/stat")] and kind == "system-call"
    assert f"--expect-refused {call}" in gate(USAGE, path, "--", "own")[1]
    assert notices(path, "--expect-refused", "/*", "--expect-refused", call, "--", "own") == []


def test_many_expected_refusals_hide_no_other():
    for number in range(60):
        Path(f"../{number}").touch()
    body = 'char p[9]; for (int i = 0; i < 60; i++) sprintf(p, "../%d", i), fopen(p, "r");'
    path = program(body + 'fopen("/etc/passwd", "r");')
    assert notices(path, "--expect-refused", "../*")


@pytest.mark.parametrize("command", GATES)
def test_a_library_that_does_not_load_at_start_up(command):
    library = compile_text(Path("../lib"), "int api(void) { return 0; }", *SHARED, name="libq.so.c")
    path = program("int api(void); return api();", "-L../lib", "-lq")
    library.unlink()
    status, said = gate(command, path, "--expect-status", "any")
    assert status == 125 and "libq.so did not load" in said and "LD_LIBRARY_PATH" in said
    assert gate("usage --budget api=64", path)[0] == 125


@pytest.mark.parametrize("bits", BITS)
def test_dlopen_may_fail_only_on_a_file_that_does_not_exist(bits):
    good, unbound = "int f(void) { return 1; }", "int g(void); int f(void) { return g(); }"
    for name, text in {"good": good, "../outside": good, "unbound": unbound}.items():
        compile_text(Path.cwd(), text, bits, *SHARED, name=f"{name}.so.c")
    path = program("void *own = dlopen(argv[1], RTLD_NOW); if (own) dlclose(own);", bits)
    assert notices(path, "--", "./good.so") == notices(path, "--", "./absent.so") == []
    assert notices(path, "--", "libm.so.6") == []
    assert notices(path, "--", "../outside.so") == [("library", "../outside.so")]
    assert notices(path, "--", "./unbound.so") == [("library", "unbound.so")]
    compile_text(Path.cwd(), good, *set(BITS) - {bits}, *SHARED, name="other.so.c")
    Path("text.so").write_text("GROUP (libm.so.6)")
    for name in "other.so", "text.so":
        assert notices(path, "--", f"./{name}") == [("library", name)]


def test_debug_information_that_cannot_be_read():
    path = program("", "-gsplit-dwarf")
    assert notices(path) == []
    (split,) = Path().glob("*.dwo")
    split.write_text("damaged")
    assert notices(path) == [("debug-info", path.name)]
    for command in GATES:
        status, said = gate(command, path)
        assert status == 125 and "use -g" not in said


@pytest.mark.parametrize(
    ("note", "status"),
    [
        ("the program was refused ../a, ../b; --allow-read PATH lets it in.", 125),
        ("system call fork failed with ENOSYS: tracer runs one process.", 125),
        ("system call socket failed with EAFNOSUPPORT: the guest has no network.", 125),
        ("changes to out were kept private; --allow-write DIR makes them real.", 0),
    ],
)
def test_a_trace_of_format_1_is_judged_by_its_notes(note, status):
    text = (ROOT / "tests/trace/formats/1.jsonl").read_text()
    old = write_source(".", text.replace('"notes":[]', f'"notes":["{note}"]'), "old.jsonl")
    assert gate(USAGE, old)[0] == status


def test_format_1_tells_the_c_library_s_probes_by_the_names_in_the_program():
    for own, status in ("", 0), ('fopen("/etc/passwd", "r");', 125):
        tracer.run(program(f"getpwuid(0); {own}"), detail="frames", output="old.jsonl")
        file = Path("old.jsonl")
        text = file.read_text().replace("--allow-read /etc/passwd", "--allow-read PATH")
        file.write_text(text.replace('"format":2', '"format":1', 1))
        assert gate(USAGE, file)[0] == status
