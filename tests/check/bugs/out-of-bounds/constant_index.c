/* The index is the length, and the store looks like any other. */
#include "../../support.h"

#define SLOTS 4

int main(void)
{
    int limit = 9, slots[SLOTS] = {0};
#ifdef FIXED
    slots[SLOTS - 1] = 1;
#else
    slots[SLOTS] = 1; /* BUG */
#endif
    hide(slots);
    sink = limit;
}
