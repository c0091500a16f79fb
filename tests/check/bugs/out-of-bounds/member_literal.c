/* A literal, which gcc copies with plain stores, runs from one member into the next. */
#include "../../support.h"

struct user { char name[8]; int admin; };

int main(void)
{
    struct user user = {"", 0};
#ifdef FIXED
    strcpy(user.name, "mallory");
#else
    strcpy(user.name, "mallory!!"); /* BUG */
#endif
    hide(&user);
}
