/* The ways in which a seeded program hands work to a child. No schedule changes a result, and
   this code stores only to its stack. */
#define _GNU_SOURCE
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

extern unsigned (*const nodes[])(unsigned);

static void report(int descriptor, unsigned value)
{
    dprintf(descriptor, "%u\n", value);
    _exit(value % 100);
}

static unsigned ending(pid_t pid, int options)
{
    int status = 0;
    waitpid(pid, &status, options);
    return status;
}

static unsigned collect(pid_t pid, int ends[2])
{
    char text[16] = "";
    close(ends[1]);
    read(ends[0], text, sizeof text - 1);
    close(ends[0]);
    return strtoul(text, NULL, 10) * 31 + ending(pid, 0);
}

static unsigned through(int ends[2], int node, unsigned value)
{
    pid_t pid = fork();
    if (!pid)
        report(ends[1], nodes[node](value));
    return collect(pid, ends);
}

static unsigned by_pipe(int node, unsigned value)
{
    int ends[2];
    pipe(ends);
    return through(ends, node, value);
}

static unsigned by_socket(int node, unsigned value)
{
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    return through(ends, node, value);
}

static unsigned by_two_at_once(int node, unsigned value)
{
    pid_t pid = fork();
    if (!pid)
        _exit(nodes[node](~value));
    unsigned result = by_pipe(node, value);
    return result + ending(pid, 0);
}

static void on_signal(int number)
{
    volatile int seen = number;
}

/* The child waits for the signal, which it handles or dies of. */
static unsigned signalled(int node, unsigned value, int number)
{
    int ends[2];
    sigset_t blocked, none;
    sigemptyset(&none), sigemptyset(&blocked), sigaddset(&blocked, number);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGUSR1, on_signal);
    pipe(ends);
    pid_t pid = fork();
    if (!pid) {
        value = nodes[node](value);
        sigsuspend(&none);
        report(ends[1], value);
    }
    kill(pid, number);
    return collect(pid, ends);
}

static unsigned by_handler(int node, unsigned value) { return signalled(node, value, SIGUSR1); }

static unsigned by_death(int node, unsigned value) { return signalled(node, value, SIGTERM); }

static unsigned by_stopping(int node, unsigned value)
{
    pid_t pid = fork();
    if (!pid)
        raise(SIGSTOP), _exit(nodes[node](value));
    unsigned stopped = ending(pid, WUNTRACED);
    kill(pid, SIGCONT);
    return stopped + ending(pid, 0);
}

/* PART names Valgrind's log, which an exec would otherwise start afresh. */
static unsigned in_program(int node, unsigned value, char *path, int spawns)
{
    char numbers[2][16], part[32], *words[] = {path, numbers[0], numbers[1], NULL};
    char *environment[] = {part, NULL};
    int ends[2];
    pid_t pid;
    sprintf(numbers[0], "%d", node), sprintf(numbers[1], "%u", value);
    sprintf(part, "PART=%s.%d", path + 2, node);
    pipe(ends);
    if (spawns) {
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        posix_spawn_file_actions_adddup2(&actions, ends[1], 1);
        posix_spawn(&pid, path, &actions, NULL, words, environment);
    } else if (!(pid = fork())) {
        dup2(ends[1], 1), execve(path, words, environment), abort();
    }
    return collect(pid, ends);
}

static unsigned by_exec32(int node, unsigned value) { return in_program(node, value, "./m32", 0); }

static unsigned by_exec64(int node, unsigned value) { return in_program(node, value, "./m64", 0); }

static unsigned by_spawn(int node, unsigned value)
{
    return in_program(node, value, sizeof(long) == 4 ? "./m32" : "./m64", 1);
}

int main(int argc, char **argv)
{
    report(1, argc > 2 ? nodes[atoi(argv[1])](strtoul(argv[2], NULL, 10)) : nodes[0](1));
}
