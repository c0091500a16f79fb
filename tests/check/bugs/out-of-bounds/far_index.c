/* An index leaves the stack altogether. */
#include "../../support.h"

int main(void)
{
    int table[4] = {0};
#ifdef FIXED
    table[number(3)] = 1;
#else
    table[number(40000000)] = 1; /* BUG */
#endif
    hide(table);
}
