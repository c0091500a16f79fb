"""The guest reads only what it is allowed to, and changes nothing of the host's."""

import os
import shutil
import socket
import tempfile
from pathlib import Path

import pytest

import tracer
from tests.kernel.test_against_linux import contents
from tests.support.programs import compile_text, run_native

# Takes who is to act, then pairs of words such as `read PATH`, and prints one line for each.
SHELL = r"""
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int at = AT_FDCWD, fd;
    if (strcmp(argv[1], "first") && fork()) return wait(NULL) < 0;
    if (!strcmp(argv[1], "exec")) return argv[1] = "first", execv("/proc/self/exe", argv);
    for (char **word = argv + 2; *word; word += 2) {
        char text[4096] = "", *path = word[1];
        struct stat status;
        DIR *directory;
        int result = -1;
        #define IS(verb) !strcmp(*word, verb)
        if (IS("read")) result = read(openat(at, path, O_RDONLY), text, 99);
        if (IS("stat")) result = fstatat(at, path, &status, AT_SYMLINK_NOFOLLOW);
        if (IS("readlink")) result = readlink(path, text, 99);
        if (IS("at")) result = at = open(path, O_DIRECTORY);
        if (IS("cd")) result = chdir(path);
        if (IS("pwd")) result = -!getcwd(text, sizeof text);
        if (IS("list") && (directory = opendir(path)) && !(result = 0))
            for (struct dirent *entry; (entry = readdir(directory));)
                strcat(strcat(text, entry->d_name), " ");
        if (IS("write")) result = write(open(path, O_WRONLY | O_CREAT, 0644), "NEW", 3);
        if (IS("truncate")) result = truncate(path, 1);
        if (IS("chmod")) result = chmod(path, 0600);
        if (IS("remove")) result = remove(path);
        if (IS("mkdir")) result = mkdir(path, 0755);
        if (IS("rename")) result = rename(path, "renamed");
        if (IS("symlink")) result = symlink(path, "made");
        if (IS("link")) result = link(path, "made");
        if (IS("map") && (result = fd = open(path, O_RDWR)) >= 0)
            memcpy(mmap(NULL, 3, PROT_WRITE, MAP_SHARED, fd, 0), "MAP", 3);
        if (IS("run")) result = execl(path, path, NULL);
        puts(result < 0 ? "failed" : *text ? text : "ok");
    }
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return compile_text(tmp_path_factory.mktemp("shell"), SHELL, "-static")


@pytest.fixture(params=["first", "fork", "exec"])
def shell(request, program):
    def run(script, **options):
        run.trace = tracer.run(
            program, args=[request.param, *script.split()], detail="frames", **options
        )
        return run.trace.stdout.decode().splitlines()

    return run


@pytest.fixture
def root(tmp_path, monkeypatch):
    """The guest works in `home`, beside `outside`."""
    for directory, name in (("home", "mine"), ("home/out", "kept"), ("outside", "secret")):
        (tmp_path / directory).mkdir()
        (tmp_path / directory / name).write_text(f"{name} text")
    (tmp_path / "home-secret").write_text("secret text")
    monkeypatch.chdir(tmp_path / "home")
    os.symlink("../outside/secret", "to_file")
    os.symlink(tmp_path / "outside", "to_directory")
    os.symlink("../../outside", "out/exit")
    os.mkfifo("fifo")
    return tmp_path


def test_no_path_leads_outside(shell, root):
    paths = [
        *(f"{root}/outside/secret", f"{root}/home-secret", "../outside/secret", "to_file"),
        *("to_directory/secret", "out/../../outside/secret", "/guest/../outside/secret", "fifo"),
        *(f"/proc/self/root{root}/outside/secret", "/proc/self/cwd/../outside/secret"),
        *(f"/proc/{os.getpid()}/status", f"/usr/lib/../..{root}/home-secret"),
    ]
    assert shell(" ".join(f"read {path}" for path in paths)) == ["failed"] * len(paths)
    assert f"{root}/outside/secret" in shell.trace.recording.notes[0]
    assert shell("read /proc/self/environ", env={"OWN": "1"}) == ["OWN=1"]
    assert shell("at out read ../../outside/secret read ../mine") == ["ok", "failed", "mine text"]
    assert shell("symlink ../outside/secret read made") == ["ok", "failed"]
    hidden = "link to_directory/secret stat ../outside list ../outside cd to_directory"
    assert shell(hidden) == ["failed"] * 4
    assert shell("list .. list /tmp") == [". .. "] * 2


def test_only_what_may_be_read_may_be_run(shell, root):
    hidden = compile_text(root / "outside", 'int main() { puts("ran"); }', "-w", "-static")
    assert shell(f"run {hidden} run to_directory/program") == ["failed"] * 2
    assert shell(f"run {hidden}", allow_read=[hidden]) == ["ran"]
    loader = shutil.copy("/lib64/ld-linux-x86-64.so.2", root / "outside")
    compile_text(root / "home", "int main() {}", f"-Wl,--dynamic-linker={loader}")
    assert shell(f"run program read {loader}") == ["failed"] * 2


def test_allowed_paths_are_readable(shell, root):
    assert shell(f"read {root}/home/mine read /guest/mine pwd .") == [*["mine text"] * 2, "/guest"]
    script = "read to_file read ../outside/secret read ../home-secret"
    assert shell(script, allow_read=[root / "outside"]) == [*["secret text"] * 2, "failed"]


def test_changes_are_private_and_named(shell, root):
    before = contents(root)
    script = """
        write mine read mine  truncate mine read mine  map out/kept read out/kept
        rename out read renamed/kept read out/kept  remove mine read mine
        write to_file read to_file  mkdir new chmod renamed/kept
    """
    assert shell(script) == [
        *("ok", "NEWe text", "ok", "N", "ok", "MAPt text", "ok", "MAPt text", "failed"),
        *("ok", "failed", "ok", "NEW", "ok", "ok"),
    ]
    assert contents(root) == before
    assert "changes to mine" in shell.trace.recording.notes[-1]


@pytest.mark.parametrize("allowed", [[], ["."]])
def test_hard_links_are_one_file(shell, root, allowed):
    os.link("mine", "out/alias")
    script = "write mine read out/alias  remove mine  truncate out/alias read out/alias"
    assert shell(script, allow_write=allowed) == ["ok", "NEWe text", "ok", "ok", "N"]
    assert Path("out/alias").read_text() == ("N" if allowed else "mine text")


def test_allow_write_covers_only_its_directory(shell, root):
    outside, mine = contents(root / "outside"), (root / "home/mine").read_text()
    script = """
        write mine  write out/exit/secret  cd out  write ../to_file  symlink ../../outside/secret
        write made  truncate made  chmod made  remove made  link ../mine  write made
        write kept  rename ../mine
    """
    shell(script, allow_write=["out"])
    assert (contents(root / "outside"), (root / "home/mine").read_text()) == (outside, mine)
    assert (root / "home/out/kept").read_text() == "NEWt text"
    assert (root / "home/out/made").read_text() == "NEW"


@pytest.mark.parametrize("linked_by", ["run path", "absolute path"])
def test_a_program_elsewhere_finds_its_own_libraries(root, linked_by):
    folder, shared = root / "outside", ("-shared", "-fPIC")
    inner = compile_text(folder / "deep", "int inner() { return 7; }", *shared, name="libi.so.c")
    nested = f"-L{inner.parent}", "-li", "-Wl,-rpath,$ORIGIN/../deep"
    text = "int inner(); int outer() { return inner() + 1; }"
    outer = compile_text(folder / "lib", text, *shared, *nested, name="libo.so.c")
    by_run_path = f"-L{outer.parent}", "-lo", "-Wl,-rpath,$ORIGIN/../lib"
    flags = by_run_path if linked_by == "run path" else (outer,)
    program = compile_text(folder / "bin", "int outer(); int main() { return outer(); }", *flags)
    trace = tracer.run(program)
    assert (trace.status, trace.recording.notes) == (8, ())
    assert trace.calls("inner")[0].user


def test_a_working_directory_in_shared_memory_is_like_any_other(shell, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as parent:
        work, secret = Path(parent, "work"), Path(parent, "secret")
        work.mkdir()
        (work / "own").write_text("own")
        secret.write_text("secret")
        monkeypatch.chdir(work)
        script = f"read own read {secret} read ../secret list /dev/shm write /dev/shm/{work.name}"
        assert shell(script) == ["own", "failed", "failed", ". .. ", "ok"]
        assert not Path("/dev/shm", work.name).exists()


def test_the_hosts_sockets_are_out_of_reach(root):
    text = """
        #include <sys/socket.h>
        #include <sys/un.h>
        int reaches(struct sockaddr_un to) {
            return !connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&to, sizeof to);
        }
        int main() { return reaches((struct sockaddr_un){AF_UNIX, "door"}); }
    """
    program = compile_text(root, text)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("door")
        listener.listen()
        assert run_native(program).returncode == 1
        trace = tracer.run(program, allow_write=["."])
    assert trace.status == 0 and "door" in trace.recording.notes[0]
