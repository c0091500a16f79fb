/* %d stores four bytes. */
#include "../../support.h"

int main(void)
{
    short port;
#ifdef FIXED
    sscanf(text("80"), "%hd", &port);
#else
    sscanf(text("80"), "%d", (int *)&port); /* BUG */
#endif
}
