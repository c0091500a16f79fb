/* The length comes from outside. */
#include "../../support.h"

CALLED void load(int n)
{
    char contents[n]; /* BUG */
    hide(contents); /* BUG */
}

int main(void)
{
#ifdef FIXED
    load(5000);
#else
    load(50000000);
#endif
}
