/* A callee's loop runs through its caller's frame. */
#include "../../support.h"

CALLED void fill(long *cells, int n)
{
    for (int i = 0; i < n; i++)
        cells[i] = 0x41414141; /* BUG */
}

CALLED int victim(void)
{
    long cells[2];
#ifdef FIXED
    fill(cells, 2);
#else
    fill(cells, 12);
#endif
    return cells[0] & 0;
}

int main(void) { return victim(); }
