/* At -O2, gcc makes scaled.constprop.0, field.isra.0 and checked.cold. */
#include <stdio.h>

struct pair { int first, second; };
volatile int one = 1;

static __attribute__((noinline)) int scaled(int n, int by) { return printf("%d\n", n * by) + by; }
static __attribute__((noinline)) int field(struct pair *p) { return printf("%d\n", p->second) + 1; }
__attribute__((noipa, cold)) int complain(int n) { return printf("rare %d\n", n) + 1; }

__attribute__((noipa)) int checked(int n)
{
    if (n == 1)
        n = complain(n) * 3;
    return printf("%d\n", n) + 1;
}

int main(void)
{
    struct pair pair = {one, one};
    int total = scaled(one, 3);
    total += field(&pair);
    total += checked(one);
    return !total;
}
