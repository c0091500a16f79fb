/* A naked function writes far above its frame pointer. */
#include "../../support.h"

#ifdef __x86_64__
#define ENTER "push %rbp; mov %rsp, %rbp; sub $16, %rsp; "
#define FRAME "(%rbp); "
#else
#define ENTER "push %ebp; mov %esp, %ebp; sub $16, %esp; "
#define FRAME "(%ebp); "
#endif

CALLED __attribute__((naked)) void careless(void)
{
#ifdef FIXED
    __asm__(ENTER "movl $42, -4" FRAME "leave; ret");
#else
    __asm__(ENTER "movl $42, 100" FRAME "leave; ret"); /* BUG */
#endif
}

int main(void)
{
    char data[256] = "";
    careless();
    hide(data);
}
