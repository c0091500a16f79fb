/* gcc turns the returned address into NULL. */
#include "../../support.h"

CALLED int *make(void)
{
#ifdef FIXED
    static int value = 5;
#else
    int value = 5;
#endif
    return &value;
}

int main(void)
{
    sink = *make(); /* BUG */
}
