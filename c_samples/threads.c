/* Two threads run one function.
 * Look at the addresses: each thread has its own stack, and so its own copy of `total`.
 *
 *     tracer run c_samples/threads.c -pthread
 */
#include <pthread.h>
#include <stdio.h>

static void *triple(void *argument)
{
    int *number = argument;
    volatile int total = *number * 3;
    *number = total;
    return NULL;
}

int main(void)
{
    int numbers[2] = {100, 200};
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, triple, &numbers[i]);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    printf("%d %d\n", numbers[0], numbers[1]);
    return 0;
}
