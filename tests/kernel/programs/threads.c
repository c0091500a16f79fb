#include "show.h"
#include <semaphore.h>
#include <stdatomic.h>
#include <threads.h>

enum { COUNT = 4 };

static pthread_mutex_t lock, robust;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t posted;
static atomic_int baton;
static long total, turn;
static __thread int own = 7;

static void *add(void *number)
{
    own += (long)number;
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 3000; i++) {
        pthread_mutex_lock(&lock);
        total += own;
        pthread_mutex_unlock(&lock);
    }
    pthread_mutex_lock(&lock);
    while (turn != (long)number)
        pthread_cond_wait(&changed, &lock);
    SHOW(own);
    turn++;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    return number;
}

static int spin(void *unused)
{
    while (baton != 1) {}
    baton = 2;
    return 5;
}

static void *idle(void *unused)
{
    pthread_cleanup_push((void *)puts, "cleaned up");
    sem_post(&posted);
    for (;;)
        pause();
    pthread_cleanup_pop(0);
}

static void *abandon(void *unused)
{
    pthread_mutex_lock(&robust);
    return NULL;
}

static void post(int number)
{
    sem_post(&posted);
}

static void *outlive(void *first)
{
    pthread_join(*(pthread_t *)first, NULL);
    puts("last");
    return NULL;
}

int main(void)
{
    static pthread_t threads[COUNT];
    pthread_mutexattr_t kind;
    void *result;
    pthread_mutexattr_init(&kind);
    for (int protocol = PTHREAD_PRIO_NONE; protocol <= PTHREAD_PRIO_INHERIT; protocol++) {
        pthread_mutexattr_setprotocol(&kind, protocol);
        pthread_mutex_init(&lock, &kind);
        pthread_barrier_init(&barrier, NULL, COUNT);
        turn = 0;
        for (long i = 0; i < COUNT; i++)
            pthread_create(&threads[i], NULL, add, (void *)i);
        for (int i = 0; i < COUNT; i++)
            pthread_join(threads[i], &result);
        SHOW(total + own + (long)result);
    }

    thrd_t spinner;
    int status;
    thrd_create(&spinner, spin, NULL);
    for (baton = 1; baton != 2;) {}
    SHOW(thrd_join(spinner, &status) + status);

    struct timespec soon;
    clock_gettime(CLOCK_REALTIME, &soon);
    sem_init(&posted, 0, 0);
    SHOW(sem_timedwait(&posted, &soon));
    signal(SIGUSR1, post);
    pthread_create(threads, NULL, idle, NULL);
    SHOW(sem_wait(&posted) + pthread_kill(threads[0], SIGUSR1) + sem_wait(&posted));
    pthread_cancel(threads[0]);
    SHOW(pthread_join(threads[0], &result) + (result == PTHREAD_CANCELED));

    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&robust, &kind);
    pthread_create(threads, NULL, abandon, NULL);
    pthread_join(threads[0], NULL);
    SHOW(pthread_mutex_lock(&robust) == EOWNERDEAD);

    threads[0] = pthread_self();
    pthread_create(threads + 1, NULL, outlive, threads);
    pthread_exit(NULL);
}
