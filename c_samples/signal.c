/* A signal handler is called by the kernel, on the program's own stack.
 * Look for the signal frame: the kernel saves every register below the interrupted function,
 * and the handler's frame comes below that.
 *
 *     tracer run c_samples/signal.c
 */
#include <signal.h>
#include <stdio.h>

static volatile sig_atomic_t received;

static void handler(int number)
{
    received = number;
}

int main(void)
{
    signal(SIGUSR1, handler);
    raise(SIGUSR1);
    printf("received signal %d\n", (int)received);
    return 0;
}
