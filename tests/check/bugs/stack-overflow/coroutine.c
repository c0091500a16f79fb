/* A coroutine outgrows its stack, with no guard page to stop it. */
#include <ucontext.h>
#include "../../support.h"

struct { char victim[1 << 16], stack[1 << 14]; } memory;
ucontext_t outer, inner;

CALLED int descend(int n)
{
    char pad[1000];
    return hide(pad) && n && descend(n - 1) && hide(pad); /* BUG */
}

void body(void)
{
#ifdef FIXED
    descend(5);
#else
    descend(20);
#endif
}

int main(void)
{
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = memory.stack, .ss_size = sizeof memory.stack};
    inner.uc_link = &outer;
    makecontext(&inner, body, 0);
    return swapcontext(&outer, &inner);
}
