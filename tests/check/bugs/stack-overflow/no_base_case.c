/* The recursion steps over its base case. */
#include "../../support.h"

CALLED int count_down(int n)
{
    volatile int history[100];
    history[0] = n;
    if (n == 0)
        return 0;
    int below = count_down(n - 2); /* BUG */
    return below + history[0];
}

int main(void)
{
#ifdef FIXED
    sink = count_down(8);
#else
    sink = count_down(7);
#endif
}
