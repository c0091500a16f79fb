/* Each mode starts children in another way. Those from `overrun` on have a bug or a death. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static int reap(void) {
    int status = 0;
    wait(&status);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

APART static void fill(char *bytes, int count) {
    for (int i = 0; i < count; i++) ((volatile char *)bytes)[i] = i;
}

APART static int deep(int level) {
    char room[1000];
    fill(room, sizeof room);
    return level ? deep(level - 1) + room[1] : 0;
}

/* The child uses, and returns through, frames that its parent built. */
APART static int inner(char *outer, int size) {
    _Alignas(64) char aligned[64];
    char varying[size];
    int mine = 7;
    fill(varying, size);
    if (fork()) return reap() + 100;
    fill(aligned, sizeof aligned);
    fill(outer, 16);
    if (fork()) reap();
    else deep(3);
    return varying[size - 1] + aligned[2] + outer[3] + mine;
}

static int nested(void) {
    char bytes[16];
    int result = inner(bytes, 24);
    printf("%d\n", result);
    return 0;
}

static int *volatile theirs;
static void *idle(void *unused) {
    int local = 5;
    theirs = &local;
    for (;;) pause();
}
static void *work(void *result) { return *(int *)result = deep(1), NULL; }

static int threads(void) {
    pthread_t thread;
    int result;
    pthread_create(&thread, NULL, idle, NULL);
    while (!theirs) sched_yield();
    if (fork()) return reap();
    if (*theirs != 5) return 1;
    pthread_create(&thread, NULL, work, &result);
    pthread_join(thread, NULL);
    return result - 1;
}

static ucontext_t home, away;
static void coroutine(void) {
    char bytes[8];
    fill(bytes, 8);
    swapcontext(&away, &home);
    printf("%d\n", bytes[7]);
}

static int jumps(void) {
    static char stack[65536];
    jmp_buf back;
    getcontext(&away);
    away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    away.uc_link = &home;
    makecontext(&away, coroutine, 0);
    swapcontext(&home, &away);
    if (setjmp(back)) return swapcontext(&home, &away);
    if (fork()) return reap();
    longjmp(back, 1);
}

static int spawns(char *helper) {
    char *words[] = {helper, "leaf", NULL};
    volatile int told;
    pid_t child;
    if (!vfork()) {
        told = 0;
        execv(helper, words);
        _exit(1);
    }
    int failed = reap() + told + posix_spawn(&child, helper, NULL, NULL, words, NULL);
    return failed + reap() + system("echo from a shell");
}

APART static int overrun(int children) {
    char name[8];
    for (int i = 0; i < children; i++) {
        if (fork()) reap();
        else fill(name, 9), _exit(0);
    }
    return 0;
}

APART static int unset(void) {
    int never;
    if (fork()) return reap() & 0;
    if (never) puts("set");
    return 0;
}

static int deaths(void) {
    if (!fork()) deep(0), abort();
    reap();
    if (!fork()) pause();
    return 0;
}

int main(int argc, char **argv) {
    char *mode = argv[1];
    if (!strcmp(mode, "leaf")) return deep(7) - 7;
    if (!strcmp(mode, "nested")) return nested();
    if (!strcmp(mode, "threads")) return threads();
    if (!strcmp(mode, "jumps")) return jumps();
    if (!strcmp(mode, "spawns")) return spawns(argv[2]);
    if (!strcmp(mode, "overrun")) return overrun(atoi(argv[2]));
    return !strcmp(mode, "unset") ? unset() : deaths();
}
