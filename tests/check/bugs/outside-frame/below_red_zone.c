/* Inline assembly keeps a value far below the stack pointer. */
#include "../../support.h"

#ifdef __x86_64__
#define SP "%%rsp"
#else
#define SP "%%esp"
#endif

int main(void)
{
    int own;
#ifdef FIXED
    __asm__ volatile("movl $1, %0" : "=m"(own));
#else
    __asm__ volatile("movl $1, -512(" SP ")" ::: "memory"); /* BUG */
#endif
}
