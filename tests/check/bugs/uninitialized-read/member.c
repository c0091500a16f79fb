/* A callee tests a member that was never set. */
#include "../../support.h"

struct options { int width, verbose; };

CALLED void show(const struct options *options)
{
    if (options->verbose) /* BUG */
        puts("verbose");
}

int main(void)
{
    struct options options;
    options.width = 80;
#ifdef FIXED
    options.verbose = 0;
#endif
    show(&options);
}
