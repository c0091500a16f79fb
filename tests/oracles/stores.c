/* Every way in which compiled code stores to the stack. */
#include <alloca.h>
#include <stdarg.h>
#include <stdio.h>
#define KEEP __attribute__((noipa))

typedef int four __attribute__((vector_size(16)));
struct big { long words[40]; };

KEEP int leaf(int n) { volatile int red_zone[4] = {n, 2, 3, 4}; return red_zone[n & 3]; }
KEEP void narrow(volatile char *c, volatile short *s) { *c = 'c'; *s = 0x1234; *s += 1; }
KEEP long by_value(struct big big) { return big.words[39]; }
KEEP int recurse(int n) { volatile int mine = n; return n ? recurse(n - 1) + mine : 0; }

KEEP double varargs(int count, ...)
{
    va_list list;
    va_start(list, count);
    double sum = va_arg(list, double) + va_arg(list, int);
    va_end(list);
    return sum;
}

KEEP int wide(int n)
{
    volatile four vector = {n, n + 1, n + 2, n + 3};
    volatile long double extended = n / 4.0L;
    volatile long long pair = 0x1122334455667788;
    volatile int atomic = 5;
    __sync_val_compare_and_swap(&atomic, 5, 6);
    __sync_lock_test_and_set(&atomic, 7);
    return leaf(vector[1] + extended + pair);
}

KEEP int strings(int n)
{
    struct big zeroed = {{0}};
    volatile char *dynamic = alloca(n);
    dynamic[n - 1] = 9;
    zeroed.words[39] = dynamic[n - 1];
    return by_value(zeroed);
}

int main(void)
{
    char letter, text[16];
    short number;
    narrow(&letter, &number);
    snprintf(text, sizeof text, "%d", number);
    printf("%s %d %g\n", text, wide(3) + strings(50) + recurse(3), varargs(2, 1.5, 2));
    return 0;
}
