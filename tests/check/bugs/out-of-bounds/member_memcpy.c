/* memcpy runs from one member into the next. */
#include "../../support.h"

struct user { int id; char name[8]; int admin; int age; };

int main(void)
{
    struct user user = {0};
#ifdef FIXED
    memcpy(user.name, text("0123456789ab"), number(8));
#else
    memcpy(user.name, text("0123456789ab"), number(12)); /* BUG */
#endif
    hide(&user);
}
