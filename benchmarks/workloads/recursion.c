/* Calls and little else: a bushy recursion, then a deep one. */
#include <stdio.h>
#include <stdlib.h>

static long fibonacci(int n)
{
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static long depth(int n)
{
    return n ? 1 + depth(n - 1) : 0;
}

int main(int argc, char **argv)
{
    long total = 0;
    for (int round = atoi(argv[1]); round > 0; round--)
        total += fibonacci(24) + depth(50000);
    printf("%ld\n", total);
}
