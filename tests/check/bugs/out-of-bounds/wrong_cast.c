/* A small struct is treated as a larger one. */
#include "../../support.h"

struct base { int kind; };
struct derived { int kind, extra; };

CALLED void extend(struct derived *object)
{
    object->extra = 1; /* BUG */
}

int main(void)
{
#ifdef FIXED
    struct derived object = {0};
#else
    struct base object = {0};
#endif
    extend(hide(&object));
}
