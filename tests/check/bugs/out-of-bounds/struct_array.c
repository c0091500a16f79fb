/* One struct too many. */
#include "../../support.h"

struct point { int x, y, z; };

int main(void)
{
    struct point path[4];
#ifdef FIXED
    for (int i = 0; i < number(4); i++)
#else
    for (int i = 0; i <= number(4); i++)
#endif
        path[i].y = i; /* BUG */
    hide(path);
}
