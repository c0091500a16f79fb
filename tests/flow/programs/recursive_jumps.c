/* Jumps that land in one of several small frames of the same function. */
#include <setjmp.h>
#include <ucontext.h>
#define KEEP __attribute__((noipa))

static jmp_buf plain;
static ucontext_t context;
static volatile int jumped;

KEEP int after(int n) { volatile int copy = n; return copy; }

KEEP int by_longjmp(int depth)
{
    if (depth == 2 && setjmp(plain))
        return after(depth) + 1;
    if (!depth)
        longjmp(plain, 1);
    volatile int inner = by_longjmp(depth - 1);
    return inner + 1;
}

KEEP int by_setcontext(int depth)
{
    if (depth == 2) {
        getcontext(&context);
        if (jumped++)
            return after(depth) + 1;
    }
    if (!depth)
        setcontext(&context);
    volatile int inner = by_setcontext(depth - 1);
    return inner + 1;
}

int main(void) { return by_longjmp(3) + by_setcontext(3) != 8; }
