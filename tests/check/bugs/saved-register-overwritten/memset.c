/* memset runs over what the function saved. */
#include "../../support.h"

CALLED int wipe(int kept)
{
    char secret[16];
#ifdef FIXED
    memset(secret, 0x55, number(16));
#else
    memset(secret, 0x55, number(64)); /* BUG */
#endif
    hide(secret);
    return kept;
}

int main(void) { return wipe(0); }
