/* Setting one bit-field does not set the next. */
#include "../../support.h"

struct flags { unsigned ready : 1, failed : 1; };

int main(void)
{
    struct flags flags;
    flags.ready = 1;
#ifdef FIXED
    flags.failed = 0;
#endif
    hide(&flags);
    if (flags.failed) /* BUG */
        puts("failed");
}
