/* gcc keeps a leaf's locals below the stack pointer, and knows nothing of the push. */
/* flags: -m64 */
#include "../../support.h"

CALLED long limited(void)
{
    volatile long limit = 1000;
#ifdef FIXED
    __asm__ volatile("lea -128(%%rsp), %%rsp; pushf; popf; lea 128(%%rsp), %%rsp" ::: "cc");
#else
    __asm__ volatile("pushf; popf" ::: "cc"); /* BUG */
#endif
    return limit;
}

int main(void) { sink = limited(); }
