/* Out of three frames, out of a signal handler, and by gcc's builtin. */
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#define KEEP __attribute__((noipa))

static jmp_buf plain;
static sigjmp_buf masked;
static void *builtin[5];

KEEP int third(void) { longjmp(plain, 1); }
KEEP int second(void) { return third() + 1; }
KEEP int first(void) { return second() + 1; }
KEEP void handler(int number) { siglongjmp(masked, number); }
KEEP int interrupted(void) { return raise(SIGUSR1) + 1; }
KEEP int leaper(void) { __builtin_longjmp(builtin, 1); }
KEEP int after(int n) { return printf("%d\n", n) + 1; }

int main(void)
{
    if (!setjmp(plain))
        first();
    after(1);
    signal(SIGUSR1, handler);
    if (!sigsetjmp(masked, 1))
        interrupted();
    after(2);
    if (!__builtin_setjmp(builtin))
        leaper();
    after(3);
    return 0;
}
