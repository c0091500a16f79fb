/* Optimised, its variables meet every fate, and its functions every end. */
#include <stdio.h>

struct pair { int x, y; };
volatile int input = 3;

__attribute__((noinline)) int use(void *pointer)
{
    __asm__ volatile("" : : "r"(pointer) : "memory");
    return input;
}

int add(int x, int y)
{
    int result = x + y;
    return result;
}

static int measure(int n)
{
    char line[40];
    int length = use(line) + n;
    return length * input;
}

static __attribute__((noinline)) int scale(int value, int factor)
{
    return value * factor + input;
}

__attribute__((noinline)) int fates(int n, int *pointer)
{
    int cells[4] = {n};
    char varying[n];
    int answer = 42;
    double half = 0.5;
    int derived = n * 5;
    int loaded = *pointer;
    int never_set;
    struct pair pair = {n, input};
    int total = 0;
    for (int i = 0; i < n; i++)
        total += input;
    for (int i = 0; i < n; i++)
        total += use(varying);
    return total + use(cells) + answer + half + pair.x * pair.y;
}

int main(void)
{
    int seed = input;
    printf("%d %d %d %d\n", add(3, 5), measure(seed), scale(seed, 7), fates(seed, &seed));
    return 0;
}
