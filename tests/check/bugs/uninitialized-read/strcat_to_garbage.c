/* strcat appends to a buffer that holds no string yet. */
#include "../../support.h"

int main(void)
{
#ifdef FIXED
    char line[256] = "";
#else
    char line[256];
#endif
    strcat(line, text("first")); /* BUG */
    hide(line);
}
