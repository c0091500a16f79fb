/* What alloca gives dies with the frame. */
#include <alloca.h>
#include "../../support.h"

CALLED char *buffer(int n)
{
#ifdef FIXED
    return malloc(n);
#else
    return hide(alloca(n));
#endif
}

int main(void)
{
    static char *volatile bytes;
    bytes = buffer(32);
    bytes[0] = 1; /* BUG */
}
