/* Constants that a compiler may fold into an array's address. */
#include "../support.h"

struct cell { char tag; short parts[3]; long weight; };
struct sheet { int count; struct cell cells[4]; char name[7]; };

#define EVERY_WAY(type, index)                                                                    \
    do {                                                                                          \
        type below[4] = {0}, a[4] = {0}, above[4] = {0}, grid[3][3] = {{0}};                      \
        index one = number(1), four = number(4), minus = number(-1);                              \
        hide(below), hide(above), hide(a), hide(grid);                                            \
        sink = a[one - 1] + a[four - 4] + a[minus + 4] + *(a + one - 1) + *(a + 4 - one);         \
        sink = (&a[one])[-1] + (&a[4])[minus] + (a + four)[-4] + *(&a[3] - one + 1);              \
        sink = *(type *)((char *)a + sizeof a - one * sizeof *a) + *(type *)hide(&a[four - 4]);   \
        sink = grid[one - 1][four - 4] + grid[minus + 3][minus + 3] + *(grid[2] + one + 1);       \
        sink = (*(grid + 3 - one))[2] + (&grid[one][0])[-1] + (one ? a : above)[four - 1];        \
        a[one - 1] = below[four - 1], above[one - 1] = a[one - 1];                                \
        hide(above), hide(a);                                                                     \
    } while (0)

CALLED void chars(void) { EVERY_WAY(char, int); }
CALLED void chars_by_long(void) { EVERY_WAY(char, long); }
CALLED void ints(void) { EVERY_WAY(int, int); }
CALLED void ints_by_size(void) { EVERY_WAY(int, size_t); }
CALLED void wides(void) { EVERY_WAY(long long, long); }

int main(void)
{
    chars(), chars_by_long(), ints(), ints_by_size(), wides();
    char before[3] = "";
    struct sheet sheets[2] = {{0}}, sheet = {0};
    long after = number(1), i = after, n = number(4);
    hide(before), hide(sheets), hide(&sheet);
    sink = sheets[i - 1].cells[n - 4].parts[i - 1] + sheets[i].cells[n - 1].weight;
    sink = sheets[i].name[n + 2] + (sheets + i - 1)->count + (&sheets[i])[-1].cells[0].tag;
    sink = sheet.cells[n - 1].parts[i + 1];
    sheet.name[n + 2] = before[i - 1];
    sheet.cells[i - 1] = sheets[i].cells[n - 1];
    hide(&sheet);
}
