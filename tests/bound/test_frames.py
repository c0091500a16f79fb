"""What a bound counts, held against runs."""

import subprocess
from pathlib import Path

import pytest

import tracer
from tests.support.bounds import beside_a_run, gcc_sums
from tests.support.programs import BITS, SAMPLES, compile_files, compile_text, run_native

SOURCE = Path(__file__).with_name("frames.c")
NOW = "-Wl,-z,now"


@pytest.mark.parametrize("flags", ["-m64 -O0", "-m64 -O2 -fstack-clash-protection", "-m32 -O2"])
def test_each_function_is_within_its_bound_and_close_to_it(tmp_path, flags):
    program = compile_files(tmp_path / "program", [SOURCE], NOW, *flags.split())
    report, usage = beside_a_run(program), tracer.usage(program)
    peaks = {use.name: use.peak for use in usage.functions}
    slack = {each.name: each.bound - peaks[each.name] for each in report.functions}
    assert len(slack) >= 9
    # Only the gap that realigning leaves depends on the run.
    assert {name for name, size in slack.items() if size} <= {"main", "realigned"}
    assert max(slack.values()) < 256 + 16


def test_a_tail_call_is_tighter_than_gccs_sum(tmp_path):
    sums = gcc_sums(SOURCE, ["-O2"])
    report = tracer.bound(SOURCE, flags="-O2", root=["tail", "shrink_wrapped"])
    assert report["tail"].bound < sums["tail"]
    assert report["shrink_wrapped"].bound <= sums["shrink_wrapped"]


def test_assembly_that_falls_through_and_shares_code(tmp_path):
    text = """.globl main, first, second, third
    main:   call first
            call third
            xor %eax, %eax
            ret
    first:  push %rbx
            pop %rbx
    second: sub $200, %rsp
    1:      movq $0, -64(%rsp)
            add $200, %rsp
            ret
    third:  sub $1000, %rsp
            call first
            add $800, %rsp
            jmp 1b
    .section .note.GNU-stack, "", @progbits
    """
    report = beside_a_run(compile_text(tmp_path, text, name="program.s"))
    bounds = {each.name: each.bound for each in report.functions}
    assert bounds == {"main": 1288, "third": 1280, "first": 272, "second": 272}


def test_functions_that_only_jump_to_each_other_do_not_recurse(tmp_path):
    text = """int odd(int n);
    __attribute__((noipa)) int even(int n) { return n ? odd(n - 1) : 1; }
    __attribute__((noipa)) int odd(int n) { return n ? even(n - 1) : 0; }
    int main(void) { return even(101); }"""
    assert beside_a_run(compile_text(tmp_path, text, "-O2"))["main"].bound == 8


def test_a_retpoline_is_no_plain_return(tmp_path):
    text = """int deep(void) { volatile char room[900]; return room[0] = 0; }
    int (*volatile run)(void) = deep;
    int main(void) { return run(); }"""
    root = tracer.bound(compile_text(tmp_path, text, "-mindirect-branch=thunk"))["main"]
    assert root.bound is None or root.bound > 900


@pytest.mark.parametrize("flags", ["-m32", "-m64 -static", "-m64 -fno-plt"])
def test_the_c_library_is_read_with_every_choice_of_an_ifunc(tmp_path, flags):
    text = """#include <stdlib.h>
    #include <string.h>
    char from[99] = "text", to[99];
    int main(int count, char **words) {
        memcpy(to, from, strlen(from) + count);
        if (strcmp(to, from)) abort();
        return (long long)count / (1LL << 40 | count);
    }"""
    report = beside_a_run(compile_text(tmp_path, text, NOW, *flags.split()))
    assert 100 < report["main"].bound < 1000


@pytest.mark.parametrize("bits", BITS)
def test_the_lazy_resolver_and_a_signal_fit_their_allowances_natively(tmp_path, bits):
    """Both save this processor's vector registers, which the emulator does not have."""
    text = """#include <signal.h>
    #include <stdio.h>
    #include <string.h>
    #include <unistd.h>
    volatile int count;
    void handler(int number) { count = strlen((char *)&count); }
    void work(int process) { kill(process, SIGUSR1); }
    int main(void) {
        struct sigaction action = {0};
        sigemptyset(&action.sa_mask);
        action.sa_handler = handler;
        sigaction(SIGUSR1, &action, 0);
        int process = getpid();
        volatile char *top = __builtin_alloca(1), *at = top - 30000;
        for (volatile char *each = at; each < top - 128; each++) *each = 0x5a;
        work(process);
        while (*at == 0x5a) at++;
        printf("%d", (int)(top - at));
    }"""
    program = compile_text(tmp_path, text, bits)
    root = tracer.bound(program, root="work")["work"]
    names = [row.name for row in root.path]
    assert names == [
        "work",
        "_dl_runtime_resolve",
        "signal frame",
        "handler",
        "_dl_runtime_resolve",
    ]
    # The run had one resolver open, and not both.
    assert 1000 < int(run_native(program).stdout) <= root.bound - root.path[1].share


def test_the_users_shared_library_counts_and_is_open_when_it_is_missing(tmp_path):
    text = "int work(int (*run)(void)) { volatile char room[3000]; return room[0] = run(); }"
    library = compile_text(tmp_path, text, "-shared", "-fPIC", name="libwork.so.c")
    text = """int work(int (*)(void));
    int back(void) { volatile char room[500]; return room[0] = 0; }
    int main(void) { return work(back); }"""
    program = compile_text(tmp_path, text, f"-L{tmp_path}", "-lwork", "-Wl,-rpath,$ORIGIN", NOW)
    assert [row.name for row in beside_a_run(program)["main"].path] == ["main", "work", "back"]
    library.unlink()
    report = tracer.bound(program)
    assert [place.assume for place in report["main"].open] == ["external:work=BYTES"]
    assert "libwork.so was not found" in str(report.notices[0])
    stated = tracer.bound(program, assume="external:work=3100")["main"]
    assert [row.name for row in stated.path] == ["main", "work", "back"]


def test_sources_need_neither_main_nor_all_their_callees(tmp_path):
    source = tmp_path / "part.c"
    source.write_text(
        "int absent(void); int api(void) { return absent() + 1; } int leaf(void) { return 1; }"
    )
    report = tracer.bound(source)
    assert {root.name: [p.assume for p in root.open] for root in report.roots} == {
        "api": ["external:absent=BYTES"],
        "leaf": [],
    }


def test_threads_constructors_and_exit_handlers_are_roots(tmp_path):
    text = """#include <pthread.h>
    #include <stdlib.h>
    void *first(void *p) { return p; } void *second(void *p) { return p; }
    void last(void) {} __attribute__((constructor)) void early(void) {}
    void spawn(void *(*start)(void *)) { pthread_t t; pthread_create(&t, 0, start, 0); }
    int main(void) { spawn(first); spawn(second); atexit(last); }"""
    kinds = {root.name: root.kind for root in tracer.bound(compile_text(tmp_path, text)).roots}
    assert kinds == {"main": "main", "first": "thread", "second": "thread"} | {
        "early": "constructor",
        "last": "exit",
    }


def test_a_file_without_sections_is_refused(tmp_path):
    program = compile_files(tmp_path / "program", [SAMPLES / "sum_printf.c"])
    subprocess.run(["llvm-objcopy", "--strip-sections", program], check=True)
    with pytest.raises(tracer.TracerError, match="no section"):
        tracer.bound(program)
