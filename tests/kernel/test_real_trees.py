"""Test frameworks, shells and libtool give their native output and status."""

import fcntl
import os
import subprocess
import termios
from pathlib import Path

import pytest

import tracer
from tests.support.programs import BITS, compile_files, compile_text, run_native, write_source
from tests.support.suites import CHECK_SUITES, check_suite
from tests.support.totals import unchanged

HERE = Path(__file__).parent


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def same_as_native(program, *arguments):
    native = run_native(program, *arguments)
    trace = unchanged(tracer.run(program, args=arguments, detail="frames"))
    assert (trace.stdout, trace.stderr) == (native.stdout, native.stderr)
    assert trace.status == native.returncode
    return trace


@pytest.mark.parametrize("suite", CHECK_SUITES[:2], ids=str)
def test_the_examples_of_check(suite):
    check_suite(suite)


TROUBLED_TESTS = """
#include <check.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
START_TEST(crashes) { *(volatile int *)0 = 0; } END_TEST
START_TEST(hangs) { pause(); } END_TEST
START_TEST(aborts) { abort(); } END_TEST
START_TEST(exits) { exit(3); } END_TEST
int main(void) {
    Suite *suite = suite_create("troubled");
    TCase *group = tcase_create("all");
    tcase_set_timeout(group, 0.5);
    tcase_add_test(group, crashes);
    tcase_add_test(group, hangs);
    tcase_add_test_raise_signal(group, aborts, SIGABRT);
    tcase_add_exit_test(group, exits, 3);
    suite_add_tcase(suite, group);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_VERBOSE);
    return srunner_ntests_failed(runner);
}
"""


def test_check_outlives_tests_that_crash_or_hang(tmp_path):
    libraries = subprocess.check_output(["pkg-config", "--libs", "check"], text=True).split()
    assert same_as_native(compile_text(tmp_path, TROUBLED_TESTS, *libraries)).status == 2


def test_a_pipeline_of_both_widths(tmp_path):
    compile_text(tmp_path, 'int main() { for (;;) puts("b\\na"); }', "-w", "-m32", name="a.c")
    text = "int main() { for (int n = 0; n < 6; n++) putchar(getchar()); return 7; }"
    compile_text(tmp_path, text, "-w", name="b.c")
    script = "./a | ./b | sort; echo $(exit 3) $?; ./missing; ./a | ./b"
    assert same_as_native("/bin/sh", "-c", script, "name").status == 7


@pytest.mark.parametrize("bits", BITS)
def test_a_libtool_wrapper(bits, tmp_path):
    write_source(tmp_path, "int twice(int n) { return 2 * n; }", "twice.c")
    write_source(tmp_path, "int main(int n, char **v) { puts(v[1]); return twice(n); }", "main.c")
    for mode, words in (
        ("compile", "-shared -c twice.c"),
        ("link", "-shared twice.lo -o libtwice.la -rpath /nowhere"),
        ("link", "main.c libtwice.la -o main"),
    ):
        command = ["libtool", "--quiet", "--tag=CC", f"--mode={mode}", "gcc", "-g", "-w", bits]
        subprocess.run([*command, *words.split()], check=True)
    assert Path("main").read_text().startswith("#!")
    assert same_as_native(tmp_path / "main", "two words").status == 4


JOBS = (
    *("kill -TSTP $$; echo continued; exit 2", "&exec sleep 100", "jobs", "fg 1", "kill 2"),
    *("kill -STOP 0; sleep 100 | cat", "bg 3", "jobs", "kill 3", "jobs"),
)


@pytest.mark.parametrize("bits", BITS)
def test_a_shell_with_job_control(bits, tmp_path):
    shell = compile_files(tmp_path / "shell", [HERE / "job_shell.c"], bits, "-w")
    assert b"[1] stopped\n[2] running\n" in same_as_native(shell, *JOBS).stdout


def test_a_background_job_stops_at_the_terminal(tmp_path):
    shell = compile_files(tmp_path / "shell", [HERE / "job_shell.c"], "-w")
    lines = "&read line; echo got $line", "wait 1", "fg 1"
    keyboard, terminal = os.openpty()
    os.write(keyboard, b"typed\n")
    native = subprocess.run(
        [shell, *lines],
        stdin=terminal,
        capture_output=True,
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        timeout=60,
    )
    os.close(keyboard), os.close(terminal)
    trace = unchanged(tracer.run(shell, args=lines, stdin=b"typed\n", tty=True, detail="frames"))
    assert trace.stdout == native.stdout == b"[1] status 0x157f\ngot typed\n[1] status 0\n"


def test_a_script_without_its_interpreter_is_refused(tmp_path):
    script = write_source(tmp_path, "#!/bin/sh\r\necho\r\n", "script")
    with pytest.raises(tracer.TracerError, match="interpreter"):
        tracer.run(script)


def test_a_shell_of_ones_own_is_user_code(tmp_path):
    assert tracer.run(compile_text(tmp_path, "int main() {}", name="sh.c")).calls("main")[0].user


def test_children_that_nobody_awaits_finish_or_are_named(tmp_path):
    text = 'int main() { if (!fork()) for (;;); if (!fork()) sleep(1); fork(); puts("hello"); }'
    trace = tracer.run(compile_text(tmp_path, text, "-w"))
    assert (trace.stdout, trace.status) == (b"hello\n" * 2, 0)
    (note,) = trace.recording.notes
    assert "process 1 (program), process 2 (program)." in note
