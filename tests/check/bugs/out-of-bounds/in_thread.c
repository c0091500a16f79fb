/* The overrun is on a thread's stack. */
/* flags: -pthread */
#include <pthread.h>
#include "../../support.h"

void *work(void *unused)
{
    char scratch[12];
#ifdef FIXED
    for (int i = 0; i < number(12); i++)
#else
    for (int i = 0; i < number(13); i++)
#endif
        scratch[i] = 0; /* BUG */
    hide(scratch);
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, work, NULL);
    return pthread_join(thread, NULL);
}
