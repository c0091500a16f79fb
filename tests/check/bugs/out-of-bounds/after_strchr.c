/* The pointer comes back from the library. */
#include "../../support.h"

int main(void)
{
    char file[8] = "photo.c";
    char *dot = strchr(hide(file), '.');
#ifdef FIXED
    dot[number(2)] = 0;
#else
    dot[number(3)] = 0; /* BUG */
#endif
    hide(file);
}
