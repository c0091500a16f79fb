/* Four threads count the steps of Collatz sequences, and share a total under a lock. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 4 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long total;
static int limit;

static int steps(unsigned n)
{
    return n == 1 ? 0 : 1 + steps(n % 2 ? 3 * n + 1 : n / 2);
}

static void *work(void *first)
{
    for (long n = (long)first; n < limit; n += THREADS) {
        int count = steps(n % 50000 + 1);
        pthread_mutex_lock(&lock);
        total += count;
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    limit = atoi(argv[1]) * 1000;
    for (long i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("%ld\n", total);
}
