/* longjmp abandons the frame that the message is in. */
#include <setjmp.h>
#include "../../support.h"

jmp_buf escape;
char *message;

CALLED void fail(void)
{
#ifdef FIXED
    static char reason[] = "no";
#else
    char reason[] = "no";
#endif
    message = reason;
    longjmp(escape, 1);
}

int main(void)
{
    if (!setjmp(escape))
        fail();
    sink = message[0]; /* BUG */
}
