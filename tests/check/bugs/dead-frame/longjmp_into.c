/* The function that called setjmp has returned. */
#include <setjmp.h>
#include "../../support.h"

jmp_buf back;

CALLED void prepare(void)
{
    if (setjmp(back))
        exit(0);
}

int main(void)
{
#ifdef FIXED
    if (!setjmp(back))
#else
    prepare();
#endif
    longjmp(back, 1); /* BUG */
}
