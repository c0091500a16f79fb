/* Rows and columns are swapped. */
#include "../../support.h"

int main(void)
{
    int grid[3][5], rows = number(3), columns = number(5);
    for (int r = 0; r < rows; r++)
        for (int c = 0; c < columns; c++)
#ifdef FIXED
            grid[r][c] = 0;
#else
            grid[c % 4][r] = 0; /* BUG */
#endif
    hide(grid);
}
