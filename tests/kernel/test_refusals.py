"""What Linux would do and tracer cannot is named, and ordinary programs meet none of it."""

import fcntl
import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

import tracer
from tests.support.programs import BITS, compile_text, run_native
from tracer.arch import I386, X86_64
from tracer.linux.syscalls import numbers, table

HEAD = """
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/futex.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
static int words[1024];
"""
# A statement, with `file` open on a page of a file, and what its one notice names.
REFUSED = {
    "inotify_init1(0)": "inotify_init1",
    "syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0)": "flags 0x400",
    "epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, 1, &(struct epoll_event){EPOLLET})": "EPOLLET",
    "syscall(sizeof(long) == 4 ? 90 : SYS_uselib, words)": "ENOSYS",
    "fcntl(file, F_SETLEASE, F_RDLCK)": "F_SETLEASE",
    "fcntl(file, F_SETFL, O_ASYNC)": "O_ASYNC",
    "ioctl(file, FS_IOC_GETFLAGS, words)": "request 0x800",
    "pipe2(words, O_DIRECT)": "O_DIRECT",
    "prctl(PR_SET_TSC, PR_TSC_SIGSEGV)": "option 26",
    "raise(SIGSTOP)": "SIGSTOP",
    "raise(SIGTSTP)": "SIGTSTP",
    "kill(getppid(), SIGCHLD)": "other processes",
    "sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1})": "real-time",
    "syscall(SYS_futex, words, FUTEX_CMP_REQUEUE_PI, 1, 0, words + 1, 0)": "REQUEUE_PI",
    "clone((void *)pause, words + 1000, CLONE_VM | CLONE_SIGHAND | CLONE_THREAD, 0)": "flags",
    'renameat2(AT_FDCWD, "page", AT_FDCWD, "page", RENAME_EXCHANGE)': "RENAME_EXCHANGE",
    "mmap(0, 1, 3, MAP_PRIVATE | MAP_ANONYMOUS | MAP_GROWSDOWN, -1, 0)": "MAP_GROWSDOWN",
    "mmap(0, 1, 1, 2, file, 0); *(char *)mmap(0, 1, 3, MAP_SHARED, file, 0) = 1": "private mapping",
    'mmap(0, 1, 3, MAP_PRIVATE, file, 0); write(file, "x", 1)': "private mapping",
    "mmap(0, 9ul << 28, 3, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);"
    "mmap(0, 9ul << 28, 3, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)": "ENOMEM",
    'while (open("page", O_RDONLY) >= 0) {}': "descriptors",
    'open("/proc/meminfo", O_RDONLY)': "/proc/meminfo",
    'open("/proc/1000/status", O_RDONLY)': "/proc/1000/status",
    'openat(open("/proc/self", O_RDONLY), "stat", O_RDONLY)': "/proc/1000/stat",
    'fopen("/sys/kernel", "r")': "/sys/kernel",
    'fopen("/dev/ptmx", "w")': "/dev/ptmx",
    'fopen("../log", "a")': "log",
    'readdir(opendir("/proc"))': "/proc",
    'readdir(opendir(".."))': "--allow-read",
    'readdir(opendir("pipes"))': "pipes/fifo",
}


def refusals(trace):
    return [str(notice) for notice in trace.recording.notices if notice.kind.status == 125]


@pytest.fixture
def home(tmp_path, monkeypatch):
    (tmp_path / "home/pipes").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "home")
    Path("page").write_bytes(bytes(4096))
    Path("../log").write_text("earlier lines\n")
    os.mkfifo("pipes/fifo")
    return tmp_path


