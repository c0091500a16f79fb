/* Inline assembly stores far above the stack pointer. */
#include "../../support.h"

#ifdef __x86_64__
#define SP "%%rsp"
#else
#define SP "%%esp"
#endif

CALLED void careless(void)
{
    int own;
#ifdef FIXED
    __asm__ volatile("movl $42, %0" : "=m"(own));
#else
    __asm__ volatile("movl $42, 160(" SP ")" ::: "memory"); /* BUG */
#endif
}

int main(void)
{
    char data[256] = "";
    hide(data);
    careless();
    hide(data);
}
