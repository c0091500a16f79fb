#include "show.h"
#include <linux/futex.h>
#include <semaphore.h>

static pthread_mutex_t mutex;
static sem_t holding;
static volatile int inside, words[2];

static void *hold(void *dies)
{
    pthread_mutex_lock(&mutex);
    inside = 1, sem_post(&holding), usleep(40000), inside = 0;
    if (!dies)
        pthread_mutex_unlock(&mutex);
}

static pthread_t held(int protocol, int robust, long dies)
{
    pthread_mutexattr_t kind;
    pthread_t other;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setprotocol(&kind, protocol), pthread_mutexattr_setrobust(&kind, robust);
    pthread_mutex_init(&mutex, &kind);
    pthread_create(&other, NULL, hold, (void *)dies);
    sem_wait(&holding);
    return other;
}

static long futex(volatile int *word, int operation)
{
    return syscall(SYS_futex, word, operation, 0, NULL, NULL, 0);
}

static void *take_both(void *unused)
{
    futex(words + 1, FUTEX_LOCK_PI), sem_post(&holding);
    futex(words, FUTEX_LOCK_PI);
    usleep(500000);
}

static struct timespec *after(clockid_t clock, long nanoseconds)
{
    static struct timespec time;
    clock_gettime(clock, &time);
    time.tv_sec += (time.tv_nsec + nanoseconds) / 1000000000;
    time.tv_nsec = (time.tv_nsec + nanoseconds) % 1000000000;
    return &time;
}

int main(void)
{
    sem_init(&holding, 0, 0);
    pthread_t other = held(PTHREAD_PRIO_INHERIT, 0, 0);
    interrupt_in(5, 0);
    SHOW(pthread_mutex_lock(&mutex) + inside);
    SHOW(pthread_mutex_unlock(&mutex) + pthread_join(other, NULL));

    held(PTHREAD_PRIO_INHERIT, 0, 1);
    SHOW(pthread_mutex_trylock(&mutex));
    SHOW(pthread_mutex_timedlock(&mutex, after(CLOCK_REALTIME, 1000)));
    SHOW(pthread_mutex_clocklock(&mutex, CLOCK_MONOTONIC, after(CLOCK_MONOTONIC, 1000)));
    usleep(80000);

    for (int protocol = PTHREAD_PRIO_NONE; protocol <= PTHREAD_PRIO_INHERIT; protocol++)
        for (int waits = 0; waits < 2; waits++) {
            other = held(protocol, PTHREAD_MUTEX_ROBUST, 1);
            if (!waits)
                pthread_join(other, NULL);
            SHOW(pthread_mutex_lock(&mutex));
            SHOW(pthread_mutex_unlock(&mutex));
            SHOW(pthread_mutex_lock(&mutex));
        }

    words[0] = FUTEX_TID_MASK;
    SHOW(futex(words, FUTEX_LOCK_PI));
    words[0] = 0;
    SHOW(futex(words, FUTEX_UNLOCK_PI));
    SHOW(futex(words, FUTEX_LOCK_PI));
    SHOW(futex(words, FUTEX_LOCK_PI));
    SHOW(futex(words, FUTEX_WAKE | FUTEX_CLOCK_REALTIME));
    pthread_create(&other, NULL, take_both, NULL);
    sem_wait(&holding);
    while (!(words[0] & FUTEX_WAITERS))
        usleep(1000);
    usleep(20000);
    SHOW(futex(words + 1, FUTEX_LOCK_PI));
    SHOW(futex(words, FUTEX_UNLOCK_PI));
    /* Its owner exits with the lock held, and on no robust list. */
    SHOW(futex(words + 1, FUTEX_LOCK_PI));
    SHOW((words[1] & FUTEX_TID_MASK) == gettid());
}
