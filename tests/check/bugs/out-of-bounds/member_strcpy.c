/* strcpy runs from one member into the next. */
#include "../../support.h"

struct user { char name[8]; int admin; };

int main(void)
{
    struct user user = {"", 0};
#ifdef FIXED
    strcpy(user.name, text("mallory"));
#else
    strcpy(user.name, text("mallory!!")); /* BUG */
#endif
    hide(&user);
}
