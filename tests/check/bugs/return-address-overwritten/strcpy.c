/* The classic smash. */
#include "../../support.h"

CALLED void greet(const char *name)
{
    char buffer[8];
#ifdef FIXED
    snprintf(buffer, sizeof buffer, "%s", name);
#else
    strcpy(buffer, name); /* BUG */
#endif
    hide(buffer);
}

int main(void) { greet("AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"); }
