/* A thread reads its argument after its creator has returned. */
/* flags: -pthread */
#include <pthread.h>
#include <semaphore.h>
#include "../../support.h"

pthread_t thread;
sem_t go;

void *work(void *argument)
{
    sem_wait(&go);
    sink = *(int *)argument; /* BUG */
    return NULL;
}

CALLED void start(void)
{
#ifdef FIXED
    static int job = 7;
#else
    int job = 7;
#endif
    pthread_create(&thread, NULL, work, &job);
}

int main(void)
{
    sem_init(&go, 0, 0);
    start();
    sem_post(&go);
    return pthread_join(thread, NULL);
}
