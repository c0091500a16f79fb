/* A callee is told the wrong length. */
#include "../../support.h"

CALLED void fill(short *cells, int n)
{
    while (n--)
        *cells++ = 7; /* BUG */
}

int main(void)
{
    short cells[10];
#ifdef FIXED
    fill(cells, 10);
#else
    fill(cells, 11);
#endif
}
