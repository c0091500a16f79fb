/* The dead buffer is read by the library. */
#include "../../support.h"

CALLED char *format(int n)
{
#ifdef FIXED
    static char digits[16];
#else
    char digits[16];
#endif
    snprintf(digits, sizeof digits, "%d", n);
    return hide(digits);
}

int main(void)
{
    char *digits = format(42);
    printf("%d is %s\n", 42, digits); /* BUG */
}
