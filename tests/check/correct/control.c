/* Locals are shared with handlers, coroutines and threads, and survive longjmp. */
/* flags: -pthread */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>
#include "../support.h"

sigjmp_buf escape;
ucontext_t outer, inner;
volatile int *shared;

void count(int number, siginfo_t *info, void *context)
{
    char note[16] = "";
    *shared += info->si_signo == number + note[3];
    if (number == SIGSEGV)
        siglongjmp(escape, 1);
}

void generate(void)
{
    for (int values[3] = {1, 2, 3}, i = 0; i < 3; i++) {
        shared = &values[i];
        swapcontext(&inner, &outer);
    }
}

void *fill(void *cells)
{
    for (int i = 0; i < 2000; i++)
        ((int *)cells)[i] = i;
    pthread_exit(NULL);
}

CALLED void in_thread(void)
{
    int cells[2000];
    pthread_t thread;
    pthread_create(&thread, NULL, fill, cells);
    pthread_join(thread, NULL);
    printf("%d\n", cells[1999]);
}

jmp_buf handler;

CALLED void nested_try(void)
{
    jmp_buf enclosing;
    memcpy(enclosing, handler, sizeof handler);
    sink = setjmp(handler);
    memcpy(handler, enclosing, sizeof handler);
}

int main(void)
{
    volatile int signals = 0;
    char for_handler[1 << 15], for_coroutine[1 << 15];
    shared = &signals;
    sigaltstack(&(stack_t){.ss_sp = for_handler, .ss_size = sizeof for_handler}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_sigaction = count, .sa_flags = SA_SIGINFO}, NULL);
    struct sigaction apart = {.sa_sigaction = count, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGSEGV, &apart, NULL);
    raise(SIGUSR1);
    if (!sigsetjmp(escape, 1))
        *(volatile int *)hide(NULL) = 0;
    if (!setjmp(handler))
        nested_try(), longjmp(handler, 1);
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = for_coroutine, .ss_size = sizeof for_coroutine};
    makecontext(&inner, generate, 0);
    for (int i = 0; i < 3; i++) {
        swapcontext(&outer, &inner);
        printf("%d\n", *shared);
        in_thread();
    }
    return signals - 2;
}
