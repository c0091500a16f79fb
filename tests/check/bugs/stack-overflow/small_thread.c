/* The array would fit the main stack, but not this thread's. */
/* flags: -pthread */
#include <pthread.h>
#include "../../support.h"

CALLED int descend(int n)
{
    char pad[1000];
    return hide(pad) && n && descend(n - 1) && hide(pad); /* BUG */
}

void *work(void *unused) { return descend(200), unused; }

int main(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
#ifdef FIXED
    pthread_attr_setstacksize(&attributes, 1 << 20);
#else
    pthread_attr_setstacksize(&attributes, 128 << 10);
#endif
    pthread_create(&thread, &attributes, work, NULL);
    return pthread_join(thread, NULL);
}
