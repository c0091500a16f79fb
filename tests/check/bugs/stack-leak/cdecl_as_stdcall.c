/* A cdecl function is called as stdcall, so nobody removes its arguments. */
/* flags: -m32 */
#include "../../support.h"

CALLED int add(int a, int b) { return a + b; }

int main(void)
{
#ifdef FIXED
    int (*function)(int, int) = hide(add);
#else
    __attribute__((stdcall)) int (*function)(int, int) = hide(add);
#endif
    for (int i = 0; i < 6; i++)
        sink = function(i, 2); /* BUG */
}
