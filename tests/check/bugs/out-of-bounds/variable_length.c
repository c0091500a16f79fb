/* One past a variable-length array. */
#include "../../support.h"

CALLED void count(int n)
{
    int cells[n];
#ifdef FIXED
    for (int i = 0; i < n; i++)
#else
    for (int i = 0; i <= n; i++)
#endif
        cells[i] = i; /* BUG */
    hide(cells);
}

int main(void) { count(5); }
