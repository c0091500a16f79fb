/* Variable arguments, alloca in loops, nested functions and foreign conventions. */
#include <alloca.h>
#include <stdarg.h>
#include "../support.h"

#ifdef __x86_64__
#define FOREIGN __attribute__((ms_abi))
#else
#define FOREIGN __attribute__((stdcall))
#endif
struct triple { long a, b, c; };

CALLED double sum_list(int n, va_list list)
{
    double sum = 0;
    while (n--)
        sum += va_arg(list, int), sum += va_arg(list, double), sum += va_arg(list, struct triple).c;
    return sum;
}

CALLED double sum(int n, ...)
{
    va_list list, again;
    va_start(list, n);
    va_copy(again, list);
    double total = sum_list(n, list) + sum_list(n, again);
    va_end(again), va_end(list);
    return total;
}

CALLED FOREIGN long changes(long a, long b, long c, long d, long e, struct triple f)
{
    hide(&a), hide(&e), hide(&f);
    a += b, e += c + d, f.c = 0;
    return a + e + f.a;
}

CALLED struct triple made(long n) { return (struct triple){n, n, n}; }

CALLED int eighth(int a, int b, int c, int d, int e, int f, int g, int h)
{
    return h ? eighth(h - 1, a, b, c, d, e, f + g, h - 1) : a;
}

CALLED int hosts(int n)
{
    int first = 1, cells[4] = {0}, last = 2;
    __attribute__((noinline)) int nested(int i) { return cells[i] = first + last + n; }
    int (*volatile trampoline)(int) = nested;
    return nested(0) + trampoline(3);
}

int main(void)
{
    struct triple t = made(3);
    sink = sum(3, 1, 1.0, t, 2, 2.0, t, 3, 3.0, t) + eighth(1, 2, 3, 4, 5, 6, 7, 8) + hosts(1);
    for (int i = 1; i < number(6); i++) {
        sink = changes(1, 2, 3, 4, 5, made(i));
        memset(hide(alloca(24)), 0, number(24));
        memset(hide(alloca(i)), 0, i);
    }
    for (int n = 1; n < number(20); n++) {
        char letters[n];
        long double wide[n];
        short table[n][3];
        for (int i = 0; i < n; i++)
            letters[i] = wide[i] = table[i][2] = i;
        hide(letters), hide(wide), hide(table);
    }
}
