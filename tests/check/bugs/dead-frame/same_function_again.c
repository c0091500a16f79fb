/* The second call uses the first call's local, at the very same address. */
#include "../../support.h"

int *last;

CALLED void visit(int n)
{
#ifdef FIXED
    static int count;
#else
    int count = n;
#endif
    if (last)
        sink = *last; /* BUG */
    last = &count;
}

int main(void) { visit(1), visit(2); }
