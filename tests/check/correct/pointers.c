/* Pointers that go to the very edges of their objects, and no farther. */
#include <stddef.h>
#include <stdint.h>
#include "../support.h"

struct link { struct link *next; };
struct item { int key; struct link link; char tag[3]; };

CALLED int backwards(const int *begin, const int *end)
{
    int sum = 0;
    while (end != begin)
        sum += *--end;
    return sum;
}

CALLED int one_based(int *cells, int n)
{
    int sum = 0;
    for (int i = 1; i <= n; i++)
        sum += cells[i];
    return sum;
}

CALLED int key_of(struct link *link)
{
    return ((struct item *)((char *)link - offsetof(struct item, link)))->key;
}

CALLED int at_distance(int *near, ptrdiff_t distance) { return *(int *)((char *)near + distance); }

CALLED int blocks(int n)
{
    int sum = 0;
    { char small[40]; memset(small, 1, number(40)); sum += small[n]; }
    { char large[200]; memset(large, 2, number(200)); sum += large[150 + n]; }
    { int *literal = (int[64]){1}; sum += literal[50 + n]; }
    return sum;
}

int main(void)
{
    int a[4] = {1, 2, 3, 4}, b[4] = {5, 6, 7, 8}, n = number(4), *both[] = {a, b};
    sink = backwards(a, a + 4) + backwards(b, &b[4]) + one_based(a - 1, n) + one_based(b - 1, n);
    for (int *p = a; p < &a[4]; p++)
        sink = *p + (a + 4)[-n] + b[n - 1];
    for (int i = 0; i < 2 * n; i++)
        sink = both[i / n][i % n];
    struct item items[3] = {{0}};
    for (int i = 0; i < n - 1; i++)
        items[i].tag[i] = key_of(&items[i].link);
    sink = at_distance(a, (intptr_t)b - (intptr_t)a) + sizeof a[9] + blocks(n);
    int grid[3][5], *flat = &grid[0][0];
    for (int i = 0; i < 15; i++)
        flat[i] = i;
    char raw[64], *aligned = (char *)(((uintptr_t)raw + 15) & -16);
    memset(aligned, 0, number(48));
    uintptr_t mixed = (uintptr_t)a ^ (uintptr_t)b;
    sink = *(int *)(mixed ^ (uintptr_t)a) + grid[2][n];
    _Alignas(64) char over_aligned[100];
    for (int i = 0; i < 25 * n; i++)
        over_aligned[i] = i;
    hide(over_aligned);
}
