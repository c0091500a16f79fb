/* The dead local's bytes belong to a live frame again. */
#include "../../support.h"

CALLED void lend(int **out)
{
#ifdef FIXED
    static int lent[4];
#else
    int lent[4] = {0};
#endif
    *out = lent;
}

CALLED int unrelated(int *stale)
{
    volatile int mine[8] = {0};
    stale[1] = 9; /* BUG */
    return mine[0] & 0;
}

int main(void)
{
    int *pointer;
    lend(&pointer);
    return unrelated(pointer);
}
