/* The unset member travels through memcpy. */
#include "../../support.h"

struct record { int known[10], unknown; };

int main(void)
{
    struct record original, copy;
    memset(original.known, 0, sizeof original.known);
#ifdef FIXED
    original.unknown = 0;
#endif
    memcpy(&copy, hide(&original), number(sizeof copy));
    if (copy.unknown) /* BUG */
        puts("set");
}
