/* The kernel makes the write. */
#include <unistd.h>
#include "../../support.h"

int main(void)
{
    char request[20];
#ifdef FIXED
    sink = read(0, request, number(20));
#else
    sink = read(0, request, number(24)); /* BUG */
#endif
}
