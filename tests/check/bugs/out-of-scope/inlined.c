/* An inlined function has returned, although the frame that held its array has not. */
#include "../../support.h"

static char *name;

static inline __attribute__((always_inline)) void choose(void)
{
#ifdef FIXED
    static
#endif
    char letters[8] = "abc";
    name = letters;
}

int main(void)
{
    choose();
    puts(name); /* BUG */
}
