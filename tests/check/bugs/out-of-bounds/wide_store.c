/* An int is written as if it had eight bytes. */
#include "../../support.h"

CALLED void clear(long long *counter)
{
    *counter = 0; /* BUG */
}

int main(void)
{
#ifdef FIXED
    long long counter;
#else
    int counter;
#endif
    clear(hide(&counter));
}
