/* A coroutine on a stack of its own, suspended two frames deep. */
#include <stdio.h>
#include <ucontext.h>
#define KEEP __attribute__((noipa))

static ucontext_t caller, coroutine;
static char stack[65536] __attribute__((aligned(16)));

KEEP int note(int n) { return printf("%d\n", n) + 1; }
KEEP int yield(void) { return swapcontext(&coroutine, &caller) + 1; }
KEEP int resume(void) { return swapcontext(&caller, &coroutine) + 1; }

KEEP void produce(void)
{
    for (volatile int i = 0; i < 2; i++) {
        note(i);
        yield();
    }
}

int main(void)
{
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, produce, 0);
    for (int i = 0; i < 3; i++) {
        resume();
        note(10 + i);
    }
    return 0;
}
