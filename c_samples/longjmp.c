/* longjmp drops frames without returning from them.
 * Look for three frames that end at once, and for the next call, which reuses their bytes.
 *
 *     tracer run c_samples/longjmp.c
 */
#include <setjmp.h>
#include <stdio.h>

static jmp_buf recovery;

__attribute__((noipa)) int third(void) { longjmp(recovery, 1); }
__attribute__((noipa)) int second(void) { return third() + 1; }
__attribute__((noipa)) int first(void) { return second() + 1; }

__attribute__((noipa)) void report(void)
{
    puts("recovered");
}

int main(void)
{
    if (setjmp(recovery) == 0)
        return first();
    report();
    return 0;
}
