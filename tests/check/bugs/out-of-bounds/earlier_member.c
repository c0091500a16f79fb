/* A negative index reaches the member array before its own. */
#include "../../support.h"

struct rows { int above[4]; int below[4]; };

int main(void)
{
    struct rows rows = {0};
#ifdef FIXED
    int i = number(0);
#else
    int i = number(-1);
#endif
    rows.below[i] = 1; /* BUG */
    hide(&rows);
}
