/* Inline assembly does not declare that cpuid writes bx. */
#include "../../support.h"

CALLED int highest_leaf(void)
{
    int leaf = 0;
#ifdef FIXED
    __asm__ volatile("cpuid" : "+a"(leaf) : : "ebx", "ecx", "edx");
#else
    __asm__ volatile("cpuid" : "+a"(leaf) : : "ecx", "edx"); /* BUG */
#endif
    return leaf;
}

int main(void) { highest_leaf(); _Exit(0); }
