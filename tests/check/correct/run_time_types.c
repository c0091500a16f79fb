/* gcc keeps the bound of a type of run-time size just above the array, and never reads it. */
#include "../support.h"

static CALLED int by_typedef(int n)
{
    typedef struct { int cells[n + 2]; } row;
    long cells[5] = {0};
    hide(cells);
    return sizeof(row);
}

static CALLED int by_sizeof(int n)
{
    long cells[5] = {0};
    hide(cells);
    return sizeof(char[n]);
}

static CALLED int by_cast(int n, void *rows)
{
    long cells[5] = {0};
    hide(cells);
    return ((char (*)[n])rows)[0][0];
}

static CALLED int by_pointer(size_t n, void *memory)
{
    char (*rows)[n] = memory;
    long cells[5] = {0};
    hide(cells);
    return rows[0][0];
}

static CALLED int by_parameter(int n, char rows[n][n])
{
    long cells[5] = {0};
    hide(cells);
    return rows[0][0];
}

static CALLED int by_nothing_else(int n)
{
    typedef char row[n];
    long cells[10];
    if (n == 99)
        hide(cells);
    return sizeof(row);
}

int main(void)
{
    char rows[2][2] = {""};
    sink = by_typedef(2) + by_sizeof(2) + by_cast(2, rows) + by_pointer(2, rows);
    sink = by_parameter(2, rows) + by_nothing_else(2);
}
