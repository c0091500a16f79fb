/* The length is the destination's. */
#include "../../support.h"

int main(void)
{
    char small[10] = "", large[32];
#ifdef FIXED
    memcpy(large, small, number(sizeof small));
#else
    memcpy(large, small, number(sizeof large)); /* BUG */
#endif
    hide(large);
}
