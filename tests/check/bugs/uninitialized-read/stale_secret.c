/* The local holds what the previous call left. */
#include "../../support.h"

CALLED void login(void)
{
    volatile int secret = 1234;
}

CALLED int leak(void)
{
#ifdef FIXED
    volatile int guess = 0;
#else
    volatile int guess;
#endif
    return guess; /* BUG */
}

int main(void)
{
    login();
    printf("%d\n", leak());
}
