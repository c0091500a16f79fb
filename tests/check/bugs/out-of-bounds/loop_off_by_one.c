/* A loop runs to <= the length. */
#include "../../support.h"

CALLED int squares(int n)
{
    int cells[8];
#ifdef FIXED
    for (int i = 0; i < n; i++)
#else
    for (int i = 0; i <= n; i++)
#endif
        cells[i] = i * i; /* BUG */
    return *(int *)hide(cells);
}

int main(void) { return squares(8); }
