/* Arrays as small as a scalar are copied whole to globals, with elements that were never set. */
#include "../support.h"

char three[3], four[4];
short pair[2];
int two[2];

int main(void)
{
    char a[3], b[4];
    short c[2];
    int d[2];
    a[0] = b[0] = c[0] = d[0] = 1;
    memcpy(three, a, sizeof a);
    memcpy(pair, c, sizeof c);
    memcpy(two, d, sizeof d);
    for (int i = 0; i < 4; i++)
        four[i] = b[i];
}
