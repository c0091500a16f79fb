/* Only one branch sets it. */
#include "../../support.h"

CALLED int sign(int n)
{
#ifdef FIXED
    int result = 0;
#else
    int result;
#endif
    if (n > 0)
        result = number(1);
    return result; /* BUG */
}

int main(void)
{
    sink = sign(1);
    printf("%d\n", sign(0));
}
