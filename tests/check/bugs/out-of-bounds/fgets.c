/* fgets is told of a larger buffer. */
#include "../../support.h"

int main(void)
{
    char line[10];
#ifdef FIXED
    hide(fgets(line, number(10), stdin));
#else
    hide(fgets(line, number(14), stdin)); /* BUG */
#endif
}