@pytest.mark.parametrize("bits", BITS)
def test_each_refusal_is_named(bits, home):
    cases = "".join(f"case {number}: {body}; break;\n" for number, body in enumerate(REFUSED))
    main = f'int file = open("page", O_RDWR); switch (atoi(argv[1])) {{ {cases} }}'
    text = f"{HEAD} int main(int argc, char **argv) {{ {main} }}"
    program = compile_text(home, text, bits, "-w", "-static")
    for number, (body, name) in enumerate(REFUSED.items()):
        found = refusals(tracer.run(program, args=[str(number)], detail="frames"))
        assert len(found) == 1 and name in found[0], (body, found)


ORDINARY = r"""
#include <filesystem>
#include <fstream>
#include <iostream>
#include <locale.h>
#include <pthread.h>
#include <pwd.h>
#include <thread>
#include <unistd.h>

int main() {
    setlocale(LC_ALL, "C.UTF-8");
    getpwuid(getuid());
    time_t start = 0;
    localtime(&start);
    volatile size_t absurd = SIZE_MAX / 4 * 3;
    std::cout << !malloc(absurd) << !malloc(sizeof absurd == 8 ? absurd >> 18 : absurd) << "\n";
    std::thread([] {
        pthread_attr_t attributes;
        pthread_getattr_np(pthread_self(), &attributes);
        free(realloc(malloc(1 << 20), 1 << 24));
    }).join();
    std::thread::hardware_concurrency();
    std::ofstream("made") << 1.5 << std::endl;
    std::filesystem::copy_file("made", "copy");
    std::cout << std::ifstream("copy").rdbuf() << isatty(fileno(tmpfile())) << std::endl;
}
"""


@pytest.mark.parametrize("bits", BITS)
def test_the_c_and_cxx_libraries_are_refused_nothing(bits, home):
    (source := home / "ordinary.cc").write_text(ORDINARY)
    subprocess.run(["g++", bits, "-w", "-std=c++17", source, "-o", home / "ordinary"], check=True)
    trace = tracer.run(home / "ordinary", detail="frames")
    assert refusals(trace) == []
    assert trace.stdout == run_native(home / "ordinary").stdout


@pytest.mark.parametrize(
    "command",
    [
        ["lua5.4", "-e", "io.tmpfile():write(os.date()) print(7)"],
        ["perl", "-e", 'use strict; open my $f, ">x"; flock $f, 2; getpwuid $<; print "7\\n"'],
    ],
)
def test_interpreters_are_refused_nothing(command, home):
    trace = tracer.run(shutil.which(command[0]), args=command[1:], detail="frames")
    assert (trace.stdout, refusals(trace)) == (b"7\n", [])


def test_sqlite_locks_real_files_against_other_processes(home):
    def insert():
        script = "create table if not exists t(x); insert into t values (7); select sum(x) from t"
        options = {"args": ["real.db", script], "allow_write": ["."], "detail": "frames"}
        return tracer.run(shutil.which("sqlite3"), **options)

    trace = insert()
    assert (trace.stdout, refusals(trace)) == (b"7\n", [])
    with open("real.db", "r+b") as held:
        fcntl.fcntl(held, fcntl.F_OFD_SETLK, struct.pack("h30x", fcntl.F_WRLCK))
        assert "another process that has locked it" in refusals(insert())[0]
    assert run_native(shutil.which("sqlite3"), "real.db", "select sum(x) from t").stdout == b"7\n"


@pytest.mark.parametrize(("bits", "arch"), [("-m32", I386), ("-m64", X86_64)])
def test_calls_have_the_numbers_of_the_headers(bits, arch):
    command = ["gcc", bits, "-E", "-dM", "-include", "asm/unistd.h", "-xc", os.devnull]
    macros = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    known = {int(number): name for name, number in re.findall(r"__NR_(\w+) (\d+)", macros)}
    names = {number: name.removeprefix("old_") for number, name in numbers.names(arch).items()}
    assert len(known) > 300
    assert {number: names[number] for number in known if number in names}.items() <= known.items()
    assert {number for number in known if number < 335} <= names.keys()
    assert table.served().keys() <= {*numbers.names(I386).values(), *numbers.names(X86_64).values()}
