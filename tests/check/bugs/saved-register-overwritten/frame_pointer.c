/* One precise store changes the saved frame pointer. */
#include "../../support.h"

CALLED void unlink_frame(void)
{
    void *volatile local, *volatile *frame = __builtin_frame_address(0);
#ifdef FIXED
    local = frame[0];
#else
    frame[0] = &frame; /* BUG */
#endif
}

int main(void) { unlink_frame(); exit(0); }
