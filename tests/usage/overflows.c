/* Runs `task` on a stack of SIZE bytes, with painted memory below it, and prints how many bytes
 * from the stack's top it changed. argv: the kind of stack, how to go deep, and how far. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#ifdef __GLIBC__
#include <ucontext.h>
#endif

enum { SIZE = 32768, ROOM = 8 * SIZE, PAINT = 0xA5 };
#define KEEP __attribute__((noinline))

static char *how;
static int bytes;
__thread char own[6000];

KEEP static int recurse(int left) {
    volatile char room[1000];
    room[0] = 1;
    return left > 1000 ? recurse(left - 1000) + room[0] : 0;
}

KEEP static int leaf(void) {
    volatile char room[200];
    room[0] = 1;
    return room[0];
}

KEEP static int leap(int size) {
    int sum = 0;
    for (int turn = 0; turn < 2; turn++) {
        volatile char room[size];
        room[size - 1] = 1;
        sum += leaf() + room[size - 1];
    }
    return sum;
}

KEEP static int arrays(int left) {
    for (int turn = 0; turn < 2; turn++) {
        volatile char room[left > 0 ? 900 : 901];
        room[0] = 1;
        if (turn && left > 1000) return arrays(left - 1000) + room[0];
    }
    return leaf();
}

static volatile int result;
static void task(void) {
    own[0] = 1;
    result = *how == 'r' ? recurse(bytes) : *how == 'l' ? leap(bytes) : arrays(bytes);
}
static void *in_thread(void *unused) { task(); return unused; }
static void *idle(void *unused) { return unused; }
static void in_handler(int number) { task(); result = number; }

static void run_thread(char *stack, void *(*start)(void *)) {
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, SIZE);
    if (pthread_create(&thread, &attributes, start, 0)) exit(2);
    pthread_join(thread, 0);
}

int main(int count, char **words) {
    char *room = mmap(0, ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *stack = room + ROOM - SIZE, *at = room;
    how = words[2], bytes = atoi(words[3]);
    if (!strcmp(words[1], "guarded")) run_thread(stack - 4096 - SIZE, idle);
    memset(room, PAINT, ROOM);
    if (!strcmp(words[1], "signal")) {
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = SIZE}, 0);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = in_handler, .sa_flags = SA_ONSTACK}, 0);
        raise(SIGUSR1);
#ifdef __GLIBC__
    } else if (!strcmp(words[1], "coroutine")) {
        static ucontext_t home, away, neighbour;
        getcontext(&neighbour);
        neighbour.uc_stack = (stack_t){.ss_sp = stack - SIZE, .ss_size = SIZE};
        makecontext(&neighbour, task, 0);
        memset(room, PAINT, ROOM);
        getcontext(&away);
        away.uc_stack = (stack_t){.ss_sp = stack, .ss_size = SIZE};
        away.uc_link = &home;
        makecontext(&away, task, 0);
        swapcontext(&home, &away);
#endif
    } else {
        if (!strcmp(words[1], "guarded")) mprotect(stack - 4096, 4096, PROT_NONE);
        run_thread(stack, in_thread);
        mprotect(stack - 4096, 4096, PROT_READ);
    }
    while (*at == (char)PAINT) at++;
    printf("%ld\n", (long)(room + ROOM - at));
}
