/* Copying the struct is fine; using the copy's unset member is not. */
#include "../../support.h"

struct pair { int set, unset; };

int main(void)
{
    struct pair original, copy;
    original.set = 1;
#ifdef FIXED
    original.unset = 2;
#endif
    hide(&original);
    copy = original;
    hide(&copy);
    printf("%d\n", copy.unset); /* BUG */
}
