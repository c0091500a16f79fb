"""Standard input that arrives late, as a person's does."""

import subprocess

from tests.support.programs import TRACER, compile_text

IMPATIENT = r"""
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void ignore(int number) {}
static void *prompt(void *unused) { puts("name?"); return NULL; }

int main(void) {
    char name[9] = "";
    pthread_t other;
    setbuf(stdout, NULL);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    ualarm(20000, 0);
    printf("%d ", (int)read(0, name, 8));
    printf("%d ", poll(&(struct pollfd){0, POLLIN}, 1, 20));
    pthread_create(&other, NULL, prompt, NULL);
    read(0, name, 8);
    printf("hello %s", name);
}
"""


def test_timers_and_threads_go_on_while_input_is_awaited(tmp_path):
    command = [TRACER, "run", compile_text(tmp_path, IMPATIENT), "-o", tmp_path / "t.parquet"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"-1 0 name?\n"
        assert process.communicate(b"Ada", timeout=60)[0] == b"hello Ada"
