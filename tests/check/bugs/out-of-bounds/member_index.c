/* An index runs from one member into the next. */
#include "../../support.h"

struct account { int codes[4]; int admin; };

int main(void)
{
    struct account account = {{0}, 0};
#ifdef FIXED
    for (int i = 0; i < number(4); i++)
#else
    for (int i = 0; i <= number(4); i++)
#endif
        account.codes[i] = 1; /* BUG */
    hide(&account);
}
