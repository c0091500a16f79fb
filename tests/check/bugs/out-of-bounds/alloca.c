/* alloca is asked for the length, without the terminator. */
#include <alloca.h>
#include "../../support.h"

int main(void)
{
    const char *name = text("temporary");
#ifdef FIXED
    char *copy = alloca(strlen(name) + 1);
#else
    char *copy = alloca(strlen(name));
#endif
    strcpy(copy, name); /* BUG */
    hide(copy);
}
