/* A sum reads one element too many. */
#include "../../support.h"

CALLED int total(int n)
{
    int marks[5] = {1, 2, 3, 4, 5}, sum = 0;
    hide(marks);
#ifdef FIXED
    for (int i = 0; i < n; i++)
#else
    for (int i = 0; i <= n; i++)
#endif
        sum += marks[i]; /* BUG */
    return sum;
}

int main(void) { sink = total(5); }
