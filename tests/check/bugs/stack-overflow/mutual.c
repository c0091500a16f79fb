/* Two functions call each other for ever. */
#include "../../support.h"

int is_odd(int n);

CALLED int is_even(int n)
{
    char pad[400];
    return hide(pad) && (n == 0 || is_odd(n - 1)) && hide(pad); /* BUG */
}

CALLED int is_odd(int n)
{
    char pad[400];
    return hide(pad) && n != 0 && is_even(n - 1) && hide(pad); /* BUG */
}

int main(void)
{
#ifdef FIXED
    sink = is_even(11);
#else
    sink = is_even(-1);
#endif
}
