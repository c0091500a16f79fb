/* A 12 MiB local. */
#include "../../support.h"

CALLED int first(void)
{
#ifdef FIXED
    static volatile char image[12 << 20];
#else
    volatile char image[12 << 20]; /* BUG */
#endif
    image[0] = 0; /* BUG */
    return image[0];
}

int main(void) { return first(); }
