/* The first call set it, and the second finds that value still there. */
#include "../../support.h"

CALLED int cached(int fresh)
{
#ifdef FIXED
    static volatile int value;
#else
    volatile int value;
#endif
    if (fresh)
        value = 5;
    return value; /* BUG */
}

int main(void)
{
    sink = cached(1);
    printf("%d\n", cached(0));
}
