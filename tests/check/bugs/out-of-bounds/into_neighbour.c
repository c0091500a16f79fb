/* An index skips the array's end and lands well inside another. */
#include "../../support.h"

int main(void)
{
    int first[8] = {0}, second[8] = {0}, third[8] = {0};
    hide(first), hide(third);
#ifdef FIXED
    second[number(7)] = 1;
#else
    second[number(13)] = 1; /* BUG */
#endif
    hide(second);
}
