/* The kernel overwrites it. */
#include <unistd.h>
#include "../../support.h"

CALLED void serve(void)
{
    char request[16];
#ifdef FIXED
    sink = read(0, request, number(16));
#else
    sink = read(0, request, number(80)); /* BUG */
#endif
}

int main(void) { serve(); }
