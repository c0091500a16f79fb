"""The native run says which library is loaded."""

import os
import shutil
import subprocess

import pytest

import tracer
from tests.support.programs import BITS, write_source

FILES = {
    "value.c": "int value(void) { return N; }",
    "outer.c": "int value(void); int outer(void) { return value(); }",
    "direct.c": "int value(void); int main(void) { return value(); }",
    "nested.c": "int outer(void); int main(void) { return outer(); }",
    "opens.c": """#include <dlfcn.h>
        int main(int argc, char **argv) {
            int sum = 0;
            while (*++argv) {
                void *library = dlopen(*argv, RTLD_LAZY);
                sum += ((int (*)(void))dlsym(library, "outer"))();
                dlclose(library);
            }
            return sum;
        }""",
    "other.c": "\n\nstatic int mine(void) { return 30; }\nint outer(void) { return mine(); }",
}
# The system has a libutil.so.1 too.
BUILD = """
mkdir -p a b c lib bin work
for n in 1:a 2:b 3:c; do $CC -shared -DN=${n%:*} value.c -o ${n#*:}/libutil.so.1; done
for lib in lib/x86_64-linux-gnu lib32; do mkdir -p by/$lib; cp b/* by/$lib; done
USE="-La -l:libutil.so.1"
$CC -shared outer.c $USE -Wl,-rpath,'$ORIGIN/../c' -o lib/libouter.so
$CC -shared other.c -o lib/libother.so
$CC direct.c $USE -o bin/plain
$CC direct.c $USE -Wl,--enable-new-dtags,-rpath,'$ORIGIN/../none:$ORIGIN/../b' -o bin/runpath
$CC direct.c $USE -Wl,--disable-new-dtags,-rpath,'$ORIGIN/../b' -o bin/rpath
$CC nested.c -Llib -louter -o bin/nested
$CC opens.c -Wl,-rpath,'$ORIGIN/../lib' -o bin/opens
"""


@pytest.fixture(scope="module", params=BITS)
def project(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("project")
    for name, text in FILES.items():
        write_source(directory, text, name)
    environment = os.environ | {"CC": f"gcc -g -fPIC {request.param}"}
    subprocess.run(["sh", "-ec", BUILD], check=True, cwd=directory, env=environment)
    return directory


@pytest.fixture(autouse=True)
def outside_the_libraries(project, monkeypatch):
    monkeypatch.chdir(project / "work")


@pytest.mark.parametrize(
    ("command", "variable", "value", "status"),
    [
        ("plain", "LD_LIBRARY_PATH", "../none:../lib:../b:../a", 2),
        ("plain", "LD_LIBRARY_PATH", "$ORIGIN/../c", 3),
        ("plain", "LD_LIBRARY_PATH", "../by/$LIB", 2),
        ("runpath", "LD_LIBRARY_PATH", "", 2),
        ("runpath", "LD_LIBRARY_PATH", "../lib:../a", 1),
        ("rpath", "LD_LIBRARY_PATH", "../a", 2),
        ("nested", "LD_LIBRARY_PATH", "../lib", 3),
        ("nested", "LD_LIBRARY_PATH", "../lib;../a", 1),
        ("opens libouter.so", "LD_LIBRARY_PATH", "", 3),
        ("opens libouter.so", "LD_LIBRARY_PATH", "../b", 2),
        ("rpath", "LD_PRELOAD", "../c/libutil.so.1", 3),
    ],
)
def test_the_native_run_s_library_is_loaded(monkeypatch, command, variable, value, status):
    program, *arguments = f"../bin/{command}".split()
    monkeypatch.setenv(variable, value)
    assert subprocess.run([program, *arguments]).returncode == status
    trace = tracer.run(program, args=arguments, detail="frames")
    assert (trace.status, trace.recording.notes) == (status, ())
    assert trace.calls("value")[0].user


def test_a_given_variable_overrides_the_host_s(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", "../a")
    assert tracer.run("../bin/plain", env={"LD_LIBRARY_PATH": "../c"}).status == 3


def test_the_host_s_paths_stay_out_of_the_run(project, tmp_path, monkeypatch):
    runs = []
    for root in (project, shutil.copytree(project, tmp_path / "a much longer name")):
        monkeypatch.setenv("LD_LIBRARY_PATH", str(root / "lib"))
        runs.append(list(tracer.run(root / "bin/nested").events()))
    assert runs[0] == runs[1]


def test_a_path_that_cannot_matter_changes_nothing(project, monkeypatch):
    source = write_source(".", "int main(int c, char **v, char **e) { return *e != 0; }")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(project / "lib"))
    assert tracer.run(source, detail="frames").status == 0


def test_sources_run_with_the_library_that_they_were_linked_with(project):
    bits = "-m32" if (project / "bin/plain").read_bytes()[4] == 1 else "-m64"
    assert tracer.run("../direct.c", "../b/libutil.so.1", flags=bits).status == 2


def test_a_library_after_a_closed_one_has_its_own_names_and_lines():
    trace = tracer.run("../bin/opens", args=["libother.so", "libouter.so", "libother.so"])
    program = trace.program
    assert trace.status == 63
    seen = {
        (f.name, program.modules[f.module].name, str(program.line_at(f.start)))
        for f in program.functions
        if f.user and f.name != "main"
    }
    assert seen == {
        ("outer", "libother.so", "other.c:4"),
        ("mine", "libother.so", "other.c:3"),
        ("outer", "libouter.so", "outer.c:1"),
        ("value", "libutil.so.1", "value.c:1"),
    }
    assert len({module.start for module in program.modules if module.name == "libother.so"}) == 1
