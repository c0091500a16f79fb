#include "show.h"
#include <setjmp.h>
#include <sys/time.h>
#include <ucontext.h>

static sigjmp_buf escape;
static volatile int calls;
static char *page, other_stack[65536];
static int ends[2];

static void handle(int number, void *handler, int flags)
{
    sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
}

static void count(int number)
{
    volatile long double x = 1.5;
    x *= x;
    calls++;
}

static void report(int number, siginfo_t *info, void *context)
{
    sigset_t now;
    char here;
    sigprocmask(SIG_BLOCK, NULL, &now);
    printf("signal %d code %d blocked %d elsewhere %d", info->si_signo, info->si_code,
           sigismember(&now, number), (size_t)(&here - other_stack) < sizeof other_stack);
    printf(" value %d\n", info->si_code == SI_QUEUE ? info->si_value.sival_int : 0);
}

static void flee(int number, siginfo_t *info, void *context)
{
    report(number, info, context);
    siglongjmp(escape, 1);
}

static void unprotect(int number, siginfo_t *info, void *context)
{
    SHOW((char *)info->si_addr - page);
    mprotect(page, 4096, PROT_READ | PROT_WRITE);
}

static void skip(int number, siginfo_t *info, ucontext_t *context)
{
#ifdef __x86_64__
    context->uc_mcontext.gregs[REG_RIP] += 2, context->uc_mcontext.gregs[REG_RAX] = 42;
#else
    context->uc_mcontext.gregs[REG_EIP] += 2, context->uc_mcontext.gregs[REG_EAX] = 42;
#endif
}

static void feed(int number)
{
    write(ends[1], "x", 1);
}

static int overflow(int depth)
{
    volatile char ballast[4000];
    return ballast[0] = depth, overflow(depth + 1) + ballast[0];
}

static void soon(int which, int interval)
{
    setitimer(which, &(struct itimerval){{0, interval}, {0, 20000}}, NULL);
}

int main(void)
{
    volatile int zero = 0, *nowhere = BAD;
    int faults[] = {SIGSEGV, SIGFPE, SIGILL, SIGTRAP, SIGABRT}, result;
    sigaltstack(&(stack_t){other_stack, 0, sizeof other_stack}, NULL);
    for (int i = 0; i < 5; i++)
        handle(faults[i], flee, SA_SIGINFO | (i ? 0 : SA_ONSTACK));
    for (volatile int round = 0; round < 3; round++) {
        if (!sigsetjmp(escape, 1)) *nowhere = 1;
        if (!sigsetjmp(escape, 1)) *(volatile char *)"text" = 1;
        if (!sigsetjmp(escape, 1)) ((void (*)(void))nowhere)();
        if (!sigsetjmp(escape, 1)) zero = 7 / zero;
        if (!sigsetjmp(escape, 1)) __builtin_trap();
        if (!sigsetjmp(escape, 1)) __asm__ volatile("int3");
        if (!sigsetjmp(escape, 1)) abort();
        if (!sigsetjmp(escape, 1)) overflow(0);
    }
    page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    handle(SIGSEGV, unprotect, SA_SIGINFO);
    SHOW(++page[123]);
    handle(SIGILL, skip, SA_SIGINFO);
    __asm__ volatile("stc; ud2; adc $0, %0" : "=a"(result));
    SHOW(result);

    sigset_t set, none;
    sigemptyset(&none), sigemptyset(&set);
    sigaddset(&set, SIGUSR1), sigaddset(&set, SIGRTMIN);
    handle(SIGUSR1, report, SA_SIGINFO | SA_NODEFER);
    handle(SIGRTMIN, report, SA_SIGINFO);
    sigprocmask(SIG_BLOCK, &set, NULL);
    for (int i = 1; i <= 2; i++) {
        kill(getpid(), SIGUSR1);
        sigqueue(getpid(), SIGRTMIN, (union sigval){i});
    }
    sigpending(&none);
    SHOW(sigismember(&none, SIGUSR1));
    sigprocmask(SIG_UNBLOCK, &set, NULL);
    sigprocmask(SIG_BLOCK, &set, &none);
    raise(SIGUSR1);
    SHOW(sigsuspend(&none));
    raise(SIGUSR1);
    SHOW(sigwaitinfo(&set, NULL));
    SHOW(sigtimedwait(&set, NULL, &(struct timespec){0, 1000}));

    char byte;
    pipe(ends);
    handle(SIGALRM, count, 0);
    SHOW(alarm(100) + alarm(0));
    soon(ITIMER_REAL, 0);
    SHOW(read(ends[0], &byte, 1));
    soon(ITIMER_REAL, 0);
    SHOW(sleep(5));
    soon(ITIMER_REAL, 0);
    SHOW(pause());
    handle(SIGALRM, feed, SA_RESTART);
    soon(ITIMER_REAL, 0);
    SHOW(read(ends[0], &byte, 1));

    /* Handlers that interrupt arithmetic must leave its registers and flags alone. */
    handle(SIGVTALRM, count, 0);
    soon(ITIMER_VIRTUAL, 100);
    long double wide = 0;
    double narrow = 0;
    long turns = 0;
    for (calls = 0; calls < 5; turns++)
        wide += 2, narrow += 3;
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){0}, NULL);
    SHOW(wide == 2.0 * turns && narrow == 3.0 * turns);

    timer_t timer;
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGRTMIN}, &timer);
    timer_settime(timer, 0, &(struct itimerspec){{0, 0}, {0, 1000000}}, NULL);
    SHOW(sigsuspend(&none));

    handle(SIGUSR2, count, SA_RESETHAND);
    SHOW(raise(SIGUSR2));
    raise(SIGUSR2);
}
