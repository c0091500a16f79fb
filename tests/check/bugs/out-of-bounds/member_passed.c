/* A function is given one member, and a length that is too great for it. */
#include "../../support.h"

struct scores { int each[3]; int total; };

CALLED void clear(int *cells, int count)
{
    while (count--)
        *cells++ = 0; /* BUG */
}

CALLED void reset(struct scores *scores)
{
#ifdef FIXED
    clear(scores->each, 3);
#else
    clear(scores->each, 4);
#endif
}

int main(void)
{
    struct scores scores;
    reset(&scores);
}
