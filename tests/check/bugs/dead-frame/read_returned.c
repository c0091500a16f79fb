/* A function returns the address of its local. */
#include "../../support.h"

CALLED int *make(void)
{
#ifdef FIXED
    static int value = 5;
#else
    int value = 5;
#endif
    int *volatile address = &value;
    return address;
}

int main(void)
{
    int *value = make();
    sink = *value; /* BUG */
}
