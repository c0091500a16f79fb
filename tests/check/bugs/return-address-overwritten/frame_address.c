/* One precise store, and nothing is overrun. */
#include "../../support.h"

CALLED void elsewhere(void) { exit(0); }

CALLED void divert(void)
{
    void *volatile local, *volatile *frame = __builtin_frame_address(0);
#ifdef FIXED
    local = frame[1];
#else
    frame[1] = elsewhere; /* BUG */
#endif
}

int main(void) { divert(); }
