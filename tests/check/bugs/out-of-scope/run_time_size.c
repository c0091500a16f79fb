/* An array of run-time size is given back at the end of its block. */
#include "../../support.h"

int main(void)
{
    int kept[4], *cells;
    {
        int scratch[number(4)];
#ifdef FIXED
        cells = hide(kept);
#else
        cells = hide(scratch);
#endif
    }
    cells[1] = 7; /* BUG */
}
