/* The terminator goes at sizeof, not before it. */
#include "../../support.h"

int main(void)
{
    char name[12];
    strncpy(name, text("a rather long name"), sizeof name);
#ifdef FIXED
    name[sizeof name - 1] = 0;
#else
    name[sizeof name] = 0; /* BUG */
#endif
    hide(name);
}
