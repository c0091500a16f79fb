/* User code that libc calls: a comparison, a constructor, a signal handler, a thread. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#define KEEP __attribute__((noipa))

static __thread int calls;

KEEP int count(void) { volatile int now = ++calls; return now; }
KEEP int compare(const void *a, const void *b) { count(); return *(int *)a - *(int *)b; }
KEEP void handler(int number) { calls += count() + number; }
KEEP void *worker(void *unused) { return count() == 1 ? unused : &calls; }
__attribute__((constructor)) void early(void) { calls += count(); }

int main(void)
{
    int numbers[] = {2, 1};
    pthread_t thread;
    qsort(numbers, 2, sizeof *numbers, compare);
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, NULL);
    printf("%d %d\n", numbers[0], calls);
    return 0;
}
