/* A loop counts down past zero. */
#include "../../support.h"

int main(void)
{
    long steps[6];
#ifdef FIXED
    for (int i = number(5); i >= 0; i--)
#else
    for (int i = number(5); i >= -1; i--)
#endif
        steps[i] = i; /* BUG */
    hide(steps);
}
