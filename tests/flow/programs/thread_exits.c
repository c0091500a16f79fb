/* A thread that leaves from deep inside, past a cleanup handler. */
#include <pthread.h>
#define KEEP __attribute__((noipa))

KEEP void cleanup(void *flag) { *(volatile int *)flag = 0; }
KEEP int quit(void) { pthread_exit(0); }
KEEP int middle(void) { return quit() + 1; }

KEEP void *worker(void *flag)
{
    pthread_cleanup_push(cleanup, flag);
    middle();
    pthread_cleanup_pop(0);
    return 0;
}

int main(void)
{
    pthread_t thread;
    int flag = 1;
    pthread_create(&thread, 0, worker, &flag);
    pthread_join(thread, 0);
    return flag;
}
