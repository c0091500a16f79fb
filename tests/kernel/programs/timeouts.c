#include "show.h"
#include <poll.h>
#include <sys/resource.h>
#include <sys/select.h>

#define SELECT (sizeof(long) == 8 ? 23 : 142)

static void *own_time(void *unused)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (void *)used.tv_nsec;
}

int main(void)
{
    struct timeval coarse = {10, 0};
    interrupt_in(5, SA_RESTART);
    SHOW(select(0, NULL, NULL, NULL, &coarse));
    SHOW(coarse.tv_sec);
    coarse = (struct timeval){0, 10000000};
    interrupt_in(5, 0);
    SHOW(syscall(SELECT, 0, 0, 0, 0, &coarse));
    SHOW(coarse.tv_sec);
    static const struct timeval fixed = {0, 100};
    SHOW(syscall(SELECT, 0, 0, 0, 0, &fixed));

    struct timespec fine = {10, 0};
    interrupt_in(5, 0);
    SHOW(syscall(SYS_pselect6, 0, 0, 0, 0, &fine, 0));
    SHOW(fine.tv_sec);
    fine = (struct timespec){10, 0};
    interrupt_in(5, 0);
    SHOW(syscall(SYS_ppoll, 0, 0, &fine, 0, 8));
    SHOW(fine.tv_sec);
    fine = (struct timespec){0, 1000};
    SHOW(syscall(SYS_ppoll, 0, 0, &fine, 0, 8) + fine.tv_nsec);

    sigset_t none, some;
    sigemptyset(&none), sigemptyset(&some), sigaddset(&some, SIGALRM), sigaddset(&some, SIGUSR1);
    sigprocmask(SIG_BLOCK, &some, NULL);
    SHOW(syscall(SYS_ppoll, 0, 0, &fine, &none, 4));
    SHOW(ppoll(NULL, 0, &fine, &none));
    raise(SIGALRM);
    SHOW(ppoll(NULL, 0, &fine, &none));
    raise(SIGALRM);
    SHOW(pselect(0, NULL, NULL, NULL, &fine, &none));
    sigprocmask(SIG_BLOCK, NULL, &none);
    SHOW(sigismember(&none, SIGALRM));

    /* Two timers that share a signal each send it, and count what expired meanwhile. */
    timer_t timers[2];
    for (int i = 0; i < 2; i++) {
        struct sigevent event = {{i}, SIGRTMIN, SIGEV_SIGNAL};
        sigaddset(&some, SIGRTMIN), sigprocmask(SIG_BLOCK, &some, NULL);
        timer_create(CLOCK_MONOTONIC, &event, timers + i);
        timer_settime(timers[i], 0, &(struct itimerspec){{0, i * 1000000}, {0, 1000}}, NULL);
    }
    for (int i = 0; i < 10; i++)
        usleep(2000);
    siginfo_t info;
    for (int i = 0; i < 2; i++)
        SHOW((sigwaitinfo(&some, &info), info.si_value.sival_int * 10 + (info.si_overrun > 15)));
    timer_delete(timers[1]);

    while (clock() < CLOCKS_PER_SEC / 50) {}
    pthread_t other;
    void *used;
    pthread_create(&other, NULL, own_time, NULL);
    pthread_join(other, &used);
    SHOW((long)used < 10000000);
    SHOW((long)own_time(NULL) > 10000000);
    SHOW(clock_nanosleep(CLOCK_MONOTONIC_RAW, 0, &fine, NULL));
    interrupt_in(5, 0), sigprocmask(SIG_UNBLOCK, &(sigset_t){{1 << SIGALRM - 1}}, NULL);
    SHOW(clock_nanosleep(CLOCK_PROCESS_CPUTIME_ID, 0, &(struct timespec){10, 0}, NULL));
}
