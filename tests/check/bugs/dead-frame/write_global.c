/* A global outlives the local that it points to. */
#include "../../support.h"

int *total;

CALLED void begin(void)
{
#ifdef FIXED
    static int sum = 0;
#else
    int sum = 0;
#endif
    total = &sum;
}

int main(void)
{
    begin();
    *total = 3; /* BUG */
}
