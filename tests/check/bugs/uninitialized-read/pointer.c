/* An unset pointer is followed. */
#include "../../support.h"

CALLED int first(void)
{
#ifdef FIXED
    int zero = 0, *volatile cursor = &zero;
#else
    int *volatile cursor;
#endif
    return *cursor; /* BUG */
}

int main(void) { sink = first(); }
