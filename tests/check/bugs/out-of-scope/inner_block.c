/* A pointer outlives the block of its variable. */
#include "../../support.h"

int main(void)
{
    int fallback = 1, *chosen = &fallback;
    if (number(1)) {
#ifdef FIXED
        static
#endif
        int preferred = 2;
        chosen = hide(&preferred);
    }
    sink = *chosen; /* BUG */
}
