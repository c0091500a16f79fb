/* %s has no width. */
#include "../../support.h"

int main(void)
{
    int age;
    char name[6];
#ifdef FIXED
    sscanf(text("barbara 30"), "%5s %d", name, &age);
#else
    sscanf(text("barbara 30"), "%s %d", name, &age); /* BUG */
#endif
}
