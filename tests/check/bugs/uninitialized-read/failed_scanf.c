/* sscanf matched nothing. */
#include "../../support.h"

int main(void)
{
    int value;
#ifdef FIXED
    if (sscanf(text("none"), "%d", &value) != 1) value = 0;
#else
    sscanf(text("none"), "%d", &value);
#endif
    printf("%d\n", value); /* BUG */
}
