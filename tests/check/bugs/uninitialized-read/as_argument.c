/* An unset element is passed to another function. */
#include "../../support.h"

CALLED void record(int value) { sink = value; }

int main(void)
{
    int readings[3];
#ifdef FIXED
    readings[2] = 1;
#else
    readings[0] = 1;
#endif
    hide(readings);
    record(readings[2]); /* BUG */
}
