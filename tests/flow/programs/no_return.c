/* The call of exit is a function's last instruction, so its return address is in the next one. */
#include <stdio.h>
#include <stdlib.h>
#define KEEP __attribute__((noipa))

KEEP void goodbye(void) { puts("goodbye"); fflush(stdout); }
KEEP __attribute__((noreturn)) void die(int status) { exit(status); }
KEEP int neighbour(int status) { die(status); }

int main(void)
{
    atexit(goodbye);
    return neighbour(0) + 1;
}
