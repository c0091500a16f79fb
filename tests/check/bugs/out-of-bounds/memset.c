/* A count of bytes is multiplied by the element's size again. */
#include "../../support.h"

int main(void)
{
    short counts[4], spare[32];
    hide(spare);
#ifdef FIXED
    memset(counts, 0, number(sizeof counts));
#else
    memset(counts, 0, number(sizeof counts * 2)); /* BUG */
#endif
    hide(counts);
}
