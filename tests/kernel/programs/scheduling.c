#include "show.h"
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>

static pthread_barrier_t barrier;

static void *report(void *unused)
{
    cpu_set_t allowed;
    pthread_barrier_wait(&barrier);
    SHOW(sched_getaffinity(0, sizeof allowed, &allowed) + CPU_COUNT(&allowed));
    SHOW(sched_getscheduler(0));
    SHOW(getpriority(PRIO_PROCESS, 0));
    char name[16];
    prctl(PR_GET_NAME, name), puts(name);
}

int main(void)
{
    drop_privilege();
    prctl(PR_SET_DUMPABLE, 1);
    cpu_set_t allowed;
    int processor = sched_getcpu();
    CPU_ZERO(&allowed);
    SHOW(sched_setaffinity(0, sizeof allowed, &allowed));
    CPU_SET(processor, &allowed);
    SHOW(sched_setaffinity(0, sizeof allowed, &allowed));
    SHOW(sched_getcpu() == processor);
    SHOW(sched_getaffinity(0x3fffffff, sizeof allowed, &allowed));
    SHOW(setpriority(PRIO_PROCESS, 0, 18));
    SHOW(nice(5));
    SHOW(setpriority(PRIO_PROCESS, 0, 3));
    SHOW(getpriority(9, 0));
    struct sched_param parameters = {1};
    SHOW(sched_setscheduler(0, SCHED_BATCH, &parameters));
    parameters.sched_priority = 0;
    SHOW(sched_setscheduler(0, SCHED_FIFO, &parameters));
    SHOW(sched_setscheduler(0, SCHED_BATCH, &parameters));
    SHOW(sched_setparam(0, &parameters));
    SHOW(sched_get_priority_max(SCHED_RR) + sched_get_priority_min(SCHED_RR));
    SHOW(sched_get_priority_max(77));
    SHOW(sched_rr_get_interval(0, &(struct timespec){0}));

    pthread_t other;
    pthread_attr_t kind;
    char name[16];
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_attr_init(&kind), pthread_attr_setinheritsched(&kind, PTHREAD_EXPLICIT_SCHED);
    pthread_attr_setschedpolicy(&kind, SCHED_OTHER);
    SHOW(pthread_create(&other, &kind, report, NULL));
    SHOW(pthread_setname_np(other, "worker") + pthread_getname_np(other, name, 16)), puts(name);
    SHOW(setuid(getuid()) + setegid(getgid()));
    SHOW(setuid(0));
    pthread_barrier_wait(&barrier), pthread_join(other, NULL);
    SHOW(sched_getscheduler(0));

    int number;
    SHOW(setpgid(0, 0) + (getpgrp() == getpid()));
    SHOW(prctl(PR_SET_PDEATHSIG, SIGTERM) + prctl(PR_GET_PDEATHSIG, &number) + number);
    SHOW(prctl(PR_SET_DUMPABLE, 0) + prctl(PR_GET_DUMPABLE));
    SHOW(prctl(PR_SET_DUMPABLE, 2));
    SHOW(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) + prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0));
    SHOW(prctl(9999));
}
