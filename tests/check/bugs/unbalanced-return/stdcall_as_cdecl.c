/* A stdcall function is called as cdecl, and `leave` hides it. */
/* flags: -m32 */
#include "../../support.h"

CALLED __attribute__((stdcall)) int add(int a, int b) { return a + b; }

int main(void)
{
#ifdef FIXED
    __attribute__((stdcall)) int (*function)(int, int) = hide(add);
#else
    int (*function)(int, int) = hide(add);
#endif
    sink = function(1, 2); /* BUG */
}
